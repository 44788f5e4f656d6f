"""Processes that work beside the deck, kept running for as long as they are wanted."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable

from flockdeck.client.paths import Paths
from flockdeck.client.text import one_line
from flockdeck.protocol.registry import Caller
from flockdeck.workspace.jobs import Jobs, tail

STEADY_SECONDS, MAX_PAUSE = 30.0, 30.0
MAX_LOG = 1 << 20


class Companion:
    def __init__(
        self, name: str, command: list[str], jobs: Jobs, on_change: Callable[[], None]
    ) -> None:
        self.name, self._command, self._jobs, self._on_change = name, command, jobs, on_change
        self.log = f"{Paths().run}/{name.replace(' ', '-')}.log"
        self.pid: int | None = None
        #: Why it last ended, until it says that it works.
        self.problem: str | None = None
        self._task: asyncio.Task[None] | None = None
        self._env: dict[str, str] = {}

    def start(self, env: dict[str, str]) -> None:
        """One that runs with other variables is replaced."""
        if not self._task or env != self._env:
            self.stop()
            self._env, self._task = env, asyncio.create_task(self._keep_running(env))

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = self.pid = self.problem = None

    async def _keep_running(self, env: dict[str, str]) -> None:
        pause = 0.0
        while True:
            with contextlib.suppress(OSError):
                if os.path.getsize(self.log) > MAX_LOG:
                    os.truncate(self.log, 0)
            began, job = time.monotonic(), (Caller(), self._command, "/", env, self.log)
            ending = await self._jobs.run(*job, None, on_start=self._on_start)
            self.pid = None
            if ending.exit_code > 128 or time.monotonic() - began > STEADY_SECONDS:
                pause = 0.1  # it was killed, or had worked for a while
            else:
                said = ending.fault or one_line(tail(self.log).rpartition("\n")[2])[:300]
                said = said or f"exit {ending.exit_code}"
                self.problem = f"the {self.name} keeps stopping: {said}; its log is {self.log}"
                pause = min(2 * pause + 1, MAX_PAUSE)
                self._on_change()
            await asyncio.sleep(pause)

    def _on_start(self, pid: int) -> None:
        self.pid = pid
