"""A window's life: from a client's request to attach until its connection ends."""

import asyncio
import contextlib
import logging
import socket
from typing import Any

from flockdeck.client import frames
from flockdeck.client.errors import Failure
from flockdeck.config.theme import load_theme
from flockdeck.protocol.deck import WindowAttach
from flockdeck.protocol.registry import Caller, handler
from flockdeck.service.deck import Deck
from flockdeck.service.server import Takeover
from flockdeck.terminal.input import InputParser
from flockdeck.ui.keymap import load_keymap
from flockdeck.ui.window import Window

log = logging.getLogger(__name__)

SEND_BUFFER = 1 << 15  # small, or old frames would queue in it behind a slow link
MAX_FRAME = 1 << 20


class Windows:
    def __init__(self, deck: Deck) -> None:
        self.deck = deck
        self.theme = deck.config.follow(load_theme)
        self.keymap = deck.config.follow(load_keymap)

    @handler
    async def attach(self, caller: Caller, request: WindowAttach) -> Takeover:
        if caller.pane:
            raise Failure(
                "forbidden", "this is one of the deck's own panes; it has a window already"
            )
        self.deck.environment.use_ssh_agent(request.ssh_agent)

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            connection = writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER)
            await self._run(Window(self, request, writer), reader)

        return Takeover(serve)

    async def _run(self, window: Window, reader: asyncio.StreamReader) -> None:
        failed = f"The window met a fault; all panes run on. The log is {self.deck.paths.log}"
        self.deck.windows.append(window)
        running = asyncio.create_task(window.app.run_async(size=window.view.size))
        running.add_done_callback(lambda _: window.leave(failed, 1))
        try:
            either: list[asyncio.Future[Any]] = [running, window.ready]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.create_task(_read(window, reader), context=window.ready.result().copy())
        except ConnectionError:
            pass
        except Exception:
            log.exception("a window failed")
            window.leave(failed, 1)
        finally:
            self.deck.windows.remove(window)
            window.close()
            window.app.exit()
            with contextlib.suppress(Exception):
                await running
            window.app.release()


async def _read(window: Window, reader: asyncio.StreamReader) -> None:
    """Each event is dealt with before the next, so keys typed after a split reach the new pane."""
    incoming, parser = frames.Frames(MAX_FRAME), InputParser()
    while True:
        try:
            async with asyncio.timeout(parser.patience):
                data = await reader.read(1 << 16)
        except TimeoutError:
            for event in parser.flush():
                await window.router.route(event)
            continue
        if not data:
            return
        for kind, payload in incoming.feed(data):
            if kind == frames.RESIZE:
                window.resize(frames.SIZE.unpack(payload))
            elif kind == frames.DATA:
                for event in parser.feed(payload):
                    await window.router.route(event)
