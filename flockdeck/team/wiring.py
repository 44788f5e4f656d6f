"""The team's parts, wired together."""

import asyncio

from flockdeck.agents.delivery import Courier
from flockdeck.config.live import Config
from flockdeck.protocol.events import Event
from flockdeck.questions.queue import Queue
from flockdeck.store import batons
from flockdeck.store.documents import Documents
from flockdeck.team.baton_handlers import Batons
from flockdeck.team.briefing import Briefer
from flockdeck.team.handlers import TeamHandlers
from flockdeck.team.knowledge import Notes
from flockdeck.team.ledger import Ledger
from flockdeck.team.mail import Post
from flockdeck.team.news import News
from flockdeck.team.opener import Opener
from flockdeck.team.owners import Owners
from flockdeck.team.proving import Proving
from flockdeck.team.rally import Rallies
from flockdeck.team.recorder import Recorder
from flockdeck.team.reviews import Reviews
from flockdeck.team.roster import Roster
from flockdeck.team.spawning import Spawner
from flockdeck.team.tasks import Tasks
from flockdeck.team.telling import Teller
from flockdeck.team.wake import Waker
from flockdeck.work.wiring import Work


class Team:
    def __init__(
        self,
        opener: Opener,
        work: Work,
        config: Config,
        queue: Queue,
        courier: Courier,
        documents: Documents,
    ) -> None:
        workspace, programs = opener.workspace, opener.programs
        self.opener = opener
        self.ledger = ledger = Ledger(workspace, documents)
        self.roster = roster = Roster(workspace, programs)
        self._rallies = rallies = Rallies(ledger, config, queue)
        self._waker = Waker(ledger, config, programs, courier, rallies)
        self._notes = Notes(ledger, queue)
        self.post = Post(ledger, roster, self._waker, rallies)
        self._proving = Proving(ledger, roster, work, Reviews(ledger, roster, work, queue))
        self.tasks = tasks = Tasks(ledger, roster, programs, rallies, self._proving)
        opener.board = tasks.board
        self.teller = Teller(ledger, config, rallies)
        self.handlers = TeamHandlers(roster, tasks, News(ledger, roster, tasks, config))
        handing = Batons(workspace, programs, queue)
        self.spawner = Spawner(opener, config, handing, ledger, tasks)
        programs.brief = Briefer(roster, programs, config, tasks, self._notes, work.trust)
        #: Those with operations to serve.
        self.features = (
            *(self.post, tasks, self.handlers, self.spawner),
            *(handing, self._notes, Recorder(workspace, programs), Owners(ledger, roster, work)),
        )

    def resume(self) -> None:
        """Once the last deck's panes have been taken up."""
        workspace = self.ledger.workspace
        for project in workspace.projects:
            self._take_up(project)
        workspace.bus.listeners.add(self._on_event)
        boards = self.ledger.boards.values()
        in_use = {task.baton for board in boards for task in board.values() if task.is_open}
        workspace.background(asyncio.to_thread(batons.prune, in_use))

    def _on_event(self, event: Event) -> None:
        if event.type == "project.opened":
            self._take_up(event.project or "")

    def _take_up(self, project: str) -> None:
        for pane in self.roster.panes(project):
            pane.unread = len(self.ledger.unread(pane.id))
            self._waker.consider(pane)
        self._rallies.review(project)
        self._proving.review(project)
        self._notes.consider(project)
