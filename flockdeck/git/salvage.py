"""Removing a worktree so that it can be brought back.

Its files and git's folder for it go into one archive, and a ref holds its commits. Files are taken
as they lie, since git's filters would change their bytes.
"""

import os
import secrets
import shutil
import tarfile
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from flockdeck.client.errors import Failure
from flockdeck.client.paths import open_private, write_private
from flockdeck.client.setup import marker_in
from flockdeck.git import merges, snapshots, worktrees
from flockdeck.git.branch import git_folder
from flockdeck.git.command import Git, nul_ended
from flockdeck.git.repository import Checkout, Repository
from flockdeck.protocol.operation import Model

#: An ignored file or folder above this is taken to be something that a build makes again.
MAX_IGNORED = 10 << 20
KEEP_SECONDS = 30 * 86_400


class Saved(Model):
    version: int = 1
    id: str
    name: str
    time: float
    root: str
    #: The name of git's folder for it.
    entry: str
    head: str
    branch: str | None
    #: It held work, so every file is in the archive, and that is kept until it is restored.
    is_whole: bool
    #: Large ignored things were left out.
    needs_setup: bool


def listed(repository: Repository) -> list[Saved]:
    """The newest first."""
    found = []
    for path in _folder(repository).glob("*.json"):
        try:
            found.append(Saved.model_validate_json(path.read_bytes()))
        except (OSError, ValueError):
            continue  # its archive stays, to be unpacked by hand
    return sorted(found, key=lambda saved: -saved.time)


def remove(repository: Repository, checkout: Checkout, copy: Sequence[str], whole: bool) -> None:
    git, root = repository.git.at(checkout.root), Path(checkout.root)
    ignored, large = _ignored(git), {*left_out(git)}
    given = {
        *worktrees.included(git, repository.main.root, copy),
        *(checkout.made.copied if checkout.made else ()),
    }
    saved = Saved(
        id=secrets.token_hex(4),
        name=checkout.name,
        time=time.time(),
        root=checkout.root,
        entry=git_folder(checkout.root).name,
        head=checkout.head,
        branch=checkout.branch,
        is_whole=whole,
        needs_setup=bool(large),
    )
    _hold_commits(git, saved)
    names = ["."] if whole else [".git", *(p for p in ignored if p.rstrip("/") not in large)]
    _pack(repository, saved, [*names, *given], large - given)
    worktrees.discard(repository.git, checkout.root)
    if os.path.lexists(root):
        raise Failure("storage", f"{root} is saved, but not all of it could be deleted")
    made, tip = checkout.made, repository.branches.get(checkout.name)
    if made and made.made_branch and tip and not whole and checkout.branch == made.branch:
        work = snapshots.of_commit(repository.git, tip)
        if merges.has_landed(repository, work, repository.target_of(checkout.name)):
            repository.git.ask("branch", "--quiet", "-D", "--", checkout.name)
    for old in listed(repository):
        if not old.is_whole and old.time < time.time() - KEEP_SECONDS:
            _forget(repository, old)


def _ignored(git: Git) -> list[str]:
    return git.fields("ls-files", "-z", "-oi", "--exclude-standard", "--directory")


def left_out(git: Git) -> list[str]:
    """What is ignored and large, and holds no repository."""
    paths = {name.rstrip("/"): Path(git.folder, name) for name in _ignored(git)}
    return [
        name
        for name, path in paths.items()
        if not (
            _is_small(path) or any(".git" in (*below, *files) for _, below, files in os.walk(path))
        )
    ]


def _folder(repository: Repository) -> Path:
    return Path(repository.common, "flockdeck-saved")


def _is_small(path: Path) -> bool:
    size = path.lstat().st_size
    for folder, _, names in () if path.is_symlink() else os.walk(path):
        size += sum(os.lstat(f"{folder}/{name}").st_size + 512 for name in names)
        if size > MAX_IGNORED:
            break
    return size <= MAX_IGNORED


def _hold_commits(git: Git, saved: Saved) -> None:
    """One commit that reaches what is staged, and all that the checkout has been on."""
    with TemporaryDirectory() as scratch:  # a tree cannot hold conflicts, so name blobs by id
        entries = (entry.partition("\t")[0].split() for entry in git.fields("ls-files", "-z", "-s"))
        rows = (f"100644 {b}\t{b}" for mode, b, _ in entries if mode != "160000")
        apart = git.given(GIT_INDEX_FILE=f"{scratch}/index")
        apart.run(
            "update-index", "-z", "--index-info", input=nul_ended(rows if saved.is_whole else ())
        )
        tree = apart.run("write-tree", "--missing-ok")
    been = git.ask("rev-list", "--walk-reflogs", "--max-count=1000", "HEAD").split()
    been += filter(None, (saved.head, git.commit_of("MERGE_HEAD"), git.commit_of("ORIG_HEAD")))
    flags = [word for commit in dict.fromkeys(been) for word in ("-p", commit)]
    commit = merges.as_someone(git).run("commit-tree", *flags, "-m", f"Saved {saved.name}", tree)
    git.run("update-ref", f"refs/flockdeck/saved/{saved.id}", commit)


def _pack(repository: Repository, saved: Saved, names: list[str], large: set[str]) -> None:
    def wanted(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        """Each only once, as a file that is read-only cannot be unpacked over itself."""
        if member.name in packed or member.name.removeprefix("files/") in large:
            return None
        packed.add(member.name)
        return member

    folder, packed = _folder(repository), set[str]()
    path = folder / f"{saved.id}.tar.gz"
    try:
        folder.mkdir(0o700, exist_ok=True)
        with open(path, "wb", opener=open_private) as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                archive.add(git_folder(saved.root), "git")
                for name in names:
                    if os.path.lexists(source := Path(saved.root, name)):
                        archive.add(source, os.path.normpath(f"files/{name}"), filter=wanted)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        _forget(repository, saved)
        raise Failure("storage", f"nothing was removed, as it cannot be saved: {error}") from None
    write_private(str(folder / f"{saved.id}.json"), saved.model_dump_json().encode())


def restore(repository: Repository, saved: Saved) -> None:
    """If its branch has moved on or is in use, it comes back detached, at its own commit."""
    git, root = repository.git, Path(saved.root)
    entry = Path(repository.common, "worktrees", saved.entry)
    if taken := next((path for path in (root, entry) if os.path.lexists(path)), None):
        message = f"{taken} is in the way; remove that worktree first, or move the folder"
        raise Failure("conflict", message)
    try:
        with TemporaryDirectory(dir=root.parent, prefix=".flockdeck-") as scratch:
            with tarfile.open(_folder(repository) / f"{saved.id}.tar.gz") as archive:
                # We wrote it, and modes and links have to come back as they were.
                archive.extraction_filter = lambda member, _: member
                archive.extractall(scratch)
            entry.parent.mkdir(exist_ok=True)
            shutil.move(f"{scratch}/git", entry)
            os.rename(f"{scratch}/files", root)
    except (OSError, EOFError, tarfile.TarError) as error:
        raise Failure("storage", f"cannot unpack what was saved of {saved.name}: {error}") from None
    git.ask("worktree", "repair", saved.root)  # the repository may have moved
    if saved.branch and saved.branch not in repository.branches:
        git.run("update-ref", f"refs/heads/{saved.branch}", saved.head, "")
    elif saved.branch and (
        repository.branches[saved.branch] != saved.head or repository.checkout_of(saved.branch)
    ):
        git.at(root).run("update-ref", "--no-deref", "HEAD", saved.head)
    if not saved.is_whole:
        git.at(root).run("reset", "--quiet", "--hard")
        shutil.rmtree(entry / "modules", ignore_errors=True)
        worktrees.add_submodules(git.at(repository.main.root), git.at(root))
    if saved.needs_setup:
        marker_in(entry).touch()
    _forget(repository, saved)


def _forget(repository: Repository, saved: Saved) -> None:
    for ending in ("json", "tar.gz"):
        (_folder(repository) / f"{saved.id}.{ending}").unlink(missing_ok=True)
    repository.git.ask("update-ref", "-d", f"refs/flockdeck/saved/{saved.id}")
