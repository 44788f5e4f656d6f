"""What brings a pane's screen back in the next deck: a checkpoint, then all that happened since.

Both are in one file, replaced in one step. Nothing is synced: the file has to outlive the deck's
process, not the machine.
"""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Callable
from contextvars import Context
from io import FileIO
from itertools import groupby

from flockdeck.client import frames
from flockdeck.client.paths import open_private
from flockdeck.terminal import checkpoint
from flockdeck.terminal.history import History
from flockdeck.terminal.stream import Stream

log = logging.getLogger(__name__)

ROOM = 1 << 20  # for output, before the next checkpoint
MAX_SHARE = 0.02  # of the deck's time for one pane's checkpoints, so a flood outgrows that room
RETRY_SECONDS = 3.0


def replay(path: str, history: History) -> tuple[Stream | None, bytes]:
    """The emulator as it was, and input still to be given. Queries are not answered again."""
    unread = b""
    try:
        with open(path, "rb") as file:
            (_, state), *since = frames.Frames().feed(file.read())
        stream = checkpoint.load(state, history)
        # A frame is one small read. Joined, a log's lines can take the emulator's short cut.
        for kind, run in groupby(since, lambda frame: frame[0]):
            data = b"".join(payload for _, payload in run)
            if kind == frames.RESIZE:
                for columns, rows in frames.SIZE.iter_unpack(data):
                    stream.screen.resize(rows, columns)
            elif kind == frames.INPUT:
                unread = data
            else:
                for at in range(0, len(data), ROOM):
                    stream.feed_bytes(data[at : at + ROOM])
    except Exception as error:  # whatever is wrong with it, the pane's process matters more
        log.warning("cannot replay %s: %s", path, type(error).__name__)
        return None, b""
    stream.screen.replies, stream.screen.rang, stream.screen.copied = [], False, ""
    return stream, unread


class Journal:
    def __init__(self, path: str, stream: Stream, warn: Callable[[str], None]) -> None:
        self._path, self._stream, self._warn = path, stream, warn
        self._file: FileIO | None = None
        self._room, self._not_before = ROOM, 0.0
        self._retry: asyncio.TimerHandle | None = None
        self.checkpoint()

    def add(self, kind: bytes, payload: bytes) -> None:
        """Call this before the emulator hears of it."""
        self._room -= len(payload) + frames.HEADER.size
        try:
            if self._file:
                _write(self._file, frames.pack(kind, payload))
        except OSError as error:
            self._fail(error)  # what is there still replays

    def keep_short(self) -> None:
        """Call this once the emulator has heard of all that was added."""
        if self._room < 0 and self._file and time.monotonic() > self._not_before:
            self.checkpoint()

    def checkpoint(self) -> None:
        began, failing = time.thread_time(), bool(self._retry)
        frame = frames.pack(frames.CHECKPOINT, checkpoint.dump(self._stream))
        self._close()
        try:
            self._file = FileIO(f"{self._path}.new", "w", opener=open_private)
            _write(self._file, frame)
            os.replace(f"{self._path}.new", self._path)
        except OSError as error:
            with contextlib.suppress(OSError):
                os.unlink(f"{self._path}.new")
            self._fail(error, again=failing)
        self._room = ROOM
        self._not_before = time.monotonic() + (time.thread_time() - began) / MAX_SHARE

    def _fail(self, error: OSError, *, again: bool = False) -> None:
        self._close()
        loop = asyncio.get_running_loop()
        self._retry = loop.call_later(RETRY_SECONDS, self.checkpoint, context=Context())
        if not again:
            log.warning("cannot write %s: %s", self._path, error.strerror)
            self._warn(f"For now, screens would not outlast a crash: {error.strerror}.")

    def remove(self) -> None:
        self._close()
        with contextlib.suppress(OSError):
            os.unlink(self._path)

    def _close(self) -> None:
        if self._retry:
            self._retry.cancel()
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self._file = self._retry = None


def _write(file: FileIO, data: bytes) -> None:
    while data:  # after a short write, the next one says why
        data = data[file.write(data) :]
