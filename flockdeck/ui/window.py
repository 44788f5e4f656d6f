"""One attached terminal's view of the deck."""

import asyncio
import contextvars
import inspect
import json
import os
from typing import TYPE_CHECKING, Any

from flockdeck.client import frames
from flockdeck.client.errors import Failure
from flockdeck.protocol.deck import View, WindowAttach
from flockdeck.protocol.events import Event
from flockdeck.protocol.operation import MAX_COLUMNS, MAX_ROWS, Operation, Result
from flockdeck.protocol.panes import PaneNew
from flockdeck.protocol.registry import Caller
from flockdeck.terminal import modes
from flockdeck.terminal.palette import Rgb
from flockdeck.ui.actions import ACTIONS
from flockdeck.ui.app import Chrome
from flockdeck.ui.colors import tinter
from flockdeck.ui.dialogs import Dialog
from flockdeck.ui.help import Help
from flockdeck.ui.keymap import Keymap
from flockdeck.ui.lines import Deed
from flockdeck.ui.look import NEEDS_YOU, Look
from flockdeck.ui.painter import Painter
from flockdeck.ui.picture import Live
from flockdeck.ui.router import Router
from flockdeck.ui.viewpoint import Viewpoint
from flockdeck.workspace.pane import Pane

if TYPE_CHECKING:
    from flockdeck.ui.attach import Windows

_ASK_COLORS = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\" + "".join(f"\x1b]4;{n};?\x1b\\" for n in range(16))


class Window:
    def __init__(self, windows: "Windows", request: WindowAttach, writer: asyncio.StreamWriter):
        self.deck, self.workspace = windows.deck, windows.deck.workspace
        self._windows, self._writer, self._depth = windows, writer, request.depth
        state = request.view or View(
            project=request.project, panel=self.deck.config.settings.team_panel
        )
        self.view = Viewpoint(self.workspace, state, _within_limits(request.size), self._on_output)
        self.look = Look(windows.theme.value)
        self.painter = Painter(writer, self.view.size, tinter(self._depth, self.look.theme))
        self.router = Router(self)
        self.dialog: Dialog | None = None
        #: Textual works only in the context that its App runs in.
        self.ready = asyncio.Future[contextvars.Context]()
        self.app = Chrome(self, self._on_ready)
        self._refresh_due = False
        self._typed_in: Pane | None = None
        self._told: dict[str, object] = {}
        self.painter.send(_ASK_COLORS)

    @property
    def keymap(self) -> Keymap:
        return self._windows.keymap.value

    def _on_ready(self) -> None:
        self.ready.set_result(contextvars.copy_context())
        self.deck.bus.listeners.add(self._on_event)
        self.app.set_interval(1, self._tick)
        self._use_size()
        for problem in self.deck.problems:
            self.notify(problem)
        self._refresh()

    def leave(self, message: str, status: int = 0) -> None:
        self._send(frames.BYE, json.dumps({"message": message, "status": status}))
        self._writer.close()

    def close(self) -> None:
        self.deck.bus.listeners.discard(self._on_event)
        self._refresh_due = True  # so that none is started
        self._writer.close()
        self.painter.close()
        self.view.close()

    # Doing

    async def do(self, deed: Deed) -> None:
        """Whatever the user asked for. A refusal becomes a notice."""
        try:
            if inspect.isawaitable(result := deed()):
                await result
        except Failure as failure:
            self.notify(failure.message)
        self.changed()

    async def act(self, name: str) -> None:
        await self.do(lambda: ACTIONS[name].run(self))

    async def act_on(self, pane: Pane, name: str) -> None:
        self.go_to(pane)
        await self.act(name)

    async def call(self, request: Operation[Result]) -> Result:
        return await self.deck.registry.call(Caller(project=self.view.state.project), request)

    async def rearrange(self, request: Operation[Any]) -> None:
        self._use_size()
        await self.call(request)
        self.view.claim(*self.view.placed)

    async def open_pane(self, request: PaneNew) -> None:
        """Open it in the focused pane's folder, and go there."""
        if pane := self.view.pane:
            pane.look()
            folder = pane.cwd if os.path.isdir(pane.cwd) else None
            request = request.model_copy(update={"beside": pane.id, "cwd": folder})
        self._use_size()
        self.go_to(self.workspace.panes[(await self.call(request)).pane])
        self.view.claim(*self.view.placed)

    def focused(self) -> Pane:
        if not self.view.pane:
            raise Failure("not_found", "No pane is open.")
        return self.view.pane

    def go_to(self, pane: Pane) -> None:
        if pane.id in self.workspace.panes:
            if self.view.narrow:  # there the panel covers the panes
                self.view.state.panel = False
            self.view.focus(pane)

    def type(self, pane: Pane, data: str) -> None:
        try:
            self.view.claim(pane)
            pane.write(data)
            self._typed_in = pane
        except Failure as failure:
            self.notify(failure.message)

    def notify(self, text: str) -> None:
        self.ready.result().copy().run(self.app.toasts.add, text)
        self.changed()

    def show_help(self) -> None:
        self.dialog = Help(self)

    def learn_color(self, index: int, rgb: Rgb) -> None:
        self.workspace.run.colors[index] = rgb
        self.workspace.save_soon()

    def resize(self, size: tuple[int, int]) -> None:
        if (size := _within_limits(size)) != self.view.size:
            self.view.size = size
            self.app.set_size(*size)
            self._use_size()
            self._start_afresh()

    def _use_size(self) -> None:
        """Panes that no window shows are laid out as if this one did."""
        if not self.view.narrow or len(self.deck.windows) == 1:
            self.workspace.run.window = self.view.size
            self.workspace.save_soon()

    # Showing

    def changed(self) -> None:
        """Something that the window shows may be different."""
        if not self._refresh_due:
            self._refresh_due = True
            asyncio.get_running_loop().call_soon(self._refresh, context=self.ready.result().copy())

    def _refresh(self) -> None:
        if self._writer.is_closing():
            return
        self._refresh_due = False
        view = self.view
        view.sync()
        self.app.redraw()
        places = {pane.id: (Live(pane), rect.body) for pane, rect in view.placed.items()}
        self.painter.caret = self.dialog.caret if self.dialog else None
        self.painter.arrange(places, view.state.pane)
        if self._is_news("view", state := view.state.model_dump_json()):
            self._send(frames.VIEW, state)
        waiting = sum(pane.status in NEEDS_YOU for pane in self.workspace.panes.values())
        title = f"▲ {waiting} " * bool(waiting) + (
            f"{view.project.name} · " if view.project else ""
        )
        if self._is_news("title", title):
            self.painter.send(f"\x1b]2;{title}flockdeck\x1b\\")
        self._follow_mouse_mode()

    def _follow_mouse_mode(self) -> None:
        """Bare motion is reported only while the focused pane wants it: it costs bandwidth."""
        wanted = bool(self.view.pane and modes.MOUSE_MOTION in self.view.pane.screen.mode)
        if self._is_news("motion", wanted):
            self.painter.send("\x1b[?1003h" if wanted else "\x1b[?1003l\x1b[?1002h")

    def _is_news(self, what: str, value: object) -> bool:
        known, self._told[what] = self._told.get(what), value
        return known != value

    def _start_afresh(self) -> None:
        self.painter.reset(self.view.size, tinter(self._depth, self.look.theme))
        self.app.screen.refresh()
        self.view.sync()
        self.changed()

    def _tick(self) -> None:
        if self.view.state.panel:  # it shows how long each agent has been at it
            self.changed()

    def _on_output(self, pane: Pane) -> None:
        answers_a_key = pane is self._typed_in
        if answers_a_key:
            self._typed_in = None
        self.painter.wake(urgent=answers_a_key)
        if pane is self.view.pane:
            self._follow_mouse_mode()
            if pane.screen.rang:
                self.painter.send("\a")

    def _on_event(self, event: Event) -> None:
        view = self.view
        if event.type == "notice":
            self.notify(event.text or "")
        elif event.type == "config.changed":
            if self.look.theme != self._windows.theme.value:
                self.look = Look(self._windows.theme.value)
                self.ready.result().copy().run(self._start_afresh)
            for problem in self.deck.config.problems:
                self.notify(problem)
        elif event.type == "focus.asked" and event.by in [pane.id for pane in view.placed]:
            view.show(self.workspace.projects[event.project or ""])
        elif event.type in ("layout.changed", "project.closed"):
            view.sync()
        self.changed()

    def _send(self, kind: bytes, text: str) -> None:
        if not self._writer.is_closing():
            self._writer.write(frames.pack(kind, text.encode()))


def _within_limits(size: tuple[int, int]) -> tuple[int, int]:
    return max(2, min(size[0], MAX_COLUMNS)), max(1, min(size[1], MAX_ROWS))
