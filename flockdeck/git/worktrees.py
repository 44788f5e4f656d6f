"""Making a checkout for a branch: beside the repository, named for both, and ready to work in."""

import contextlib
import hashlib
import itertools
import os
import re
import shutil
import socket
import unicodedata
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path

from flockdeck.client.errors import Failure
from flockdeck.client.setup import marker_in
from flockdeck.git.branch import git_folder
from flockdeck.git.command import Git, nul_ended, readable
from flockdeck.git.repository import Made, Repository

INCLUDE = ".worktreeinclude"
#: Below the ports that systems hand out by themselves.
FIRST_PORT, PORTS_EACH, RANGES = 20_000, 10, 1000


def check_name(git: Git, branch: str) -> None:
    if not branch or git.ask("check-ref-format", "--branch", branch) != branch:
        rule = "it cannot start with a dash, or hold spaces, `..` or any of ~^:?*[\\"
        raise Failure("usage", f"{branch[:80]!r} cannot be the name of a branch: {rule}")


def free_branch(repository: Repository, words: str) -> str:
    """A new branch's name, from the first words of what it is for."""
    base = "-".join(re.findall(r"\w+", unicodedata.normalize("NFC", words[:200]).lower())[:5])
    base = base[:40].strip("-") or "work"
    names = repository.git.run("for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes")
    taken = {name.partition("/")[0] for name in (*repository.branches, *names.split("\n"))}
    return next(name for name in _numbered(base) if name not in taken)


def add(
    repository: Repository, branch: str, start: str, ports: Collection[int], copy: Sequence[str]
) -> str:
    """Returns its root. A new branch begins at `start`."""
    git = repository.git
    check_name(git, branch)
    others = (f"refs/{kind}/{branch}" for kind in ("tags", "remotes"))
    if branch not in repository.branches and any(map(git.commit_of, others)):
        advice = f"name a branch, or make one with `git branch NAME {branch}`"
        raise Failure("usage", f"{branch} is a tag or a remote's branch; {advice}")
    for gone in repository.gone:
        if gone.branch == branch:
            git.run("worktree", "remove", "--force", gone.root)  # only git's record of it is left
    slug = re.sub(r"[^-.\w]+", "-", branch).encode()[:100].decode(errors="ignore")
    root = _free_path(repository, f"{Path(repository.main.root).name}-{slug}")
    made = Made(branch=branch, target=repository.target_of(branch), port=_free_port(root, ports))
    made.made_branch = branch not in repository.branches
    if not made.made_branch or git.run("for-each-ref", f"refs/remotes/*/{branch}"):
        git.run("worktree", "add", "--quiet", "--", root, branch)
    elif start:
        git.run("worktree", "add", "--quiet", "-b", branch, "--", root, start)
    else:
        raise Failure("git", "the repository has no commit to branch from; make one first")
    try:
        marker_in(git_folder(root)).touch()
        _furnish(repository, root, made, copy)
    except Failure:
        take_back(git, root)
        raise
    return root


def add_passing(
    repository: Repository, name: str, commit: str, ports: Collection[int], copy: Sequence[str]
) -> str:
    """A checkout with no branch, to run checks in. `discard` it."""
    root = passing_path(repository, name)
    discard(repository.git, root)
    repository.git.run("worktree", "add", "--quiet", "--detach", "--", root, commit)
    _furnish(repository, root, Made(branch=None, port=_free_port(root, ports)), copy)
    return root


def passing_path(repository: Repository, name: str) -> str:
    # Beside the others, so that a path like ../library means the same there.
    return str(_beside(repository) / f"{Path(repository.main.root).name}-{name}")


def discard(git: Git, root: str) -> None:
    """Delete a worktree, whatever it holds."""
    if os.path.isdir(root):
        for folder, _, _ in os.walk(root):  # build tools leave folders that cannot be written
            with contextlib.suppress(OSError):
                os.chmod(folder, 0o700)
    git.ask("worktree", "remove", "--force", "--force", root)
    shutil.rmtree(root, ignore_errors=True)


def take_back(git: Git, root: str) -> None:
    """Undo `add`, before anything has run there."""
    made, head = Made.of(root), git.at(root).commit_of("HEAD")
    discard(git, root)
    if made and made.made_branch:
        git.ask("update-ref", "-d", f"refs/heads/{made.branch}", head)


def _numbered(name: str) -> "itertools.chain[str]":
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def _beside(repository: Repository) -> Path:
    """A submodule's worktrees would be untracked files in the repository that holds it."""
    root = repository.main.root
    while outer := repository.git.at(root).ask("rev-parse", "--show-superproject-working-tree"):
        root = outer
    return Path(root).parent


def _free_path(repository: Repository, name: str) -> str:
    folder, gone = _beside(repository), {one.root for one in repository.gone}
    paths = (str(folder / one) for one in _numbered(name))
    return next(path for path in paths if not os.path.lexists(path) and path not in gone)


def _free_port(root: str, taken: Collection[int]) -> int:
    """The search begins at a place that the path decides, to keep clear of other users' decks."""
    for step in range(RANGES):
        first = FIRST_PORT + (zlib.crc32(os.fsencode(root)) + step) % RANGES * PORTS_EACH
        if first not in taken and all(map(_binds, range(first, first + PORTS_EACH))):
            return first
    raise Failure("limit", "no range of ports is free; remove some worktrees")


def _binds(port: int) -> bool:
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind(("127.0.0.1", port))
        return True
    return False


def _furnish(repository: Repository, root: str, made: Made, copy: Sequence[str]) -> None:
    made.save(root)
    main = repository.git.at(repository.main.root)
    add_submodules(main, main.at(root))
    for path in included(main, main.folder, copy):
        source, copied = Path(main.folder, path), Path(root, path)
        # The branch may have a file there, or a link that leads out of the checkout.
        if os.path.lexists(copied) or not copied.resolve().is_relative_to(root):
            continue
        is_shared = os.path.isabs(os.readlink(source)) if source.is_symlink() else False
        is_shared |= not source.resolve().is_relative_to(main.folder)
        try:
            copied.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source, copied, follow_symlinks=is_shared and source.is_file())
            made.copied[readable(path)] = digest(copied)
        except OSError as error:
            message = f"cannot copy {readable(path)} to the worktree: {error.strerror or error}"
            raise Failure("storage", message) from None
    made.save(root)


def included(git: Git, main: str, copy: Sequence[str]) -> list[str]:
    """The ignored files of a checkout that the main one names for copying."""
    patterns = [f"--exclude={pattern}" for pattern in copy]
    patterns += [f"--exclude-from={main}/{INCLUDE}"] * Path(main, INCLUDE).is_file()
    named = git.fields("ls-files", "-z", "--others", "--ignored", *patterns) if patterns else []
    files = nul_ended(path for path in named if not path.endswith("/"))
    return git.fields("check-ignore", "-z", "--stdin", input=files) if files else []


def digest(path: Path) -> str:
    if path.is_symlink():
        return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def submodules(git: Git) -> dict[str, str]:
    """Each one's path, by its name."""
    if not Path(git.folder, ".gitmodules").is_file():
        return {}
    listed = git.fields("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$")
    pairs = (entry.partition("\n")[::2] for entry in listed)
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, path in pairs}


def add_submodules(main: Git, new: Git) -> None:
    """Those that the main checkout has, cloned from there, so that no host is contacted."""
    for name, path in submodules(new).items():
        source = Path(main.folder, path)
        if (source / ".git").exists() and Path(new.folder, path).is_dir():
            local = ("-c", "protocol.file.allow=always", "-c", f"submodule.{name}.url={source}")
            new.run(*local, "submodule", "--quiet", "update", "--init", "--checkout", "--", path)
            inner, theirs = new.at(Path(new.folder, path)), main.at(source)
            if url := theirs.ask("remote", "get-url", "origin"):
                inner.run("remote", "set-url", "--", "origin", url)
            add_submodules(theirs, inner)
