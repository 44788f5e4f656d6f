"""Telling the user that an agent needs them or has finished, wherever they are looking."""

import asyncio

from flockdeck.agents.command import fill
from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.config.live import Config
from flockdeck.protocol.events import Event
from flockdeck.protocol.questions import Notify
from flockdeck.protocol.registry import Caller, handler
from flockdeck.questions.queue import Queue
from flockdeck.workspace import processes
from flockdeck.workspace.pane import Pane
from flockdeck.workspace.records import folder_name
from flockdeck.workspace.workspace import Workspace

FLAP_SECONDS = 2.0  # what is over sooner is no news
RECHECK_SECONDS = 10.0  # for a question that the user has in sight
MAX_COMMANDS = 4  # at once


class Alerts:
    def __init__(self, workspace: Workspace, config: Config, queue: Queue) -> None:
        self.workspace, self.config, self.queue = workspace, config, queue
        self._commands = asyncio.Semaphore(MAX_COMMANDS)
        workspace.bus.listeners.add(self._on_event)

    def _on_event(self, event: Event) -> None:
        pane, wanted = self.workspace.panes.get(event.pane or ""), self.config.settings.notify.on
        if event.type == "question.opened" and pane and "question" in wanted:
            self.workspace.background(self._on_question(pane, event))
        elif event.type == "question.opened" and "question" in wanted:
            self.workspace.background(self._on_own_question(event.question or ""))
        elif event.type == "run.ended" and "finished" in wanted:
            self.workspace.background(
                self._alert("run", event.title or "", event.text or "", None, event.project)
            )
        elif event.type == "pane.finished" and pane and "finished" in wanted:
            self.workspace.background(self._on_finish(pane, pane.since))

    async def _on_question(self, pane: Pane, event: Event) -> None:
        await asyncio.sleep(FLAP_SECONDS)
        while self.queue.get(event.question or "") and pane.watched:
            await asyncio.sleep(RECHECK_SECONDS)
        # A question gets a new id at a resize or a restart, but is the same news.
        news = pane.since, event.text or ""
        if self.queue.get(event.question or "") and pane.record.alerted != news:
            pane.record.alerted = news
            await self._alert(
                "question", f"{pane.record.name} needs you", news[1], pane, question=event.question
            )

    async def _on_own_question(self, name: str) -> None:
        """It has no pane in which it could be seen."""
        await asyncio.sleep(FLAP_SECONDS)
        if (question := self.queue.get(name)) and question.kind != "setup":
            await self._alert(
                "question",
                f"{question.name} needs you",
                question.summary,
                None,
                None if question.machine else question.project,
                name,
            )

    async def _on_finish(self, pane: Pane, since: float) -> None:
        no_news = pane.watched or bool(pane.record.run) or since - pane.turn_began < FLAP_SECONDS
        await asyncio.sleep(FLAP_SECONDS)
        if pane.since == since and pane.status == "idle" and not (no_news or pane.watched):
            await self._alert("finished", f"{pane.record.name} has finished", "", pane)

    @handler
    async def notify(self, caller: Caller, request: Notify) -> None:
        pane = self.workspace.panes.get(caller.pane or "")
        title = pane.record.name if pane else "flockdeck"
        if complaint := await self._alert("notify", title, request.text, pane, caller.project):
            raise Failure("undelivered", complaint)

    async def _alert(
        self,
        reason: str,
        title: str,
        text: str,
        pane: Pane | None,
        project: str | None = None,
        question: str | None = None,
    ) -> str:
        """Returns what went wrong with the user's command, if anything."""
        project, name = (pane.record.project, pane.id) if pane else (project, None)
        title, text = one_line(title), one_line(text) or f"in {folder_name(project or '')}"
        bus, command = self.workspace.bus, self.config.settings.notify.command
        bus.announce(
            Event(
                type="alert",
                project=project,
                pane=name,
                question=question,
                reason=reason,
                title=title,
                text=text,
            )
        )
        if not command:
            return ""
        values = {"title": title, "text": text, "pane": name or "", "project": project or ""}
        values["reason"] = reason
        env = {f"FLOCKDECK_ALERT_{key.upper()}": value for key, value in values.items()}
        async with self._commands:
            shared = self.workspace.launcher.environment.shared
            complaint = await processes.run(fill(command, values), shared | env, project)
        if complaint:
            bus.notice("notify.command failed", complaint)
        return complaint and f"notify.command failed: {complaint}"
