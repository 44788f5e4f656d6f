"""Landing one branch: merge, check the result in a checkout of its own, then move the target."""

import asyncio
import contextlib
import shlex
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from flockdeck.client.errors import Failure
from flockdeck.client.paths import Paths
from flockdeck.git import landing as steps
from flockdeck.git import merges, worktrees
from flockdeck.git.landing import Plan, Unfit
from flockdeck.git.repository import Repository
from flockdeck.git.target import move_target
from flockdeck.protocol.registry import Caller
from flockdeck.work.checks import Checks
from flockdeck.work.evidence import deciding
from flockdeck.work.places import Place, Places, home_in
from flockdeck.work.trust import Trust
from flockdeck.work.worktrees import Worktrees, ports_of
from flockdeck.workspace.jobs import Jobs, tail

if TYPE_CHECKING:
    from flockdeck.work.landing import Kept

MAX_TRIES = 5

#: Changes fields of the landing, and has them on disk.
Save = Callable[..., Awaitable[None]]


class Attempts:
    def __init__(
        self, places: Places, trust: Trust, jobs: Jobs, checks: Checks, made: Worktrees
    ) -> None:
        self._places, self._trust, self._jobs = places, trust, jobs
        self._checks, self._worktrees = checks, made
        self._checking: dict[str, asyncio.Task[None]] = {}

    def interrupt(self, landing: str) -> None:
        if task := self._checking.get(landing):
            task.cancel()

    async def land(self, landing: "Kept", save: Save) -> None:
        """It has landed if this returns."""
        if landing.state == "checking":  # the last deck died there
            await self._discard(landing)
        if (
            landing.state == "moving"
            and landing.plan
            and await self._move(landing, landing.plan, True)
        ):
            return None
        for _ in range(MAX_TRIES):
            self._trust.config(landing.project)
            await save(state="merging", plan=None)
            repository = await self._places.repository(landing.project)
            plan = await asyncio.to_thread(steps.plan, repository, landing.branch, landing.target)
            if plan.merged == plan.onto:
                return await save(
                    commit=plan.onto, reason=f"{landing.target} already has all its work"
                )
            await self._check_edits(landing, repository, plan, save)
            reason = "the project has no checks"
            if self._trust.config(landing.project).checks:
                await save(state="checking")
                await self._check(landing, repository, plan, save)
                reason = "the checks pass on the merged tree"
            await save(state="moving", plan=plan, commit=plan.merged, reason=reason)
            if await self._move(landing, plan, False):
                return None
        raise Failure("busy", f"{landing.target} moved while the checks ran, {MAX_TRIES} times")

    async def _check_edits(
        self, landing: "Kept", repository: Repository, plan: Plan, save: Save
    ) -> None:
        """The branch may have edited the checks since it was queued."""
        changed = await asyncio.to_thread(merges.between, repository.git, plan.onto, plan.merged)
        edited = deciding(self._trust.config(landing.project).checks, landing.project, changed)
        if {*edited} - {*landing.edits_checks}:
            await save(edits_checks=edited)
            raise Failure("forbidden", "it has edited the checks since it was queued")

    async def _check(self, landing: "Kept", repository: Repository, plan: Plan, save: Save) -> None:
        include = self._trust.config(landing.project).include
        try:
            async with self._worktrees.changing:
                ports = await self._worktrees.ports(repository)
                arguments = repository, f"landing-{landing.id}", plan.merged, ports, include
                root = await asyncio.to_thread(worktrees.add_passing, *arguments)
            await save()  # it may have been dropped meanwhile
            task = self._checking[landing.id] = asyncio.create_task(self._run(landing, root, save))
            await asyncio.wait([task])
            if task.cancelled():
                raise Failure("stale", "it was dropped")
            task.result()
        finally:
            self._checking.pop(landing.id, None)
            await self._discard(landing)

    async def _run(self, landing: "Kept", root: str, save: Save) -> None:
        config, caller = self._trust.config(landing.project), _asker(landing)
        repository = await self._places.repository(landing.project)
        place = Place(landing.project, repository, landing.branch, repository.holding(root))
        if config.setup:
            folder, log = home_in(root, landing.project), Paths().log_of(landing.id)
            ending = await self._jobs.run(
                caller, config.setup, folder, ports_of(root), log, config.timeout
            )
            if ending.exit_code:
                await save(output=await asyncio.to_thread(tail, log))
                how = ending.fault or f"exit {ending.exit_code}"
                raise Unfit(f"`{shlex.join(config.setup)}` fails on the merged tree: {how}")
            await asyncio.to_thread(place.git.run, "reset", "--quiet", "--hard")  # as a lock file
        for name in config.checks:
            ran = await self._checks.run(caller, place, name)
            output = "" if ran.result == "pass" else ran.output
            await save(verifications=[*landing.verifications, ran.id], output=output)
            if ran.result != "pass":
                how = "fails" if ran.result == "fail" else "is unstable"
                raise Unfit(
                    f"the check {name} {how} on the merged tree: {ran.reason}; its log is {ran.log}"
                )

    async def _discard(self, landing: "Kept") -> None:
        async with self._worktrees.changing:
            repository = await self._places.repository(landing.project)
            root = await asyncio.to_thread(
                worktrees.passing_path, repository, f"landing-{landing.id}"
            )
            await asyncio.to_thread(worktrees.discard, repository.git, root)

    async def _move(self, landing: "Kept", plan: Plan, again: bool) -> bool:
        def move(rights: dict[str, str]) -> bool:
            git = self._places.git(landing.project).given(**rights)
            if not move_target(
                Repository(git), landing.target, plan.onto, plan.merged, again=again
            ):
                return False
            with contextlib.suppress(Failure):  # it has landed, though its agent holds git's lock
                steps.advance_branch(Repository(git), landing.branch, plan)
            return True

        with self._jobs.acting_for(_asker(landing), must_finish=True) as rights:
            return await asyncio.to_thread(move, rights)


def _asker(landing: "Kept") -> Caller:
    return Caller(not landing.by, landing.by, landing.project, confined=True)
