"""The steps of a landing. Each can be taken again after a crash."""

from pathlib import Path
from typing import NamedTuple

from flockdeck.git import merges, snapshots, worktrees
from flockdeck.git.command import Git, some
from flockdeck.git.repository import Repository


class Plan(NamedTuple):
    #: The branch's commit; that with its uncommitted work; the target's; and what that becomes.
    head: str
    tip: str
    onto: str
    merged: str


class Unfit(Exception):
    """The fault is the branch's, and its owner can mend it."""

    def __init__(self, reason: str, conflicts: list[str] | None = None) -> None:
        self.reason, self.conflicts = reason, conflicts


def plan(repository: Repository, branch: str, target: str) -> Plan:
    """It adds objects to the repository, and changes nothing else."""
    git, onto = repository.git, repository.branches[repository.branch(target)]
    head, tip = _with_uncommitted(repository, repository.branch(branch))
    if not (base := git.ask("merge-base", onto, tip)):
        raise Unfit(f"{branch} and {target} have no commit in common")
    if base in (onto, tip):
        merged = tip if base == onto else onto
    elif (merge := merges.merge(git, onto, tip)).is_clean:
        is_news = merge.tree != snapshots.of_commit(git, onto).tree
        message = f"Merge branch '{branch}' into {target}"
        merged = merges.make_commit(git, merge.tree, message, onto, tip) if is_news else onto
    else:
        raise Unfit(f"it conflicts with {target} in {some(merge.paths)}", merge.paths)
    _check_submodules(git.at(repository.main.root), onto, merged)
    return Plan(head, tip, onto, merged)


def _with_uncommitted(repository: Repository, branch: str) -> tuple[str, str]:
    head, checkout = repository.branches[branch], repository.checkout_of(branch)
    if not checkout or checkout.is_main:  # what is uncommitted there is the user's own
        return head, head
    if checkout.unfinished:
        raise Unfit(f"a {checkout.unfinished} is unfinished in its worktree")
    if not checkout.branch:
        raise Unfit(f"its worktree is on a detached HEAD, not on {branch}")
    git = repository.git.at(checkout.root)
    if unmerged := snapshots.unmerged(git):
        raise Unfit(f"its worktree has unresolved conflicts in {some(unmerged)}")
    work = snapshots.take(git, keep=True)
    if work.nested:
        raise Unfit(
            f"{some(work.nested)} is a repository of its own, with work that is not committed"
        )
    if work.tree == snapshots.of_commit(git, work.head).tree:
        return work.head, work.head
    return work.head, merges.make_commit(git, work.tree, f"Uncommitted work on {branch}", work.head)


def _check_submodules(main: Git, onto: str, merged: str) -> None:
    """The target must not point at a commit that only a worktree's copy has."""
    for path in {*worktrees.submodules(main).values()} & {*merges.between(main, onto, merged)}:
        wanted, folder = (
            main.ask("rev-parse", "--verify", f"{merged}:{path}"),
            Path(main.folder, path),
        )
        if wanted and (folder / ".git").exists() and not main.at(folder).commit_of(wanted):
            raise Unfit(
                f"it moves the submodule {path} to {wanted[:7]}, which {folder} has not fetched"
            )


def advance_branch(repository: Repository, branch: str, plan: Plan) -> None:
    """What was uncommitted is now the branch's last commit, so later work builds on it."""
    checkout = repository.checkout_of(branch)
    if checkout and checkout.branch and checkout.head == plan.head != plan.tip:
        git = repository.git.at(checkout.root)
        git.run("reset", "--quiet", plan.tip, "--", ".")  # the index alone
        git.run("update-ref", "-m", "flockdeck land", f"refs/heads/{branch}", plan.tip, plan.head)
