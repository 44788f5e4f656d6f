"""The operations on the task board."""

import contextlib
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from flockdeck.agents import roles
from flockdeck.agents.programs import Programs
from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.protocol import tasks as ops
from flockdeck.protocol.registry import Caller, handler
from flockdeck.protocol.tasks import MAX_TITLE, Details, Note, Standing
from flockdeck.store import batons
from flockdeck.team import moves, task_news
from flockdeck.team.board import Board, is_owner
from flockdeck.team.ledger import Change, Ledger
from flockdeck.team.rally import Rallies
from flockdeck.team.records import Task
from flockdeck.team.roster import USER, Roster, name_of, own_project
from flockdeck.workspace import reach
from flockdeck.workspace.pane import Pane

MAX_TASKS, MAX_NOTES = 2000, 100


@dataclass
class _Edit:
    change: Change
    board: Board
    #: None for the user.
    actor: Pane | None

    def create(self, **fields: object) -> Task:
        tasks, now = self.board.tasks, time.time()
        if len(tasks) >= MAX_TASKS:
            if not (oldest := next((task for task in tasks.values() if not task.is_open), None)):
                message = f"the board holds {MAX_TASKS} open tasks; finish or cancel some"
                raise Failure("limit", message)
            self.change.put(oldest, stays=False)
        name = f"T{self.change.count(f'tasks {self.board.name}')}"
        made = {"id": name, "board": self.board.name, "created": now, "changed": now}
        return Task.model_validate(made | fields)

    def save(self, task: Task, note: str = "", *, tell: bool = True) -> Standing:
        if note := note.strip():
            record = self.actor.record if self.actor else None
            written = Note(
                time=time.time(),
                by=name_of(record) if record else USER,
                pane=record.id if record else None,
                role=record.role if record else None,
                text=note,
            )
            task = task.but(notes=[*task.notes, written][-MAX_NOTES:])
        if tell:
            old = self.board.tasks.get(task.id)
            task_news.tell(self.change, self.board, self.actor, old, task, note)
        self.change.put(task)
        return self.change.gives(self.board.standing(task))

    def need_manager(self, verb: str) -> None:
        if not self.board.roster.is_manager(self.actor):
            raise Failure("forbidden", f"only the manager may {verb}; ask it with `msg send`")

    def open_task(self, name: str) -> Task:
        if not (task := self.board.task(name)).is_open:
            raise Failure("conflict", f"{name} is {task.state}; the manager can open it again")
        return task


class Tasks:
    def __init__(self, ledger: Ledger, roster: Roster, programs: Programs, rallies: Rallies):
        self._ledger, self._roster, self._programs = ledger, roster, programs
        self._rallies = rallies

    def board(self, project: str) -> Board:
        return Board(self._ledger, self._roster, project)

    @contextlib.asynccontextmanager
    async def _edit(self, caller: Caller, project: str | None = None) -> AsyncIterator[_Edit]:
        async with self._ledger.change(caller) as change:
            actor = self._roster.pane_of(caller)
            yield _Edit(change, self.board(project or own_project(caller, "task")), actor)

    @handler
    async def list_tasks(self, caller: Caller, request: ops.TaskList) -> list[Standing]:
        board, pane = self.board(own_project(caller, "task")), self._roster.pane_of(caller)
        role = request.role and roles.known(self._programs.roles, request.role)
        return [
            board.standing(task)
            for task in board.tasks.values()
            if (request.state in (task.state, "all") if request.state else task.is_open)
            and role in (None, task.owner_role)
            and not (request.mine and not (pane and is_owner(pane, task)))
        ]

    @handler
    async def show(self, caller: Caller, request: ops.TaskShow) -> Details:
        board = self.board(own_project(caller, "task"))
        return board.details(self._roster.pane_of(caller), board.task(request.id))

    @handler
    async def add(self, caller: Caller, request: ops.TaskAdd) -> Standing:
        async with self._edit(caller) as edit:
            task = edit.create(
                title=request.title,
                body=request.body,
                owner_role=request.role and roles.known(self._programs.roles, request.role),
                branch=request.branch and _branch(request.branch),
                after=[edit.board.task(name).id for name in dict.fromkeys(request.after)],
                creator_pane=edit.actor and edit.actor.id,
            )
            return edit.save(task, tell=False)

    @handler
    async def dispatch(self, caller: Caller, request: ops.TaskDispatch) -> Standing:
        project = reach.find_project(self._roster.workspace, caller, request.project)
        async with self._edit(caller, project.path) as edit:
            title = one_line(request.text.strip().partition("\n")[0])[:MAX_TITLE] or "A task"
            task = edit.create(
                title=title,
                body="" if title == request.text.strip() else request.text,
                state="assigned",
                owner_role=roles.MANAGER,
                origin=caller.project,
                origin_pane=edit.actor and edit.actor.id,
            )
            origin = (
                f" by project {reach.project_of(self._roster.workspace, caller).name}"
                if edit.actor
                else ""
            )
            for pane in set(self._roster.managers(project.path)) - {edit.actor}:
                edit.change.notify(pane, f"task {task.id} assigned to you{origin}: {title}")
            return edit.save(task, tell=False)

    @handler
    async def assign(self, caller: Caller, request: ops.TaskAssign) -> Standing:
        async with self._edit(caller) as edit:
            edit.need_manager("assign a task")
            old = edit.open_task(request.id)
            target = self._roster.resolve(edit.board.project, request.target)
            pane, role = (
                (None, target) if isinstance(target, str) else (target.id, target.record.role)
            )
            state = "assigned" if old.state == "planned" else old.state
            standing = edit.save(old.but(owner_pane=pane, owner_role=role, state=state))
            if old.state == "in-progress" and old.owner_pane != pane:
                standing.taken_from = old.owner_pane
            return standing

    @handler
    async def claim(self, caller: Caller, request: ops.TaskClaim) -> Standing:
        async with self._edit(caller) as edit:
            if not (pane := edit.actor):
                raise Failure("usage", "only an agent can claim a task; use `task assign`")
            task, role = edit.open_task(request.id), pane.record.role
            owner = edit.board.standing(task)
            if task.owner_pane not in (None, pane.id) and not owner.owner_gone:
                message = f"{task.id} is taken, by {owner.owner_name or task.owner_pane}"
                raise Failure("conflict", message, {"owner_pane": task.owner_pane})
            if task.state == "in-review":
                raise Failure("conflict", f"{task.id} is in review; see `task show {task.id}`")
            if task.owner_role not in (None, role) and task.owner_pane != pane.id:
                edit.need_manager(f"give {task.id} to anyone but a {task.owner_role}")
            if obstacle := edit.board.obstacle(task, "in-progress"):
                raise Failure("conflict", obstacle)
            return edit.save(task.but(state="in-progress", owner_pane=pane.id, owner_role=role))

    @handler
    async def move(self, caller: Caller, request: ops.TaskMove) -> Standing:
        async with self._edit(caller) as edit:
            board, pane, target = edit.board, edit.actor, request.state
            task = board.task(request.id)
            moves.check(task.id, task.state, target, board.parts_of(pane, task), request.note)
            if obstacle := board.obstacle(task, target):
                raise Failure("conflict", obstacle)
            if target == "in-progress" and pane and is_owner(pane, task):
                task = task.but(owner_pane=pane.id)
            elif target == "in-review":
                task = task.but(author=task.owner_pane or (pane and pane.id))
            elif target == "planned":
                task = task.but(owner_pane=None)
            if pane:
                self._rallies.worked(pane)
            return edit.save(task.but(state=target), request.note)

    @handler
    async def note(self, caller: Caller, request: ops.TaskNote) -> Standing:
        async with self._edit(caller) as edit:
            standing = edit.save(edit.board.task(request.id), request.text)
            if pane := edit.actor:  # a note is a way to answer, too
                letters = edit.change.letters
                letters[:] = [(self._rallies.count(pane, one), stays) for one, stays in letters]
            return standing

    @handler
    async def set(self, caller: Caller, request: ops.TaskSet) -> Standing:
        async with self._edit(caller) as edit:
            task = edit.open_task(request.id)
            if not edit.board.parts_of(edit.actor, task) - {"judge"}:
                message = f"only its owner, its creator or the manager may change {task.id}"
                raise Failure("forbidden", message)
            if request.branch:
                task = task.but(branch=_branch(request.branch))
            if request.baton:
                task = task.but(baton=batons.path_of(request.baton).stem)
            if request.after is not None:
                edit.board.check_order(task.id, request.after)
                task = task.but(after=list(dict.fromkeys(request.after)))
            return edit.save(task, tell=False)

    @handler
    async def prune(self, caller: Caller, request: ops.TaskPrune) -> list[str]:
        async with self._edit(caller) as edit:
            edit.need_manager("prune the board")
            before = time.time() - request.days * 86_400
            old = [t for t in edit.board.tasks.values() if not t.is_open and t.changed < before]
            edit.change.put(*old, stays=False)
            return edit.change.gives([task.id for task in old])


def _branch(name: str) -> str:
    if one_line(name) != name.strip() or len(name.split()) != 1:
        raise Failure("usage", "a branch's name is one word of plain text")
    return name.strip()
