"""Where the mouse goes: to the chrome under it, or to a pane's program."""

from typing import TYPE_CHECKING

from flockdeck.terminal.mouse import WHEEL_DOWN, WHEEL_UP, Mouse, encode_mouse
from flockdeck.ui.grid import Grid
from flockdeck.ui.overlays import DialogLayer
from flockdeck.ui.team_panel import TeamPanel
from flockdeck.workspace.pane import Pane

if TYPE_CHECKING:
    from flockdeck.ui.window import Window

_WHEEL = {WHEEL_UP: -1, WHEEL_DOWN: 1}


class Pointer:
    def __init__(self, window: "Window") -> None:
        self.window = window
        #: The pane in which a button went down gets the drag, wherever it leads.
        self._holder: Pane | None = None

    async def route(self, mouse: Mouse) -> None:
        window = self.window
        if self._holder and not mouse.pressed:
            self._forward(self._holder, mouse)
            self._holder = None if mouse.released else self._holder
            return
        part, wheel = window.app.part_at(mouse.x, mouse.y), _WHEEL.get(mouse.button)
        if mouse.pressed:
            window.router.end_prefix()
        if window.dialog and wheel:
            window.dialog.scroll(wheel)
        elif window.dialog and not isinstance(part, DialogLayer):
            if mouse.pressed:
                window.dialog.cancel()
        elif isinstance(part, Grid) and (pane := self._pane_at(mouse)):
            self._in_pane(pane, mouse)
            return
        elif isinstance(part, TeamPanel) and wheel:
            part.top += wheel
        elif part and mouse.pressed and (span := part.span_at(mouse.x, mouse.y)) and span.click:
            await window.do(span.click)
        window.changed()

    def _pane_at(self, mouse: Mouse) -> Pane | None:
        placed = self.window.view.placed.items()
        return next((pane for pane, rect in placed if rect.body.holds(mouse.x, mouse.y)), None)

    def _in_pane(self, pane: Pane, mouse: Mouse) -> None:
        if mouse.pressed:
            self._holder = pane
            self.window.view.focus(pane)
            self.window.changed()
        self._forward(pane, mouse)

    def _forward(self, pane: Pane, mouse: Mouse) -> None:
        if pane.running and (rect := self.window.view.placed.get(pane)):
            x = max(0, min(mouse.x - rect.body.x, pane.screen.columns - 1))
            y = max(0, min(mouse.y - rect.body.y, pane.screen.lines - 1))
            if report := encode_mouse(mouse._replace(x=x, y=y), pane.screen):
                pane.write(report)
