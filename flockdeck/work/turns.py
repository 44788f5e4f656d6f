"""Waiting until no agent is in the middle of changing a checkout."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator

from flockdeck.protocol.events import Event
from flockdeck.work.places import Place, Places

_IN_A_TURN = ("working", "waiting")


class AgentTurns:
    """Knows which agents may have half-written files in a checkout."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._blocked: Counter[str | None] = Counter()
        self._changed = asyncio.Event()
        places.workspace.bus.listeners.add(self._on_event)

    def busy_in(self, place: Place) -> list[str]:
        """Their names. What is uncommitted in the main checkout never lands, so it has none."""
        if not place.checkout or place.checkout.is_main:
            return []
        return [
            pane.record.name
            for pane in self._places.panes_in(place.root)
            if pane.is_agent and pane.status in _IN_A_TURN and not self._blocked[pane.id]
        ]

    @contextlib.contextmanager
    def blocked(self, pane: str | None) -> Iterator[None]:
        """An agent that waits for a landing writes nothing, and its turn ends only after it."""
        self._blocked[pane] += 1
        self.wake()
        try:
            yield
        finally:
            self._blocked -= Counter([pane])

    async def next_change(self) -> None:
        await self._changed.wait()

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _on_event(self, event: Event) -> None:
        if event.type in (
            "pane.status",
            "pane.exited",
            "pane.closed",
            "pane.changed",
            "land.changed",
        ):
            self.wake()
