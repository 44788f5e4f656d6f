"""The operations on a pane that is already open."""

from flockdeck.client.errors import Failure
from flockdeck.protocol import panes as ops
from flockdeck.protocol.panes import PaneInfo, PaneText
from flockdeck.protocol.registry import Caller, handler
from flockdeck.terminal import reading
from flockdeck.terminal.keys import Key, encode_key
from flockdeck.workspace import layout, reach
from flockdeck.workspace.waiting import wait_for
from flockdeck.workspace.workspace import Workspace


class PaneHandlers:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @handler
    async def list_panes(self, caller: Caller, request: ops.PaneList) -> list[PaneInfo]:
        return [self.workspace.describe(pane) for pane in reach.visible(self.workspace, caller)]

    @handler
    async def read(self, caller: Caller, request: ops.PaneRead) -> PaneText:
        pane = reach.find(self.workspace, caller, request.pane)
        lines = reading.read(
            pane.screen, request.lines, ansi=request.ansi, unwrapped=request.unwrapped
        )
        return PaneText(pane=pane.id, lines=lines)

    @handler
    async def send(self, caller: Caller, request: ops.PaneSend) -> PaneInfo:
        pane = reach.find(self.workspace, caller, request.pane)
        reach.check_may_type(self.workspace, caller, pane)
        pane.write(request.text)
        return self.workspace.describe(pane)

    @handler
    async def keys(self, caller: Caller, request: ops.PaneKeys) -> PaneInfo:
        pane = reach.find(self.workspace, caller, request.pane)
        reach.check_may_type(self.workspace, caller, pane)
        try:
            keys = [Key.parse(label) for label in request.keys]
        except ValueError as error:
            raise Failure("usage", f"{error}; for text, use `pane send`") from None
        pane.write("".join(encode_key(key, pane.screen) for key in keys))
        return self.workspace.describe(pane)

    @handler
    async def wait(self, caller: Caller, request: ops.PaneWait) -> PaneInfo:
        pane = reach.find(self.workspace, caller, request.pane)
        before = self.workspace.describe(pane)
        await wait_for(pane, request)
        if pane.id not in self.workspace.panes:
            return before.model_copy(update={"status": "exited", "reason": "closed"})
        return self.workspace.describe(pane)

    @handler
    async def close(self, caller: Caller, request: ops.PaneClose) -> PaneInfo:
        async with self.workspace.changing:
            pane = reach.find(self.workspace, caller, request.pane)
            reach.check_may_close(self.workspace, caller, pane, request.force)
            info = self.workspace.describe(pane)
            await self.workspace.close_panes([pane])
        return info

    @handler
    async def restart(self, caller: Caller, request: ops.PaneRestart) -> PaneInfo:
        async with self.workspace.changing:
            pane = reach.find(self.workspace, caller, request.pane)
            reach.check_not_busy(pane, request.force)
            await self.workspace.restart_pane(pane)
            return self.workspace.describe(pane)

    @handler
    async def move_border(self, caller: Caller, request: ops.PaneMoveBorder) -> None:
        async with self.workspace.changing:
            pane = reach.find(self.workspace, caller, request.pane)
            tab, area = self.workspace.tab_of(pane), layout.Rect(0, 0, *request.area)
            tab.root = layout.move_border(tab.root, area, pane.id, request.direction, request.cells)
            await self.workspace.rearranged(self.workspace.projects[pane.record.project])
