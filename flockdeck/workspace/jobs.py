"""Programs that the deck runs outside any pane. Each has the rights of whoever asked for it."""

import asyncio
import contextlib
import os
import secrets
import shlex
import signal
import time
from asyncio.subprocess import DEVNULL
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from flockdeck.client.paths import Paths, open_private
from flockdeck.protocol.checks import MAX_LOG
from flockdeck.protocol.registry import Caller
from flockdeck.workspace import processes

WATCH_SECONDS = 0.25
ORPHAN_SECONDS = 60.0
SHORT_OF_MEMORY = 256 << 20

_NOBODY = Caller(is_user=False, project="/", confined=True)


class Ending(NamedTuple):
    exit_code: int
    #: Why it did not run to its own end.
    fault: str = ""


class Jobs:
    def __init__(self, shared: Mapping[str, str]) -> None:
        self._shared, self._paths = shared, Paths()
        #: A file for each token, by which the next deck finds what this one left running.
        self._folder = Path(self._paths.run, "jobs")
        self._tokens: dict[str, Caller] = {}
        self._sessions: dict[int, Caller] = {}

    def caller(self, token: str | None, lineage: list[int]) -> Caller | None:
        sessions = map(processes.session_of, lineage) if self._sessions else ()
        found = (self._sessions[one] for one in sessions if one in self._sessions)
        return next(found, None) or self._tokens.get(token or "")

    @contextlib.contextmanager
    def acting_for(self, caller: Caller, *, must_finish: bool = False) -> Iterator[dict[str, str]]:
        """Its variables. After a crash, one that `must_finish` is waited for, not ended."""
        token = secrets.token_hex(16)
        mark = self._folder / f"{token}{'.finish' * must_finish}"
        self._tokens[token] = replace(caller, receipt=None)
        with contextlib.suppress(OSError):
            self._folder.mkdir(0o700, exist_ok=True)
            mark.touch()
        try:
            yield {"FLOCKDECK_API": self._paths.socket, "FLOCKDECK_TOKEN": token}
        finally:
            del self._tokens[token]
            mark.unlink(missing_ok=True)

    async def run(
        self,
        caller: Caller | None,
        command: list[str],
        folder: str,
        env: dict[str, str],
        log: str,
        seconds: float | None,
        on_start: Callable[[int], None] = lambda pid: None,
    ) -> Ending:
        """Without `seconds` it has no limit; without `caller`, no rights and only `env`."""
        os.makedirs(os.path.dirname(log), 0o700, exist_ok=True)
        with (
            self.acting_for(caller or _NOBODY) as rights,
            open(log, "ab", 0, opener=open_private) as output,
        ):
            await _wait_for_memory(output)
            try:
                process = await asyncio.create_subprocess_exec(
                    *command,
                    cwd=folder,
                    env={**self._shared, "PWD": folder, **env, **rights} if caller else env,
                    stdin=DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            except OSError as error:
                return Ending(127, f"cannot run {shlex.quote(command[0])}: {error.strerror}")
            self._sessions[process.pid] = self._tokens[rights["FLOCKDECK_TOKEN"]]
            with contextlib.suppress(OSError, psutil.Error):
                began = psutil.Process(process.pid).create_time()
                (self._folder / rights["FLOCKDECK_TOKEN"]).write_text(f"{process.pid} {began}")
            try:
                on_start(process.pid)
                if seconds is None:
                    return _ending(await process.wait())
                return await _watch(process, output, seconds)
            finally:
                del self._sessions[process.pid]
                _kill(process.pid)  # with all that it has left running

    def end_all(self) -> None:
        """The last thing that a deck does, so that no interrupted check is recorded."""
        for leader in self._sessions:
            _kill(leader)

    async def clear_up(self) -> None:
        """After a deck that died."""
        marks = [mark for mark in self._folder.glob("*") if mark.stem not in self._tokens]
        for mark in marks:
            left = await asyncio.to_thread(processes.family, _leader(mark), {mark.stem})
            if mark.suffix:
                await processes.gone(left, ORPHAN_SECONDS)
            else:
                await processes.end(left)
            mark.unlink(missing_ok=True)


def _leader(mark: Path) -> set[int]:
    """Its process, if that is still the one with that id."""
    with contextlib.suppress(OSError, ValueError, psutil.Error):
        pid, began = mark.read_text().split()
        if psutil.Process(int(pid)).create_time() == float(began):
            return {int(pid)}
    return set()


def _ending(status: int) -> Ending:
    return Ending(128 - status if status < 0 else status)


async def _watch(process: asyncio.subprocess.Process, output: IO[bytes], seconds: float) -> Ending:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(TimeoutError):
            return _ending(await asyncio.wait_for(process.wait(), WATCH_SECONDS))
        if os.fstat(output.fileno()).st_size > MAX_LOG:
            _kill(process.pid)
            output.truncate(MAX_LOG)
            return Ending(1, f"it was stopped, as it printed over {MAX_LOG >> 20} MB")
    return Ending(124, f"it was stopped after {seconds:g} seconds, its timeout")


async def _wait_for_memory(output: IO[bytes]) -> None:
    """The system would make room for a test suite by killing an agent."""
    said = False
    while (free := psutil.virtual_memory().available) < SHORT_OF_MEMORY:
        said = said or bool(output.write(f"waiting for memory: {free >> 20} MB is free\n".encode()))
        await asyncio.sleep(5)


def _kill(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def tail(log: str, size: int = 4000) -> str:
    try:
        with open(log, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - size))
            return file.read().decode(errors="replace").strip()
    except OSError:
        return ""
