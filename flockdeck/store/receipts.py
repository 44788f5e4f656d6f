"""Request ids: asking again with the same id gives the first result, and does nothing more."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from flockdeck.store.database import Database

KEEP_SECONDS = 7 * 86_400


class Receipts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._running: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def once(self, key: str, work: Callable[[], Awaitable[str]]) -> str:
        execute = self._database.execute
        async with self._running.setdefault(key, asyncio.Lock()):
            await execute("DELETE FROM receipts WHERE time < ?", time.time() - KEEP_SECONDS)
            if rows := await execute("SELECT result FROM receipts WHERE key = ?", key):
                return str(rows[0][0])
            result = await work()
            await execute("INSERT INTO receipts VALUES (?, ?, ?)", key, time.time(), result)
            return result
