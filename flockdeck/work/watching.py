"""Hearing of changes to checkouts from the system.

Only folders that git tracks are watched, which leaves out dependencies and builds. Watches are
scarce and dev servers need them too, so beyond a limit the deepest folders go without.
"""

import asyncio
import contextlib
import contextvars
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import watchfiles

from flockdeck.git.branch import git_folder
from flockdeck.work.readings import Readings

log = logging.getLogger(__name__)

MAX_FOLDERS = 2000

#: For each folder: the checkout that it tells of, and whether that is of its files or only of refs.
Folders = dict[str, tuple[str, bool]]


class Watcher:
    def __init__(self, touch: Callable[[str, bool], None]) -> None:
        self._touch = touch
        self._basis: object = None
        self._folders: Folders = {}
        self._stop = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()

    async def follow(self, surveys: Iterable[Readings]) -> None:
        surveys = list(surveys)
        basis = [
            (key, one.work and (one.work.head, {*map(os.path.dirname, one.work.paths)}))
            for found in surveys
            for key, one in found.each.items()
        ]
        if basis == self._basis:
            return
        self._basis, folders = basis, await asyncio.to_thread(_folders, surveys)
        if folders != self._folders:
            new = {folders[folder] for folder in folders.keys() - self._folders.keys()}
            # The last watcher goes on until this one has begun, so that nothing is missed.
            last, self._stop, self._folders = self._stop, asyncio.Event(), folders
            work = self._watch(folders, self._stop, last, new)
            self._tasks.add(task := asyncio.create_task(work, context=contextvars.Context()))
            task.add_done_callback(self._tasks.discard)

    async def _watch(
        self, folders: Folders, stop: asyncio.Event, last: asyncio.Event, new: set[tuple[str, bool]]
    ) -> None:
        if not folders:
            return last.set()
        changes = watchfiles.awatch(
            *folders, watch_filter=None, recursive=False, step=250, debounce=1000, stop_event=stop,
            ignore_permission_denied=True,
        )  # fmt: skip
        first = asyncio.ensure_future(anext(changes, set()))
        try:
            await asyncio.sleep(0)  # its first step sets the watches
            last.set()
            for root, files in new:  # they may have changed since they were read
                self._touch(root, files)
            self._tell(folders, await first)
            async for batch in changes:
                self._tell(folders, batch)
        except (ExceptionGroup, FileNotFoundError):  # a name that is not UTF-8; a folder has gone
            self._basis, self._folders = None, {}
            for root, files in set(folders.values()):
                self._touch(root, files)
        except (OSError, RuntimeError) as error:
            log.info("checkouts are read only as panes' statuses change: %s", error)

    def _tell(self, folders: Folders, batch: Iterable[tuple[object, str]]) -> None:
        places = (folders.get(os.path.dirname(path)) for _, path in batch)
        for root, files in set(filter(None, places)):
            self._touch(root, files)


def _folders(surveys: list[Readings]) -> Folders:
    found: Folders = {}
    inside: list[tuple[str, str]] = []
    for survey in surveys:
        common, main = Path(survey.repository.common), survey.repository.main.root
        refs = [common / "worktrees", common / "reftable"]
        refs += [Path(f) for k in ("heads", "remotes") for f, _, _ in os.walk(common / "refs" / k)]
        found |= {str(folder): (main, False) for folder in refs[: MAX_FOLDERS // 10]}
        for root, reading in survey.each.items():
            if reading.place.checkout:
                with contextlib.suppress(OSError, StopIteration):
                    found[str(git_folder(root).resolve())] = root, True
                tracked = reading.place.git.ask("ls-tree", "-r", "-d", "-z", "--name-only", "HEAD")
                changed = map(os.path.dirname, reading.work.paths if reading.work else ())
                inside += [(root, name) for name in {".flockdeck", *tracked.split("\0"), *changed}]
    inside.sort(key=lambda one: (one[1].count("/") + bool(one[1]), one))
    found |= {str(Path(root, name)): (root, True) for root, name in inside[:MAX_FOLDERS]}
    return {one: told for one, told in found.items() if one.isprintable() and os.path.isdir(one)}
