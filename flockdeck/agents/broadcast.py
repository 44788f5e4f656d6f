"""Sending one prompt to several panes."""

import asyncio

from flockdeck.client.errors import Failure
from flockdeck.client.text import as_lines
from flockdeck.protocol.panes import Delivery, PaneBroadcast
from flockdeck.protocol.registry import Caller, handler
from flockdeck.terminal.keys import encode_paste
from flockdeck.workspace import reach
from flockdeck.workspace.pane import Pane
from flockdeck.workspace.workspace import Workspace

SETTLE_SECONDS = 0.3  # some agents take an Enter that comes sooner for a part of the paste


class Broadcaster:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    @handler
    async def broadcast(self, caller: Caller, request: PaneBroadcast) -> list[Delivery]:
        panes = dict.fromkeys(reach.find(self.workspace, caller, name) for name in request.panes)
        return await asyncio.gather(*(_deliver(pane, as_lines(request.text)) for pane in panes))


async def _deliver(pane: Pane, text: str) -> Delivery:
    def held(reason: str) -> Delivery:
        return Delivery(pane=pane.id, name=pane.record.name, sent=False, reason=reason)

    if pane.status in ("waiting", "starting", "exited"):
        return held(f"it is {pane.status}")
    if pane.verdict.draft:
        return held("it holds a draft")
    try:
        pane.write(encode_paste(text, pane.screen))
        await asyncio.sleep(SETTLE_SECONDS)
        if pane.running:
            pane.look()
        if pane.verdict.status == "waiting":  # Enter would answer it
            return held("a dialog opened, so the text was pasted but not entered")
        pane.write("\r")
    except Failure as failure:
        return held(failure.message)
    return Delivery(pane=pane.id, name=pane.record.name, sent=True)
