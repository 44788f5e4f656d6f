"""The parts of runs, wired together."""

import contextlib
from collections.abc import Iterator

from flockdeck.agents.conversations import Conversations
from flockdeck.agents.delivery import Courier
from flockdeck.client.errors import Failure
from flockdeck.client.paths import Paths
from flockdeck.config.live import Config
from flockdeck.protocol.events import Event
from flockdeck.protocol.registry import Registry
from flockdeck.protocol.steps import CommandStep, VerifyStep
from flockdeck.questions.queue import Queue
from flockdeck.runs.agents import AgentSteps
from flockdeck.runs.book import Book
from flockdeck.runs.cards import Cards
from flockdeck.runs.catalog import Catalog
from flockdeck.runs.commands import Commands
from flockdeck.runs.conductor import Conductor, Performer
from flockdeck.runs.credentials import Credentials
from flockdeck.runs.gate import Gates
from flockdeck.runs.handlers import RunHandlers
from flockdeck.runs.hosting import Hosting
from flockdeck.runs.reports import Reports
from flockdeck.runs.schedules import Schedules
from flockdeck.runs.shipping import ShippingSteps
from flockdeck.runs.starting import Starter
from flockdeck.runs.steps import Steps
from flockdeck.store.database import Database
from flockdeck.store.documents import Documents
from flockdeck.store.receipts import Receipts
from flockdeck.store.runs import RunRows
from flockdeck.team.wiring import Team
from flockdeck.work.wiring import Work


class Runs:
    def __init__(
        self,
        team: Team,
        work: Work,
        config: Config,
        queue: Queue,
        courier: Courier,
        conversations: Conversations,
        database: Database,
        registry: Registry,
    ) -> None:
        self.workspace, host = work.places.workspace, Paths().host
        self.work, self.courier, self.conversations = work, courier, conversations
        self.book = book = Book(self.workspace, RunRows(database, host))
        self.catalog, self.cards, self.gates = (
            Catalog(work.places, work.trust),
            Cards(team),
            Gates(book, work),
        )
        self.credentials = credentials = Credentials(self.workspace)
        credentials.commands_in_use = self._commands_in_use
        work.jobs.reveal = credentials.reveal
        self._commands = commands = Commands(book, work, self.gates, credentials)
        self.starter = Starter(
            book, self.catalog, work.places, team.opener, self.cards, credentials
        )
        self.agents = AgentSteps(book, team.spawner, courier, conversations, self.gates)
        steps = Steps(book, work, self.gates, self.starter, commands, registry, Receipts(database))
        shipping = ShippingSteps(book, work, self.gates, registry)
        performers: dict[str, Performer] = {
            "agent": self.agents.agent,
            "gate": self.gates.gate,
            "verify": commands.verify,
            "command": commands.command,
            "sleep": steps.sleep,
            "worktree": steps.worktree,
            "diff": steps.diff,
            "commit": shipping.commit,
            "land": shipping.land,
            "propose": shipping.propose,
            "task": steps.task,
            "child": steps.child,
        }
        self.conductor = Conductor(
            book, queue, self.cards, self.gates, self.agents, commands, credentials, performers
        )
        self.reports = Reports(self, queue)
        self._schedules = Schedules(
            book, self.starter, Documents(database, host, self.workspace.bus), credentials
        )
        self.hosting = Hosting(book, work.jobs, config)
        #: Those with operations to serve.
        self.features = (
            self.hosting,
            self.catalog,
            self.starter,
            self.conductor,
            self.reports,
            self._schedules,
            RunHandlers(self),
        )

    async def load(self) -> None:
        await self.book.load()
        await self._schedules.load()
        await self.credentials.load()
        await self._commands.take_up()

    async def resume(self) -> None:
        await self.work.settled.wait()
        self.workspace.bus.listeners.add(self._on_event)
        for run in list(self.book.live.values()):
            self.conductor.go_on(run)
        self.hosting.tend()
        await self._schedules.keep_time()

    def _commands_in_use(self) -> Iterator[list[str]]:
        yield from self._schedules.checks
        for run in self.book.live.values():
            yield from run.intent.checks.values()
            for step in run.steps.values():
                if step.is_open and isinstance(step.spec, CommandStep | VerifyStep):
                    yield step.spec.command

    def _on_event(self, event: Event) -> None:
        if event.type in ("run.changed", "config.changed"):
            self.hosting.tend()
        elif event.type == "pane.status" and (pane := self.workspace.panes.get(event.pane or "")):
            if run := self.book.live.get(pane.record.run or ""):
                self.book.touch(run)
        elif event.type == "land.changed" and event.state == "landed":
            self.workspace.background(self._note_landing(event.project or "", event.branch))

    async def _note_landing(self, project: str, branch: str | None) -> None:
        with contextlib.suppress(Failure):
            tasks = self.cards.board(project).tasks.values()
            for name in [task.run for task in tasks if task.branch == branch and task.run]:
                if (run := await self.book.get(name)).ended and not run.disposition:
                    run.dispose("merged")
                    await self.book.save(run)
