"""Actions on the focused pane."""

from functools import partial
from typing import TYPE_CHECKING

from flockdeck.protocol import panes as ops
from flockdeck.ui.actions.table import action
from flockdeck.ui.dialogs import Confirm
from flockdeck.workspace import layout

if TYPE_CHECKING:
    from flockdeck.ui.window import Window

DIRECTIONS: tuple[ops.Direction, ...] = ("left", "down", "up", "right")


async def split(window: "Window", side: ops.Side) -> None:
    await window.open_pane(ops.PaneNew(split=side))


action("split-right", "Panes", "Split right")(partial(split, side="right"))
action("split-down", "Panes", "Split down")(partial(split, side="down"))


def focus(window: "Window", direction: ops.Direction) -> None:
    view = window.view
    if view.tab and view.pane:
        # By the whole layout, which a zoomed or narrow window shows only a part of.
        placed = layout.place(view.tab.root, view.area)
        if other := layout.neighbour(placed, view.pane.id, direction):
            view.focus(window.workspace.panes[other])


for direction in DIRECTIONS:
    action(f"focus-{direction}", "Panes", f"Focus {direction}", "Move the focus")(
        partial(focus, direction=direction)
    )


@action("next-pane", "Panes", "Next pane")
def next_pane(window: "Window") -> None:
    if (tab := window.view.tab) and (pane := window.view.pane):
        following = tab.panes[(tab.panes.index(pane.id) + 1) % len(tab.panes)]
        window.view.focus(window.workspace.panes[following])


@action("zoom", "Panes", "Zoom")
def zoom(window: "Window") -> None:
    view = window.view
    if view.tab and len(view.tab.panes) > 1:
        view.state.zoomed = not view.state.zoomed
        view.remember()
        view.claim(*view.placed)


@action("restart", "Panes", "Restart")
async def restart(window: "Window") -> None:
    await _end(window, "Restart", ops.PaneRestart)


@action("close", "Panes", "Close")
async def close(window: "Window") -> None:
    await _end(window, "Close", ops.PaneClose)


async def _end(
    window: "Window", verb: str, operation: type[ops.PaneClose | ops.PaneRestart]
) -> None:
    """Ask first, unless it is known that nothing would be lost."""
    pane = window.focused()
    pane.look()
    deed = partial(window.rearrange, operation(pane=pane.id, force=True))
    if not pane.running or (pane.record.is_shell and pane.status == "idle"):
        await deed()
    else:
        state = "running" if pane.status == "unknown" else pane.status
        text = f"{pane.record.name} is {state}. This ends it, and all that it started."
        window.dialog = Confirm(window, f"{verb} the pane?", text, deed)


async def resize(window: "Window", direction: ops.Direction) -> None:
    area, cells = window.view.area, 4 if direction in ("left", "right") else 2
    await window.rearrange(
        ops.PaneMoveBorder(
            pane=window.focused().id, direction=direction, cells=cells, area=area[2:]
        )
    )


for direction in DIRECTIONS:
    action(f"resize-{direction}", "Layout", f"Move the border {direction}", "Resize", repeats=True)(
        partial(resize, direction=direction)
    )
