"""Moving the branch that work lands on, together with its checkout."""

from pathlib import PurePath

from flockdeck.client.errors import Failure
from flockdeck.git import merges, snapshots
from flockdeck.git.command import nul_ended, some
from flockdeck.git.repository import Repository


def move_target(
    repository: Repository, target: str, onto: str, merged: str, *, again: bool = False
) -> bool:
    """False if the target is no longer at `onto`. `again` is after a crash."""
    git, now = repository.git, repository.branches[repository.branch(target)]
    if merges.is_ancestor(git, merged, now):
        return True
    if now != onto:
        return False
    checkout = next((one for one in repository.checkouts if one.branch == target), None)
    for one in [checkout] if checkout else repository.checkouts:
        if one.unfinished and (checkout or one.was_on(target)):
            raise Failure(
                "busy", f"a {one.unfinished} of {target} is under way in {one.root}; finish it"
            )
    if not checkout:
        # Unlike update-ref, it refuses a branch that is being rebased or bisected.
        quietly = ("--quiet", "--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules")
        git.run("fetch", *quietly, "--no-tags", ".", f"{merged}:refs/heads/{target}")
        return True
    git, coming = git.at(checkout.root), set(merges.between(git, onto, merged))
    local = {path for _, path in snapshots.status(git)}
    if again and (begun := local & coming):  # git was killed too, with some files written
        begun -= set(merges.between(git, snapshots.take(git, keep=True).tree, merged))
        git.run("update-index", "--add", "--remove", "-z", "--stdin", input=nul_ended(begun))
        local -= begun
    overlap = sorted(p for p in local if p in coming or coming & {*map(str, PurePath(p).parents)})
    if overlap:
        message = f"uncommitted edits in {checkout.root} are in the way: {some(overlap)}"
        raise Failure("conflict", f"{message}; commit or stash them", {"paths": overlap})
    gently = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    git.run("-c", f"branch.{target}.mergeOptions=", "merge", "--quiet", *gently, merged)
    return True
