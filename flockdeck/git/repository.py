"""A repository as it stands: its checkouts, which of them we made, and where each branch lands."""

import contextlib
import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from flockdeck.client.errors import Failure
from flockdeck.client.paths import write_private
from flockdeck.git.branch import git_folder
from flockdeck.git.command import Git
from flockdeck.protocol.operation import Model

#: What git leaves in a checkout's own folder until the user has finished it.
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_START": "bisect",
}


class Made(Model):
    """Marks a worktree as ours. It lies in git's folder for it, and so cannot outlive it."""

    version: int = 1
    #: None for a landing's passing checkout.
    branch: str | None
    made_branch: bool = False
    #: The branch that it lands on.
    target: str | None = None
    port: int
    #: The ignored files that it was given, each with a digest of what it held.
    copied: dict[str, str] = {}

    @classmethod
    def of(cls, folder: str) -> "Made | None":
        try:
            return cls.model_validate_json((git_folder(folder) / "flockdeck.json").read_bytes())
        except (OSError, StopIteration, ValueError):
            return None

    @classmethod
    def all_in(cls, common: Path) -> "Iterator[Made]":
        for path in common.glob("worktrees/*/flockdeck.json"):
            with contextlib.suppress(OSError, ValueError):
                yield cls.model_validate_json(path.read_bytes())

    def save(self, root: str) -> None:
        write_private(str(git_folder(root) / "flockdeck.json"), self.model_dump_json().encode())


class Checkout(NamedTuple):
    root: str
    #: Empty before the first commit.
    head: str
    branch: str | None
    is_main: bool
    locked: bool
    made: Made | None

    @property
    def name(self) -> str:
        return self.branch or (self.made and self.made.branch) or Path(self.root).name

    @property
    def unfinished(self) -> str | None:
        folder = git_folder(self.root)
        git = Git(self.root, os.environ) if (folder / "reftable").is_dir() else None
        for name, what in _UNFINISHED.items():
            if (folder / name).exists() or (git and name.endswith("_HEAD") and git.commit_of(name)):
                return what
        return None

    def was_on(self, branch: str) -> bool:
        """Before the rebase or the bisect that has detached it."""
        files = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
        paths = (path for file in files if (path := git_folder(self.root) / file).is_file())
        return any(
            os.fsdecode(p.read_bytes()).strip().removeprefix("refs/heads/") == branch for p in paths
        )


class Repository:
    def __init__(self, git: Git) -> None:
        """`git` stands in the project's folder."""
        places = ("--git-common-dir", "--git-dir", "--show-toplevel", "--show-prefix")
        try:
            found = git.given(LC_ALL="C").run("rev-parse", "--path-format=absolute", *places)
        except Failure as failure:
            if "not a git repository" in failure.message:
                message = f"{git.folder} is not in a git repository; `git init` makes it one"
                raise Failure("no_repository", message) from None
            raise
        self.common, own, top, self.prefix = found.split("\n")
        self.git = git.at(top)
        #: Checkouts whose folders are gone are left out.
        self.checkouts: list[Checkout] = []
        self.gone: list[Checkout] = []
        for number, entry in enumerate(
            git.run("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]
        ):
            said = dict(line.partition(" ")[::2] for line in entry.split("\0"))
            root = said["worktree"]
            if "bare" in said:
                continue
            if root == self.common:  # as git lists a submodule's main checkout
                root = top if own == root else git.at(root).ask("rev-parse", "--show-toplevel")
            is_there = os.path.lexists(f"{root}/.git")
            checkout = Checkout(
                os.path.realpath(root),
                said["HEAD"] if said["HEAD"].strip("0") else "",
                said.get("branch", "").removeprefix("refs/heads/") or None,
                is_main=not number,
                locked="locked" in said,
                made=Made.of(root) if is_there and number else None,
            )
            (self.checkouts if is_there else self.gone).append(checkout)
        if not (here := self.holding(top)):
            raise Failure("git", f"{top} has been moved; run `git worktree repair` in it")
        #: The project's, and the one that worktrees take their files from.
        self.own = here
        self.main = self.checkouts[0] if self.checkouts[0].is_main else here
        listed = git.run(
            "for-each-ref", "--format=%(refname) %(objectname) %(upstream)", "refs/heads"
        )
        rows = [line.removeprefix("refs/heads/").split(" ") for line in listed.split("\n") if line]
        #: Each branch's commit, and its upstream's full name.
        self.branches = {name: commit for name, commit, _ in rows}
        self.upstreams = {name: upstream for name, _, upstream in rows if upstream}
        remote = git.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD")
        usual = (remote.removeprefix("refs/remotes/origin/"), "main", "master")
        self._default = next((name for name in usual if name in self.branches), None)

    @property
    def worktrees(self) -> list[Checkout]:
        """Without those that are there only for a landing's checks."""
        return [one for one in self.checkouts if not one.made or one.made.branch]

    def holding(self, folder: str) -> Checkout | None:
        path = Path(os.path.realpath(folder))
        around = (one for one in self.checkouts if path.is_relative_to(one.root))
        return max(around, key=lambda one: len(one.root), default=None)

    def checkout_of(self, branch: str) -> Checkout | None:
        """One of ours is still its branch's while its HEAD is detached, as in a rebase."""
        found = [one for one in self.checkouts if one.branch == branch]
        found += [one for one in self.checkouts if one.made and one.name == branch]
        return found[0] if found else None

    def spelt(self, name: str) -> str:
        """As git has it, if the two differ only in the form of their accents."""
        wanted = unicodedata.normalize("NFC", name)
        same = (one for one in self.branches if unicodedata.normalize("NFC", one) == wanted)
        return name if name in self.branches else next(same, name)

    def branch(self, name: str) -> str:
        if (name := self.spelt(name)) not in self.branches:
            message = f"there is no branch {name[:80]!r}; see `flockdeck worktree list`"
            raise Failure("not_found", message)
        return name

    def target_of(self, branch: str | None) -> str | None:
        """The project's branch when its worktree was made, or now; else the default branch."""
        checkout = self.checkout_of(branch) if branch else None
        choices = [checkout.made.target if checkout and checkout.made else None]
        if branch not in (self.main.branch, self._default) or not branch:
            choices += [self.own.branch, self.main.branch]
        usable = (one for one in (*choices, self._default) if one in self.branches)
        return next((one for one in usable if one != branch), None)
