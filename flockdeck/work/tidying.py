"""Removing worktrees: only ours, only with no pane in them, and never with the loss of work."""

import asyncio
from pathlib import Path

from flockdeck.client.errors import Failure
from flockdeck.config.project import load_project
from flockdeck.git import salvage
from flockdeck.git.command import some
from flockdeck.git.losses import losses
from flockdeck.git.repository import Checkout, Repository
from flockdeck.protocol import worktrees as ops
from flockdeck.protocol.events import Event
from flockdeck.protocol.registry import Caller, handler
from flockdeck.protocol.worktrees import SavedWorktree, Verdict
from flockdeck.work.checks import Checks
from flockdeck.work.landing import Landings
from flockdeck.work.places import Places, home_of
from flockdeck.work.worktrees import Worktrees


class Tidying:
    def __init__(
        self, places: Places, worktrees: Worktrees, checks: Checks, landings: Landings
    ) -> None:
        self._places, self._worktrees = places, worktrees
        self._checks, self._landings = checks, landings

    @handler
    async def remove(self, caller: Caller, request: ops.WorktreeRemove) -> Verdict:
        async with self._worktrees.changing:
            place = await self._places.of_branch(self._places.project_of(caller), request.branch)
            if not (checkout := place.checkout):
                raise Failure(
                    "not_found", f"{place.name} has no worktree; see `flockdeck worktree list`"
                )
            if reason := self._in_use(place.repository, checkout):
                raise Failure(
                    "busy" if checkout.made else "forbidden", f"{checkout.name} stays: {reason}"
                )
            lost = await self._losses(place.project, place.repository, checkout)
            large = await self._large(place.repository, checkout)
            if lost and not request.force:
                message = f"{checkout.name} has {'; '.join(lost)}. --force saves all that first"
                raise Failure("conflict", message, {"losses": lost})
            await self._remove(
                place.project, place.repository, checkout, bool(lost) or request.force
            )
        reason = f"saved: {'; '.join(lost)}" if lost else "no work is lost"
        reason += large
        return Verdict(
            branch=checkout.name, path=checkout.root, action="remove", removed=True, reason=reason
        )

    @handler
    async def cleanup(self, caller: Caller, request: ops.WorktreeCleanup) -> list[Verdict]:
        project, verdicts = self._places.project_of(caller), []
        async with self._worktrees.changing:
            repository = await self._places.repository(project)
            for checkout in repository.worktrees:
                if checkout.is_main or checkout.root not in (request.only or [checkout.root]):
                    continue
                verdict = Verdict(
                    branch=checkout.name, path=checkout.root, action="keep", reason=""
                )
                try:
                    await self._judge(project, repository, checkout, verdict, request.apply)
                except Failure as failure:
                    verdict.action, verdict.reason = "keep", failure.message
                verdicts.append(verdict)
        reason = "its folder is gone; `git worktree prune` forgets it"
        gone = [] if request.only else repository.gone
        return verdicts + [
            Verdict(branch=c.name, path=c.root, action="keep", reason=reason) for c in gone
        ]

    async def _judge(
        self,
        project: str,
        repository: Repository,
        checkout: Checkout,
        verdict: Verdict,
        apply: bool,
    ) -> None:
        if reason := self._in_use(repository, checkout):
            verdict.reason = reason
        elif lost := await self._losses(project, repository, checkout):
            verdict.reason = f"it has {'; '.join(lost)}"
        else:
            verdict.action, verdict.reason = (
                "remove",
                f"{repository.target_of(checkout.name)} has all its work",
            )
            verdict.reason += await self._large(repository, checkout)
            if apply:
                await self._remove(project, repository, checkout, False)
                verdict.removed = True

    def _in_use(self, repository: Repository, checkout: Checkout) -> str:
        """What no flag overrides."""
        root, workspace = checkout.root, self._places.workspace
        for pane in workspace.panes.values():
            pane.look()
        panes = [
            pane.record.name
            for pane in workspace.panes.values()
            if any(Path(folder).is_relative_to(root) for folder in (pane.cwd, pane.record.cwd))
        ]
        inside = [one.name for one in repository.checkouts if Path(root) in Path(one.root).parents]
        reasons = {
            "flockdeck did not make it": not checkout.made,
            "it is locked with `git worktree lock`": checkout.locked,
            f"a pane is in it ({some(panes)})": panes or root in self._worktrees.awaited,
            "it is open as a project": any(
                Path(p).is_relative_to(root) for p in workspace.projects
            ),
            f"another worktree lies inside it ({some(inside)})": inside,
            "a check is running in it": root in self._checks.running,
            "it is waiting to land": self._landings.open_for(repository, checkout.name),
        }
        return next((reason for reason, holds in reasons.items() if holds), "")

    async def _large(self, repository: Repository, checkout: Checkout) -> str:
        names = await asyncio.to_thread(salvage.left_out, repository.git.at(checkout.root))
        return f"; ignored and over 10 MB, so not saved: {some(names)}" * bool(names)

    async def _losses(self, project: str, repository: Repository, checkout: Checkout) -> list[str]:
        # Trusted or not: here its patterns can only keep more.
        include = load_project(home_of(project)).include
        return await asyncio.to_thread(losses, repository, checkout, include)

    async def _remove(
        self, project: str, repository: Repository, checkout: Checkout, whole: bool
    ) -> None:
        include = load_project(home_of(project)).include
        try:
            await asyncio.to_thread(salvage.remove, repository, checkout, include, whole)
        except OSError as error:
            raise Failure("storage", f"cannot remove {checkout.root}: {error}") from None
        self._announce(project, checkout.name)

    @handler
    async def saved(self, caller: Caller, request: ops.WorktreeSaved) -> list[SavedWorktree]:
        repository = await self._places.repository(self._places.project_of(caller))
        return list(map(_shown, await asyncio.to_thread(salvage.listed, repository)))

    @handler
    async def restore(self, caller: Caller, request: ops.WorktreeRestore) -> SavedWorktree:
        project = self._places.project_of(caller)
        async with self._worktrees.changing:
            repository = await self._places.repository(project)
            found = await asyncio.to_thread(salvage.listed, repository)
            found.sort(key=lambda saved: not saved.is_whole)  # one that holds work goes first
            if not (saved := next((s for s in found if request.branch in (s.name, s.id)), None)):
                message = (
                    f"nothing is saved of {request.branch[:80]!r}; see `flockdeck worktree restore`"
                )
                raise Failure("not_found", message)
            await asyncio.to_thread(salvage.restore, repository, saved)
        self._announce(project, saved.name)
        return _shown(saved)

    def _announce(self, project: str, branch: str) -> None:
        self._places.workspace.bus.announce(
            Event(type="worktree.changed", project=project, branch=branch)
        )


def _shown(saved: salvage.Saved) -> SavedWorktree:
    return SavedWorktree(
        id=saved.id, branch=saved.name, path=saved.root, time=saved.time, holds_work=saved.is_whole
    )
