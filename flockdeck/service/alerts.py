"""Telling the user that an agent needs them or has finished, wherever they are looking."""

import asyncio
import contextlib

from flockdeck.agents.command import fill
from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.config.live import Config
from flockdeck.protocol.events import Event
from flockdeck.protocol.questions import DeckNotify, Question
from flockdeck.protocol.registry import Caller, handler
from flockdeck.protocol.remote import Alert, BridgeSent
from flockdeck.questions.queue import Queue
from flockdeck.store.documents import Documents
from flockdeck.workspace import processes
from flockdeck.workspace.pane import Pane
from flockdeck.workspace.records import folder_name
from flockdeck.workspace.workspace import Workspace

FLAP_SECONDS = 2.0  # what is over sooner is no news
RECHECK_SECONDS = 10.0  # for a question that the user has in sight
MAX_COMMANDS = 4  # at once
MAX_KEPT, MAX_DETAIL = 200, 12_000


class Alerts:
    def __init__(
        self, workspace: Workspace, config: Config, queue: Queue, documents: Documents
    ) -> None:
        self.workspace, self.config, self.queue = workspace, config, queue
        self._documents = documents
        #: By question. One that is back after a restart or a lost link is no news.
        self._told: dict[str, Alert] = {}
        self._commands = asyncio.Semaphore(MAX_COMMANDS)
        workspace.bus.listeners.add(self._on_event)

    @property
    def unanswered(self) -> dict[str, Alert]:
        return {name: alert for name, alert in self._told.items() if self.queue.get(name)}

    async def load(self) -> None:
        self._told |= await self._documents.models("alert", Alert)

    async def _keep(self, name: str) -> None:
        changes: dict[tuple[str, str], str | None] = {}
        changes["alert", name] = self._told[name].model_dump_json()
        answered = [one for one in self._told if one != name and not self.queue.get(one)]
        for old in sorted(answered, key=lambda one: self._told[one].time)[:-MAX_KEPT]:
            del self._told[old]
            changes["alert", old] = None
        with contextlib.suppress(Failure):  # a full disk is no reason for silence
            await self._documents.write(changes)

    @handler
    async def sent(self, caller: Caller, request: BridgeSent) -> None:
        if alert := self._told.get(request.question):
            alert.sent_to.append(request.service)
            await self._keep(request.question)

    def _on_event(self, event: Event) -> None:
        pane, wanted = (
            self.workspace.panes.get(event.pane or ""),
            self.config.settings.notify.events,
        )
        if event.type == "question.opened" and "question" in wanted:
            self.workspace.background(self._on_question(event.question or "", pane))
        elif event.type == "run.ended" and "finished" in wanted:
            self.workspace.background(
                self._alert("run", event.title or "", event.text or "", None, event.project)
            )
        elif event.type == "pane.finished" and pane and "finished" in wanted:
            self.workspace.background(self._on_finish(pane, pane.since))

    async def _on_question(self, name: str, pane: Pane | None) -> None:
        await asyncio.sleep(FLAP_SECONDS)
        while self.queue.get(name) and pane and pane.watched:
            await asyncio.sleep(RECHECK_SECONDS)
        if not (question := self.queue.get(name)) or question.kind == "setup":
            return
        if name not in self._told or self._told[name].since != question.since:
            title, project = (
                f"{question.name} needs you",
                None if question.machine else question.project,
            )
            await self._alert("question", title, question.summary, pane, project, question)

    async def _on_finish(self, pane: Pane, since: float) -> None:
        no_news = pane.watched or bool(pane.record.run) or since - pane.turn_began < FLAP_SECONDS
        await asyncio.sleep(FLAP_SECONDS)
        if pane.since == since and pane.status == "idle" and not (no_news or pane.watched):
            await self._alert("finished", f"{pane.record.name} has finished", "", pane)

    @handler
    async def notify(self, caller: Caller, request: DeckNotify) -> None:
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
        question: Question | None = None,
    ) -> str:
        """Returns what went wrong with the user's command, if anything."""
        project, name = (pane.record.project, pane.id) if pane else (project, None)
        title, text = one_line(title), one_line(text) or f"in {folder_name(project or '')}"
        bus, command = self.workspace.bus, self.config.settings.notify.command
        event = Event(
            type="alert",
            project=project,
            pane=name,
            question=question.id if question else None,
            reason=reason,
            title=title,
            text=text,
        )
        if question:
            detail = question.text[:MAX_DETAIL]
            self._told[question.id] = Alert(**dict(event), since=question.since, detail=detail)
            await self._keep(question.id)
        bus.announce(event)
        if not command:
            return ""
        values = {"title": title, "text": text, "pane": name or "", "project": project or ""}
        values["reason"] = reason
        env = {f"FLOCKDECK_ALERT_{key.upper()}": value for key, value in values.items()}
        async with self._commands:
            environment = self.workspace.launcher.environment
            await environment.ready()
            env = environment.of_project(project) | env
            complaint = await processes.run(fill(command, values), env, project)
        if complaint:
            bus.notice("notify.command failed", complaint)
        return complaint and f"notify.command failed: {complaint}"
