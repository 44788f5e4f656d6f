"""The database's second copy, for the day that the first is found damaged."""

import contextlib
import sqlite3
import time
from collections.abc import Callable

from flockdeck.store import files

RETRY_SECONDS = 10.0
_FAULTS = (OSError, sqlite3.Error, UnicodeDecodeError)


class Backup:
    """Each change is made in it too, so it is up to date without copying the other file's pages."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._is_behind = False
        self._next_try = 0.0

    def repeat(
        self, work: Callable[[sqlite3.Connection], object], source: sqlite3.Connection
    ) -> None:
        """Make the change that `source` has just had."""
        try:
            with contextlib.closing(files.connect(self.path)) as copy:
                # After a power cut the database is whole, and this is made from it again.
                copy.execute("PRAGMA synchronous = OFF")
                with copy:
                    work(copy)
        except _FAULTS:
            self._is_behind = True
        if self._is_behind and time.monotonic() >= self._next_try:
            self.renew(source)

    def renew(self, source: sqlite3.Connection) -> None:
        """Copy all of it. If the copy is not sound or does not fit, the present one stays."""
        try:
            with files.replacing(self.path) as copy:
                source.backup(copy)
        except _FAULTS:
            self._is_behind = True
            self._next_try = time.monotonic() + RETRY_SECONDS
        else:
            self._is_behind = False
