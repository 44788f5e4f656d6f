"""The branch that a folder is on, read from git's files: no process, and none of git's locks."""

from pathlib import Path

from flockdeck.client.text import one_line


def branch_of(folder: str) -> str | None:
    """Its name, or the commit's short id if none is checked out."""
    try:
        git = next(g for p in (Path(folder), *Path(folder).parents) if (g := p / ".git").exists())
        if git.is_file():  # a linked worktree
            git = git.parent / _first_line(git).removeprefix("gitdir: ")
        head = _first_line(git / "HEAD")
    except (OSError, StopIteration, ValueError):
        return None
    return one_line(head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7])


def _first_line(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(4096).strip()
