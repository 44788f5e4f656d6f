"""A checkout for each branch, beside the repository and named for both."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

from flockdeck.client.errors import Failure
from flockdeck.work.git import Git


class Checkout(NamedTuple):
    root: str
    #: Where in it the asker's folder is.
    folder: str
    is_new: bool


def listed(git: Git) -> dict[str, str | None]:
    """Each checkout's branch, by its path. The main one comes first."""
    found: dict[str, str | None] = {}
    for entry in git.run("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        fields = dict(line.partition(" ")[::2] for line in entry.split("\0"))
        found[fields["worktree"]] = fields.get("branch", "").removeprefix("refs/heads/") or None
    return found


def checkout_for(git: Git, branch: str) -> Checkout:
    """The one that the branch has, or a new one. A new branch starts where `git` stands."""
    if not git.ask("rev-parse", "--git-dir"):
        raise Failure("git", f"{git.folder} is not in a git repository; leave out -worktree")
    if not branch or git.ask("check-ref-format", "--branch", branch) != branch:
        raise Failure("usage", f"{branch[:80]!r} cannot be the name of a branch")
    checkouts = listed(git)
    root = next((path for path, its in checkouts.items() if its == branch), None)
    if root and not Path(root).is_dir():
        git.run("worktree", "remove", "--force", root)  # only git's record of it is left
        root = None
    is_new = root is None
    if root is None:
        root = _free_path(Path(next(iter(checkouts))), branch)
        refs = git.run("for-each-ref", f"refs/remotes/*/{branch}")
        if refs or git.ask("rev-parse", "--verify", f"refs/heads/{branch}"):
            git.run("worktree", "add", "--", root, branch)
        elif git.ask("rev-parse", "--verify", "HEAD"):
            git.run("worktree", "add", "-b", branch, "--", root)
        else:
            raise Failure("git", "the repository has no commit to branch from; make one first")
    inner = Path(root, git.run("rev-parse", "--show-prefix"))
    return Checkout(root, str(inner) if inner.is_dir() else root, is_new)


def _free_path(main: Path, branch: str) -> str:
    name = f"{main.name}-{re.sub(r'[^-.0-9A-Za-z_]+', '-', branch)[:100]}"
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return str(next(path for path in map(main.with_name, names) if not path.exists()))
