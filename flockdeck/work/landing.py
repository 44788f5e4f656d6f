"""The queue of branches to land: who may ask, what the user is asked, and taking turns.

Each change of state is on disk before the next step, so a new deck takes a landing up again.
"""

import asyncio
import contextlib
import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial

from flockdeck.client.errors import Failure
from flockdeck.git.command import some
from flockdeck.git.landing import Plan, Unfit
from flockdeck.git.repository import Repository
from flockdeck.protocol import worktrees as ops
from flockdeck.protocol.events import Event
from flockdeck.protocol.registry import Caller, handler
from flockdeck.protocol.worktrees import SETTLED, UNDER_WAY, Landing
from flockdeck.questions.queue import Queue, new_id
from flockdeck.store.documents import Documents
from flockdeck.work.attempt import Attempts
from flockdeck.work.checks import Checks
from flockdeck.work.places import Places, main_of

log = logging.getLogger(__name__)

MAX_SETTLED, MAX_SHOWN = 500, 20


class Kept(Landing):
    """It goes into the database: only add fields."""

    repository: str
    #: Set once the checks have passed on its merge.
    plan: Plan | None = None

    def shown(self) -> Landing:
        return Landing.model_validate(dict(self))


class Landings:
    def __init__(
        self, places: Places, checks: Checks, attempts: Attempts, documents: Documents, queue: Queue
    ) -> None:
        self._places, self._checks, self._attempts = places, checks, attempts
        self._documents, self._queue, self.workspace = documents, queue, places.workspace
        #: Tells the team. After a crash it may be called again.
        self.on_settled: Callable[[Landing], Awaitable[None]] = lambda _: asyncio.sleep(0)
        #: The oldest first.
        self.all: dict[str, Kept] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._adding, self._saving = asyncio.Lock(), asyncio.Lock()
        self._changed, self._resumed = asyncio.Condition(), asyncio.Event()

    async def load(self) -> None:
        found = (await self._documents.models("landing", Kept)).values()
        self.all = {one.id: one for one in sorted(found, key=lambda one: one.time)}

    def resume(self) -> None:
        """One that was moving its target goes first."""
        for landing in sorted(self.all.values(), key=lambda one: one.state != "moving"):
            self._go_on(landing)

    def release(self) -> None:
        """What the last deck left running has ended, and the panes are back."""
        self._resumed.set()

    def open_for(self, repository: Repository, branch: str) -> Kept | None:
        its = (
            o for o in self.all.values() if (o.repository, o.branch) == (repository.common, branch)
        )
        return next((one for one in its if one.state not in SETTLED), None)

    def of_project(self, project: str) -> list[Landing]:
        main = main_of(project)
        ours = {
            path for path in {one.project for one in self.all.values()} if main_of(path) == main
        }
        its = [one for one in self.all.values() if one.project in ours]
        recent = {one.id for one in [one for one in its if one.state in SETTLED][-MAX_SHOWN:]}
        return [one.shown() for one in its if one.state not in SETTLED or one.id in recent]

    @handler
    async def list_landings(self, caller: Caller, request: ops.LandList) -> list[Landing]:
        return self.of_project(self._places.project_of(caller))

    @handler
    async def add(self, caller: Caller, request: ops.LandAdd) -> list[Landing]:
        return await self.queue(caller, request, attended=caller.is_user)

    async def queue(self, caller: Caller, request: ops.LandAdd, *, attended: bool) -> list[Landing]:
        """Unless the user is there to be warned, a branch that edits the checks needs their yes."""
        project = self._places.project_of(caller)
        async with self._adding:
            # All are judged before any is queued.
            names = dict.fromkeys(request.branches)
            wanted = [await self._consider(caller, project, name, request.into) for name in names]
            for landing in {one.branch: one for one in wanted}.values():
                if landing.id not in self.all:
                    landing.state = (
                        "asking" if landing.edits_checks and not attended else landing.state
                    )
                    await self._set(landing)
                    self._go_on(landing)
                elif attended and landing.state in ("asking", "waiting"):
                    await self._requeue(landing)
        return [one.shown() for one in {one.branch: one for one in wanted}.values()]

    async def _consider(self, caller: Caller, project: str, name: str, into: str | None) -> Kept:
        place = await self._places.of_branch(project, name)
        repository = place.repository
        if not place.branch and place.name not in repository.branches:
            raise Failure(
                "git", f"{place.name} is on a detached HEAD; `git switch -c NAME` names it"
            )
        branch = repository.branch(place.name)
        target = repository.branch(into) if into else place.target
        if not target or target == branch:
            raise Failure("usage", f"{branch} has no branch to land on; name one with --into")
        if landing := self.open_for(repository, branch):
            if landing.target != target and into:
                advice = f"drop that first, with `flockdeck land --drop {branch}`"
                raise Failure("conflict", f"{branch} is queued for {landing.target}; {advice}")
            return landing
        proof, open_project = await self._checks.proof(place), self.workspace.projects.get(project)
        moved_on = (
            c.branch for c in repository.worktrees if c.made and c.made.branch == branch != c.name
        )
        if proof.has_landed and (other := next(moved_on, None)):
            raise Failure(
                "conflict",
                f"{branch} has nothing new, and its worktree is now on {other}; name that",
            )
        is_allowed = open_project and open_project.lets_agents_land and target == place.target
        return Kept(
            id=f"l{secrets.token_hex(4)}",
            project=project,
            repository=repository.common,
            branch=branch,
            target=target,
            state="queued" if caller.is_user or is_allowed else "asking",
            edits_checks=proof.edits_checks,
            usual_target=target == place.target,
            by=None if caller.is_user else caller.pane,
            time=time.time(),
        )

    @handler
    async def wait(self, caller: Caller, request: ops.LandWait) -> Landing:
        landing = self.all.get(request.id)
        if not landing or (not caller.is_user and landing.project != caller.project):
            raise Failure("not_found", "there is no such landing; see `flockdeck land`")
        async with self._changed:
            await self._changed.wait_for(lambda: landing.state != request.state)
        return landing.shown()

    @handler
    async def drop(self, caller: Caller, request: ops.LandDrop) -> Landing:
        repository = await self._places.repository(self._places.project_of(caller))
        if not (landing := self.open_for(repository, repository.spelt(request.branch))):
            raise Failure(
                "not_found", f"{request.branch[:80]!r} is not queued; see `flockdeck land`"
            )
        await self.give_up(landing, "")
        return landing.shown()

    # Its course

    def _go_on(self, landing: Kept) -> None:
        if landing.state in UNDER_WAY:
            self.workspace.background(self._land(landing))
        elif landing.state not in SETTLED:
            self._ask(landing)

    async def _land(self, landing: Kept) -> None:
        async with self._turns[landing.repository]:
            await self._resumed.wait()
            changes: dict[str, object]
            try:
                if landing.state in SETTLED:
                    return
                await self._attempts.land(landing, partial(self._set, landing))
                changes = {"state": "landed"}
            except Unfit as unfit:
                state = "failed" if unfit.conflicts is None else "conflict"
                changes = {"state": state, "reason": unfit.reason, "paths": unfit.conflicts or []}
            except Failure as failure:  # not the branch's fault, so the user decides
                state = "asking" if failure.code == "forbidden" else "waiting"
                changes = {
                    "state": state,
                    "reason": failure.message,
                    "paths": failure.details.get("paths", []),
                }
            except Exception as error:
                log.exception("a landing failed")
                changes = {"state": "waiting", "reason": str(error)}
            with contextlib.suppress(Failure):  # if nothing can be saved, the next deck goes on
                await self._set(landing, **changes)
            if landing.state in ("asking", "waiting"):
                self._ask(landing)

    async def _set(self, landing: Kept, **changes: object) -> None:
        async with self._saving:
            new = landing.model_copy(update=changes)
            if landing.state in SETTLED:
                raise Failure("stale", f"the landing of {landing.branch} is over")
            if (landing.state, new.state) == ("moving", "dropped"):
                raise Failure("busy", f"it is too late: {landing.target} is being moved")
            if new.state in SETTLED:
                await self.on_settled(new.shown())
            old = [one.id for one in self.all.values() if one.state in SETTLED][:-MAX_SETTLED]
            gone: dict[tuple[str, str], str | None] = {("landing", name): None for name in old}
            await self._documents.write(gone | {("landing", new.id): new.model_dump_json()})
            vars(landing).update(changes)
            self.all = {key: one for key, one in self.all.items() if key not in old}
            self.all[new.id] = landing
        self._queue.drop(new_id(landing.id))
        self.workspace.bus.announce(
            Event(
                type="land.changed",
                project=new.project,
                branch=new.branch,
                state=new.state,
                reason=new.reason,
                by=new.by,
            )
        )
        async with self._changed:
            self._changed.notify_all()

    def _ask(self, landing: Kept) -> None:
        asker, route = (
            self.workspace.panes.get(landing.by or ""),
            f"{landing.branch} on {landing.target}",
        )
        again, give_up = partial(self._requeue, landing), partial(self.give_up, landing)
        ask = partial(self._queue.ask, landing.project, id=new_id(landing.id))
        if landing.state == "waiting":
            deeds = {"Try again": again, "Give up": give_up}
            ask(f"Cannot land {route} yet", landing.reason, deeds, name="land")
            return
        text = "It lands only if the project's checks pass on the merged tree."
        if landing.edits_checks:
            text += f"\nIt edits the checks: {some(landing.edits_checks)}"
        deeds = {"Yes": again, "No": give_up}
        deeds["Yes, and let agents land from now on"] = partial(self._allow, landing)
        ask(
            f"Land {route}?",
            text,
            deeds,
            kind="permission",
            name=asker.record.name if asker else "land",
        )

    async def _requeue(self, landing: Kept, text: str = "") -> None:
        await self._set(landing, state="queued", reason="", paths=[], plan=None)
        self._go_on(landing)

    async def _allow(self, landing: Kept, text: str) -> None:
        if project := self.workspace.projects.get(landing.project):
            project.lets_agents_land = True
            await self.workspace.save(project)
        await self._requeue(landing)

    async def give_up(self, landing: Kept, text: str) -> None:
        said = f": {text.strip()[:2000]}" if text.strip() else ""
        await self._set(landing, state="dropped", reason=f"the user said no{said}")
        self._attempts.interrupt(landing.id)
