"""What brings a pane's screen back in the next deck: a checkpoint, then all that happened since.

Both are in one file, replaced in one step. Nothing is synced: the file has to outlive the deck's
process, not the machine. In a flood, checkpoints leave history out until things calm down.
"""

import asyncio
import contextlib
import logging
import os
import time
from io import FileIO

from flockdeck.client import frames
from flockdeck.client.paths import open_private
from flockdeck.terminal import checkpoint
from flockdeck.terminal.history import History
from flockdeck.terminal.stream import Stream

log = logging.getLogger(__name__)

MAX_JOURNAL = 1 << 20
CALM_SECONDS = 1.0


def replay(path: str, history: History) -> Stream | None:
    """The emulator as it was. Its queries were answered at the time, so they are not now."""
    try:
        with open(path, "rb") as file:
            (_, state), *since = frames.Frames().feed(file.read())
        stream = checkpoint.load(state, history)
        for kind, payload in since:
            if kind == frames.RESIZE:
                columns, rows = frames.SIZE.unpack(payload)
                stream.screen.resize(rows, columns)
            else:
                stream.feed_bytes(payload)
    except Exception as error:  # whatever is wrong with it, the pane's process matters more
        log.warning("cannot replay %s: %s", path, type(error).__name__)
        return None
    stream.screen.replies, stream.screen.rang, stream.screen.copied = [], False, ""
    return stream


class Journal:
    def __init__(self, path: str, stream: Stream) -> None:
        self._path, self._stream = path, stream
        self._file: FileIO | None = None
        self._size = 0
        self._filled_at = 0.0
        self._owed: asyncio.TimerHandle | None = None
        self.checkpoint()

    def add(self, kind: bytes, payload: bytes) -> None:
        """Call this before the emulator hears of it."""
        if self._size > MAX_JOURNAL:
            flood = time.monotonic() - self._filled_at < CALM_SECONDS
            self._filled_at = time.monotonic()
            self.checkpoint(with_history=not flood)
        frame = frames.pack(kind, payload)
        self._size += len(frame)
        try:
            if self._file and self._file.write(frame) != len(frame):
                raise OSError("short write")
        except OSError:
            self._close()  # what is there still replays, and the next checkpoint tries again

    def checkpoint(self, with_history: bool = True) -> None:
        self._close()
        self._size = 0
        if not with_history:
            self._owed = asyncio.get_running_loop().call_later(CALM_SECONDS, self.checkpoint)
        frame = frames.pack(frames.CHECKPOINT, checkpoint.dump(self._stream, with_history))
        try:
            self._file = FileIO(f"{self._path}.new", "w", opener=open_private)
            if self._file.write(frame) != len(frame):
                raise OSError("short write")
            os.replace(f"{self._path}.new", self._path)
        except OSError as error:
            log.warning("cannot write %s: %s", self._path, error)
            self._close()

    def remove(self) -> None:
        self._close()
        with contextlib.suppress(OSError):
            os.unlink(self._path)

    def _close(self) -> None:
        if self._owed:
            self._owed.cancel()
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self._file = self._owed = None
