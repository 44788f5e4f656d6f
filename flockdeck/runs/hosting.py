"""The run host, kept running while any run needs it, and handed each run's code."""

import asyncio

from flockdeck.client.instance import python_command
from flockdeck.config.live import Config
from flockdeck.protocol.registry import Caller, handler
from flockdeck.protocol.steps import Assignment, HostIsLive, HostNext
from flockdeck.runs.book import Book
from flockdeck.workspace.companions import Companion
from flockdeck.workspace.jobs import Jobs

REST_SECONDS = 60.0  # with no run, before the host is stopped


class Hosting:
    def __init__(self, book: Book, jobs: Jobs, config: Config) -> None:
        self._book, self._config = book, config
        command = python_command("flockdeck.workflows.host")
        self.host = Companion("run host", command, jobs, self._touch_all)
        self._resting: asyncio.TimerHandle | None = None
        book.diagnostic = lambda: self.host.problem

    def tend(self) -> None:
        if self._book.live:
            if self._resting:
                self._resting.cancel()
            self._resting = None
            self.host.start({"FLOCKDECK_RUNS_DATABASE": self._config.settings.runs.database})
        elif not self._resting:
            self._resting = asyncio.get_running_loop().call_later(REST_SECONDS, self.host.stop)

    def renew(self) -> None:
        """The code of a run that was ended by hand may still be going round in it."""
        self.host.stop()
        self.tend()

    @handler
    async def is_live(self, caller: Caller, request: HostIsLive) -> bool:
        return request.run in self._book.live

    def _touch_all(self) -> None:
        for run in list(self._book.live.values()):
            self._book.touch(run)

    @handler
    async def next_runs(self, caller: Caller, request: HostNext) -> list[Assignment]:
        self.host.problem, known = None, set(request.known)
        await self._book.until(lambda: self._book.live.keys() - known)
        found = []
        for run in [run for run in self._book.live.values() if run.id not in known][:10]:
            try:
                source = await asyncio.to_thread((run.folder / "workflow.py").read_text, "utf-8")
            except OSError as error:
                source = f"raise OSError({f'its copy of the workflow is lost: {error}'!r})"
            fields = run.model_dump(include={"id", "workflow", "path", "inputs"})
            found.append(
                Assignment(
                    **fields, source=source, goal=run.intent.goal, outcome=run.intent.outcome
                )
            )
        return found
