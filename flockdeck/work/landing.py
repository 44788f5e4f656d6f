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
from flockdeck.git.landing import Unfit
from flockdeck.git.repository import Repository
from flockdeck.protocol import worktrees as ops
from flockdeck.protocol.changes import HoldKind
from flockdeck.protocol.events import Event
from flockdeck.protocol.registry import Caller, handler
from flockdeck.protocol.worktrees import NEEDS_USER, SETTLED, UNDER_WAY, Landing
from flockdeck.questions.queue import Queue
from flockdeck.store.documents import Documents
from flockdeck.work.attempt import Attempts, Held, InTurn
from flockdeck.work.checks import Checks
from flockdeck.work.holds import Decision, Holds
from flockdeck.work.landing_record import LandingRecord
from flockdeck.work.places import Places, main_of
from flockdeck.work.turns import AgentTurns

log = logging.getLogger(__name__)

MAX_SETTLED, MAX_SHOWN = 500, 20


class Landings:
    def __init__(
        self,
        places: Places,
        checks: Checks,
        attempts: Attempts,
        turns: AgentTurns,
        holds: Holds,
        documents: Documents,
        queue: Queue,
    ) -> None:
        self._places = places
        self._checks = checks
        self._attempts = attempts
        self._agents = turns
        self._holds = holds
        self._documents = documents
        self._queue = queue
        self.workspace = places.workspace
        #: Tells the team. After a crash it may be called again.
        self.on_settled: Callable[[Landing], Awaitable[None]] = lambda _: asyncio.sleep(0)
        #: The oldest first.
        self.all: dict[str, LandingRecord] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._adding, self._saving = asyncio.Lock(), asyncio.Lock()
        self._changed, self._resumed = asyncio.Condition(), asyncio.Event()

    async def load(self) -> None:
        found = (await self._documents.models("landing", LandingRecord)).values()
        self.all = {one.id: one for one in sorted(found, key=lambda one: one.time)}

    def resume(self) -> None:
        """One that was moving its target goes first."""
        for landing in sorted(self.all.values(), key=lambda one: one.state != "moving"):
            self._go_on(landing)

    def release(self) -> None:
        """What the last deck left running has ended, and the panes are back."""
        self._resumed.set()

    def open_for(self, repository: Repository, branch: str) -> LandingRecord | None:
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

    async def queue(
        self, caller: Caller, request: ops.LandAdd, *, attended: bool, **terms: object
    ) -> list[Landing]:
        """`attended` says that the user asks in person. `terms` are more fields of the record."""
        if request.accept and not attended:
            message = "only the user can accept what holds a landing; they get a question about it"
            raise Failure("forbidden", message)
        project = self._places.project_of(caller)
        terms |= {"is_attended": attended, "accept": request.accept}
        async with self._adding:
            # All are judged before any is queued.
            names = dict.fromkeys(request.branches)
            considered = [await self._consider(caller, project, n, request.into) for n in names]
            wanted = {one.branch: one for one in considered}.values()
            for landing in wanted:
                if landing.id not in self.all:
                    await self._set(landing, **terms)
                    self._go_on(landing)
                elif landing.state == "held" or (attended and landing.state in NEEDS_USER):
                    await self._ask_again(caller, landing, request.accept, terms)
                elif request.accept:
                    await self._set(landing, accept=request.accept)
        return [one.shown() for one in wanted]

    async def _ask_again(
        self,
        caller: Caller,
        landing: LandingRecord,
        accept: list[HoldKind],
        terms: dict[str, object],
    ) -> None:
        """Its author may have mended what held it, or the user accepts that now."""
        if landing.hold and landing.hold.kind in accept:
            # Only what the user has been shown, and not what the branch has done since.
            await self._holds.accept(landing.hold)
            terms = terms | {"accept": [kind for kind in accept if kind != landing.hold.kind]}
        if not caller.is_user:
            terms = terms | {"by": caller.pane}
        may_land = self._may_land(caller, landing.project, landing.usual_target)
        await self._requeue(landing, state="queued" if may_land else "asking", **terms)

    def _may_land(self, caller: Caller, project: str, is_usual_target: bool) -> bool:
        opened = self.workspace.projects.get(project)
        return caller.is_user or bool(opened and opened.lets_agents_land and is_usual_target)

    async def _consider(
        self, caller: Caller, project: str, name: str, into: str | None
    ) -> LandingRecord:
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
        proof = await self._checks.proof(place)
        moved_on = (
            c.branch for c in repository.worktrees if c.made and c.made.branch == branch != c.name
        )
        if proof.has_landed and (other := next(moved_on, None)):
            raise Failure(
                "conflict",
                f"{branch} has nothing new, and its worktree is now on {other}; name that",
            )
        may_land = self._may_land(caller, project, target == place.target)
        return LandingRecord(
            id=f"l{secrets.token_hex(4)}",
            project=project,
            repository=repository.common,
            branch=branch,
            target=target,
            state="queued" if may_land else "asking",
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

        def has_changed() -> bool:
            has_new_reason = request.reason not in (None, landing.reason)
            return landing.state != request.state or has_new_reason

        with self._agents.blocked(caller.pane):
            async with self._changed:
                await self._changed.wait_for(has_changed)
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

    def _go_on(self, landing: LandingRecord) -> None:
        if landing.state in UNDER_WAY:
            self.workspace.background(self._land(landing))
        elif landing.state not in SETTLED:
            self._ask(landing)

    async def _land(self, landing: LandingRecord) -> None:
        await self._resumed.wait()
        while landing.state in UNDER_WAY:
            async with self._turns[landing.repository]:
                if landing.state not in UNDER_WAY:
                    return
                changes = await self._attempt(landing)
                try:
                    await self._set(landing, **changes)
                except Failure:
                    return  # it was dropped; or nothing can be saved, and the next deck goes on
            if landing.state != "queued":
                break
            with contextlib.suppress(Failure):  # the next attempt meets the same, and reports it
                await self._wait_for_agents(landing)
        if landing.state in NEEDS_USER:
            self._ask(landing)

    async def _attempt(self, landing: LandingRecord) -> dict[str, object]:
        """Returns how the landing's record has to change."""
        try:
            await self._attempts.land(landing, partial(self._set, landing), self._counts_at)
        except InTurn:
            return {"state": "queued"}
        except Held as held:
            hold = held.hold
            shown = {"reason": hold.reason, "paths": hold.paths, "output": hold.details}
            return {"state": "held", "hold": hold, "held_for": hold.kind, "accept": [], **shown}
        except Unfit as unfit:
            state = "failed" if unfit.conflicts is None else "conflict"
            paths = unfit.conflicts or []
            return {"state": state, "reason": unfit.reason, "paths": paths, "output": unfit.output}
        except Failure as failure:  # not the branch's fault, so the user decides
            paths = failure.details.get("paths", [])
            return {"state": "waiting", "reason": failure.message, "paths": paths, "accept": []}
        except Exception as error:
            log.exception("a landing failed")
            return {"state": "waiting", "reason": str(error), "accept": []}
        return {"state": "landed"}

    async def _wait_for_agents(self, landing: LandingRecord) -> None:
        """Other branches land meanwhile."""
        place = await self._places.of_branch(landing.project, landing.branch)
        while landing.state == "queued" and (busy := self._agents.busy_in(place)):
            reason = f"it waits until {some(busy)} has ended its turn"
            if landing.reason != reason:
                await self._set(landing, reason=reason)
            else:
                await self._agents.next_change()

    def _counts_at(self, commit: str) -> dict[str, int]:
        landed = (one for one in self.all.values() if (one.state, one.commit) == ("landed", commit))
        return next((one.test_counts for one in landed), {})

    async def _set(self, landing: LandingRecord, **changes: object) -> None:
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
            question = landing.question
            vars(landing).update(changes)
            self.all = {key: one for key, one in self.all.items() if key not in old}
            self.all[new.id] = landing
        self._queue.drop(question)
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

    def _ask(self, landing: LandingRecord) -> None:
        asker, route = (
            self.workspace.panes.get(landing.by or ""),
            f"{landing.branch} on {landing.target}",
        )
        again, give_up = partial(self._requeue, landing), partial(self.give_up, landing)
        ask = partial(self._queue.ask, landing.project, id=landing.question)
        if landing.state == "held" and landing.hold:
            self._holds.ask(
                landing.project,
                f"Land {route}?",
                landing.hold,
                partial(self._decide, landing),
                name="land",
                id=landing.question,
            )
            return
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

    async def retry(self, project: str, branch: str, held_for: HoldKind) -> None:
        """What held the branch's landing may be gone."""
        for landing in list(self.all.values()):
            is_held = (landing.state, landing.held_for, landing.branch) == (
                "held",
                held_for,
                branch,
            )
            if is_held and main_of(landing.project) == main_of(project):
                with contextlib.suppress(Failure):
                    await self._requeue(landing)

    async def _decide(self, landing: LandingRecord, decision: Decision, words: str) -> None:
        if decision == "No":
            await self.give_up(landing, words)
        else:
            await self._requeue(landing)

    async def _requeue(self, landing: LandingRecord, text: str = "", /, **changes: object) -> None:
        fresh: dict[str, object] = {"state": "queued", "reason": "", "paths": [], "output": ""}
        fresh |= {"plan": None, "hold": None, "held_for": None}
        await self._set(landing, **(fresh | changes))
        self._go_on(landing)

    async def _allow(self, landing: LandingRecord, text: str) -> None:
        if project := self.workspace.projects.get(landing.project):
            project.lets_agents_land = True
            await self.workspace.save(project)
        await self._requeue(landing)

    async def give_up(self, landing: LandingRecord, text: str) -> None:
        said = f": {text.strip()[:2000]}" if text.strip() else ""
        if landing.hold:
            said += f". It was held because {landing.hold.reason}"
        await self._set(landing, state="dropped", reason=f"the user said no{said}")
        self._attempts.interrupt(landing.id)
