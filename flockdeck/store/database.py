"""One SQLite file, used from one thread so that the deck's loop never waits for the disk."""

import asyncio
import contextlib
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from flockdeck.client.errors import Failure
from flockdeck.client.paths import open_private

T = TypeVar("T")

COPY_SECONDS = 10.0

#: The file's `user_version` counts those that it has had. Add to the end; never edit one.
MIGRATIONS = (
    """
    CREATE TABLE projects (
        host TEXT NOT NULL,
        path TEXT NOT NULL,
        run TEXT NOT NULL,
        document TEXT NOT NULL,
        PRIMARY KEY (host, path)
    );
    CREATE TABLE receipts (key TEXT PRIMARY KEY, time REAL NOT NULL, result TEXT NOT NULL);
    CREATE INDEX receipts_by_time ON receipts (time);
    """,
    """
    CREATE TABLE documents (
        host TEXT NOT NULL,
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (host, kind, key)
    );
    """,
    """
    CREATE TABLE runs (
        host TEXT NOT NULL,
        id TEXT PRIMARY KEY,
        project TEXT NOT NULL,
        created REAL NOT NULL,
        ended REAL,
        summary TEXT NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX unfinished_runs ON runs (host) WHERE ended IS NULL;
    CREATE TABLE steps (
        run TEXT NOT NULL,
        key INTEGER NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (run, key)
    );
    """,
)


class Database:
    def __init__(self, path: str) -> None:
        self.path = path
        #: What the user should know about how it opened.
        self.problem: str | None = None
        self._thread = ThreadPoolExecutor(1, "database")
        self._copy = f"{path}.previous"
        self._copy_due: asyncio.TimerHandle | None = None
        self._copied_changes = 0
        #: Otherwise it is only in memory.
        self.lasts = True
        self._connection = self._thread.submit(self._open).result()

    async def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` as one transaction, which is on disk when this returns."""

        def run() -> T:
            with self._connection:
                return work(self._connection)

        loop = asyncio.get_running_loop()
        self._copy_due = self._copy_due or loop.call_later(COPY_SECONDS, self._copy_soon)
        try:
            return await loop.run_in_executor(self._thread, run)
        except sqlite3.Error as error:
            raise Failure("storage", f"cannot use {self.path}: {error}") from None

    async def execute(self, sql: str, *values: object) -> list[Any]:
        return await self.transact(lambda connection: connection.execute(sql, values).fetchall())

    def close(self) -> None:
        self._copy_soon()
        self._thread.submit(self._connection.close)
        self._thread.shutdown()

    def _copy_soon(self) -> None:
        if self._copy_due:
            self._copy_due.cancel()
        self._copy_due = None
        self._thread.submit(self._write_copy)

    def _write_copy(self) -> None:
        """Keep a second copy, for the day that the file is found damaged."""
        changes, new = self._connection.total_changes, f"{self._copy}.new"
        if not self.lasts or changes == self._copied_changes:
            return
        with contextlib.suppress(OSError, sqlite3.Error):  # the older copy will have to do
            os.close(open_private(new, os.O_WRONLY | os.O_TRUNC))
            with contextlib.closing(sqlite3.connect(new)) as copy:
                self._connection.backup(copy)
            os.replace(new, self._copy)
            self._copied_changes = changes

    def _open(self) -> sqlite3.Connection:
        has_copy = os.path.exists(self._copy)
        try:
            try:
                if has_copy and os.path.exists(self.path) and not os.path.getsize(self.path):
                    raise sqlite3.DatabaseError("it is empty")
                os.close(open_private(self.path, os.O_RDWR))
                return _connect(self.path)
            except sqlite3.OperationalError:
                raise  # locked, full or read-only: not damage
            except sqlite3.DatabaseError:
                aside = f"{self.path}.damaged-{time.time_ns()}"
                os.rename(self.path, aside)
                self.problem = f"The database was damaged, and is kept as {aside}"
                if has_copy:
                    os.rename(self._copy, self.path)
                    self.problem += "; its previous copy is in use"
                return self._open()
        except (OSError, sqlite3.Error) as error:
            self.problem = f"Nothing will be saved, as {self.path} cannot be used: {error}"
            self.lasts = False
            return _connect(":memory:")


def _connect(path: str) -> sqlite3.Connection:
    # SQLite's rollback journal, not WAL, which fails on a home that is mounted over the network.
    connection = sqlite3.connect(path)
    try:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise sqlite3.OperationalError("a newer flockdeck wrote it")
        if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it fails its check")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
