"""The parts that work with git, wired together."""

import asyncio

from flockdeck.protocol.events import Event
from flockdeck.questions.queue import Queue
from flockdeck.store.documents import Documents
from flockdeck.work.attempt import Attempts
from flockdeck.work.changes import ChangeHandlers
from flockdeck.work.checks import Checks
from flockdeck.work.evidence import Evidence
from flockdeck.work.holds import Holds
from flockdeck.work.landing import LandingHandlers
from flockdeck.work.landing_queue import LandingQueue
from flockdeck.work.landing_store import LandingStore
from flockdeck.work.places import Places
from flockdeck.work.shipping import Shipper
from flockdeck.work.suite_guard import SuiteGuard
from flockdeck.work.survey import Survey
from flockdeck.work.tidying import Tidying
from flockdeck.work.trials import Trials
from flockdeck.work.trust import Trust
from flockdeck.work.turns import AgentTurns
from flockdeck.work.worktrees import Worktrees
from flockdeck.workspace.jobs import Jobs
from flockdeck.workspace.workspace import Workspace


class Work:
    def __init__(self, workspace: Workspace, documents: Documents, queue: Queue) -> None:
        self.places = places = Places(workspace)
        self.trust = trust = Trust(places, documents, queue)
        self.jobs = Jobs(workspace.launcher.environment)
        self.worktrees = worktrees = Worktrees(places, trust)
        self.checks = checks = Checks(places, trust, self.jobs, Evidence(documents))
        self.holds = holds = Holds(documents, queue)
        trials = Trials(places, trust, self.jobs, checks, worktrees)
        turns = AgentTurns(places)
        self.suite = SuiteGuard(trust, trials, holds)
        attempts = Attempts(places, trust, self.jobs, trials, self.suite, holds, turns)
        self.landings = landings = LandingStore(documents, queue, workspace.bus)
        self.landing_queue = LandingQueue(landings, places, attempts, turns, holds, queue)
        self.landing_handlers = LandingHandlers(
            landings, self.landing_queue, places, checks, turns, holds
        )
        self.shipper = Shipper(self.jobs, holds)
        self.survey = Survey(places, trust, checks)
        self.changes = ChangeHandlers(places, trust, self.shipper, holds)
        #: What the last deck left running has ended, and the panes are back.
        self.settled = asyncio.Event()
        workspace.launcher.dress = worktrees.dress
        #: Those with operations to serve.
        self.features = (
            *(trust, worktrees, checks, self.landing_handlers, self.survey),
            *(Tidying(places, worktrees, checks, self.landings), self.changes),
        )

    async def load(self) -> None:
        for part in (self.trust, self.checks.evidence, self.holds, self.landings):
            await part.load()

    def resume(self) -> None:
        """Once the last deck's panes have been taken up."""
        self.survey.start()
        self.landing_queue.resume()
        self.places.workspace.background(self._release())

    async def _release(self) -> None:
        """After a reboot, a landing waits for the panes that are to hear how it went."""
        workspace, opened = self.places.workspace, asyncio.Event()

        def listen(event: Event) -> None:
            if event.type == "project.opened":
                opened.set()

        workspace.bus.listeners.add(listen)
        await self.jobs.clear_up()
        if not (workspace.lifetime.begun or workspace.projects):
            await opened.wait()
        workspace.bus.listeners.discard(listen)
        async with workspace.changing:
            self.landing_queue.release()
            self.settled.set()
