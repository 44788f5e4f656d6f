"""Showing what a branch has changed, and sending it on its way."""

import asyncio

from flockdeck.client.errors import Failure
from flockdeck.git import diffs, forge, snapshots
from flockdeck.git.command import readable
from flockdeck.protocol import changes as ops
from flockdeck.protocol.changes import Changes
from flockdeck.protocol.registry import Caller, handler
from flockdeck.work.checks import edits_checks
from flockdeck.work.places import Place, Places
from flockdeck.work.trust import Trust


class ChangeHandlers:
    def __init__(self, places: Places, trust: Trust) -> None:
        self._places, self._trust = places, trust

    @handler
    async def show(self, caller: Caller, request: ops.ChangesShow) -> Changes:
        place = await self._places.of(caller, request)
        checks = self._trust.usable(place.project)[0].checks
        return await asyncio.to_thread(_changes, place, checks, request.patches)

    @handler
    async def commit(self, caller: Caller, request: ops.ChangesCommit) -> ops.Shipped:
        place = await self._places.of(caller, request)
        return ops.Shipped(commit=await asyncio.to_thread(forge.commit, place.git, request.message))

    @handler
    async def push(self, caller: Caller, request: ops.ChangesPush) -> ops.Shipped:
        place = await self._places.of(caller, request)
        git = place.git if place.checkout else place.repository.git
        return ops.Shipped(remote=await asyncio.to_thread(forge.push, git, _branch(place)))

    @handler
    async def propose(self, caller: Caller, request: ops.ChangesPropose) -> ops.Shipped:
        place = await self._places.of(caller, request)
        if not place.target:
            raise Failure("usage", f"{place.name} has no branch to be merged into; name another")
        if (await asyncio.to_thread(place.snapshot)).paths:
            message = f"the request would lack what is uncommitted on {place.name}; commit it first"
            raise Failure("conflict", message)
        git = place.git if place.checkout else place.repository.git
        about = _branch(place), place.target, request.title, request.body
        return ops.Shipped(pull_request=await asyncio.to_thread(forge.open_request, git, *about))


def _branch(place: Place) -> str:
    if not place.branch:
        raise Failure("git", f"{place.name} is on a detached HEAD; `git switch -c NAME` names it")
    return place.branch


def _changes(place: Place, checks: dict[str, list[str]], patches: bool) -> Changes:
    work, repository = place.snapshot(), place.repository
    with snapshots.seeing(repository.git, work) as git:
        base = diffs.base_of(git, work, place.target and repository.branches[place.target])
        files = diffs.changed_files(git, base, work, patches=patches)
    return Changes(
        branch=readable(place.name),
        path=place.checkout and readable(place.checkout.root),
        target=place.target,
        base=base,
        tree=work.fingerprint,
        files=files,
        edits_checks=edits_checks(place, checks, work),
        nested=list(map(readable, work.nested)),
    )
