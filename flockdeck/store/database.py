"""One SQLite file, used from one thread so that the deck's loop never waits for the disk."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from flockdeck.client.errors import Failure
from flockdeck.client.paths import open_private

T = TypeVar("T")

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
)


class Database:
    def __init__(self, path: str) -> None:
        self.path = path
        #: What the user should know about how it opened.
        self.problem: str | None = None
        self._thread = ThreadPoolExecutor(1, "database")
        self._connection = self._thread.submit(self._open).result()

    async def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` as one transaction, which is on disk when this returns."""

        def run() -> T:
            with self._connection:
                return work(self._connection)

        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, run)
        except sqlite3.Error as error:
            raise Failure("storage", f"cannot use {self.path}: {error}") from None

    async def execute(self, sql: str, *values: object) -> list[Any]:
        return await self.transact(lambda connection: connection.execute(sql, values).fetchall())

    def close(self) -> None:
        self._thread.submit(self._connection.close)
        self._thread.shutdown()

    def _open(self) -> sqlite3.Connection:
        try:
            try:
                os.close(open_private(self.path, os.O_RDWR))
                return _connect(self.path)
            except sqlite3.OperationalError:
                raise  # locked, full or read-only: not damage
            except sqlite3.DatabaseError:
                aside = f"{self.path}.damaged-{time.time_ns()}"
                os.rename(self.path, aside)
                self.problem = f"The database was damaged, and is kept as {aside}"
                return self._open()
        except (OSError, sqlite3.Error) as error:
            self.problem = f"Nothing will be saved, as {self.path} cannot be used: {error}"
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
