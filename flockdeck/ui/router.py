"""Where input goes: to a dialog, to an action, or straight to the focused pane."""

import time
from typing import TYPE_CHECKING

from textual.timer import Timer

from flockdeck.terminal import input as inputs
from flockdeck.terminal.keys import Key, encode_key, encode_paste
from flockdeck.terminal.mouse import Mouse
from flockdeck.ui.actions import ACTIONS
from flockdeck.ui.help import KeyMenu
from flockdeck.ui.pointer import Pointer

if TYPE_CHECKING:
    from flockdeck.ui.window import Window

MENU_SECONDS = 0.4  # a pause this long after the prefix shows what can follow
REPEAT_SECONDS = 0.6


class Router:
    def __init__(self, window: "Window") -> None:
        self.window = window
        self.prefixed = False
        self.menu: KeyMenu | None = None
        self._pointer = Pointer(window)
        self._menu_timer: Timer | None = None
        self._repeat_until = 0.0

    async def route(self, event: inputs.Input) -> None:
        window = self.window
        match event:
            case inputs.Text(text):
                await self._text(text)
            case Key():
                await self._key(event)
            case Mouse():
                await self._pointer.route(event)
            case inputs.Paste(text):
                self.end_prefix()
                if window.dialog:
                    window.dialog.paste(text)
                    window.changed()
                elif pane := window.view.pane:
                    window.type(pane, encode_paste(text, pane.screen))
            case inputs.PasteTooLarge():
                window.notify(f"Nothing was pasted: the limit is {inputs.MAX_PASTE >> 20} MB.")
            case inputs.Focus(gained):
                window.view.set_terminal_focus(gained)
            case inputs.Color(index, rgb):
                window.learn_color(index, rgb)

    async def _text(self, text: str) -> None:
        """A key at a time while it might mean something to us; then the rest in one piece."""
        window = self.window
        for at, char in enumerate(text):
            pane = window.view.pane
            ours = self.prefixed or window.dialog or time.monotonic() < self._repeat_until
            if pane and not ours and window.keymap.direct.keys().isdisjoint(text[at : at + 1]):
                if pane.running:
                    window.type(pane, text[at:])
                return
            await self._key(Key("space" if char == " " else char, legacy=char))

    async def _key(self, key: Key) -> None:
        window, label = self.window, key.label
        keymap = window.keymap
        after_prefix = keymap.after_prefix.get(label)
        repeated = time.monotonic() < self._repeat_until and after_prefix
        self._repeat_until = 0.0
        if window.dialog:
            await self._dialog_key(key)
        elif self.prefixed:
            self.end_prefix()
            if after_prefix:
                await self._act(after_prefix)
            elif label == keymap.prefix:
                await self._pane_key(key)
        elif repeated and ACTIONS[repeated].repeats:
            await self._act(repeated)
        elif label == keymap.prefix:
            self.prefixed = True
            self._menu_timer = window.app.set_timer(MENU_SECONDS, self.show_menu)
            window.changed()
        elif label in keymap.direct:
            await window.act(keymap.direct[label])
        else:
            await self._pane_key(key)

    async def _act(self, name: str) -> None:
        await self.window.act(name)
        if ACTIONS[name].repeats:
            self._repeat_until = time.monotonic() + REPEAT_SECONDS

    async def _dialog_key(self, key: Key) -> None:
        dialog, label = self.window.dialog, key.label
        assert dialog
        if label in ("escape", "ctrl+c", self.window.keymap.prefix):
            dialog.cancel()
            self.prefixed = label == self.window.keymap.prefix
        elif len(label) == 1 or label == "space":
            await dialog.type(key.typed)
        else:
            await dialog.press(label)
        self.window.changed()

    async def _pane_key(self, key: Key) -> None:
        pane = self.window.view.pane
        if pane and pane.running:
            self.window.type(pane, encode_key(key, pane.screen))
        elif pane and key.label == "enter":
            await self.window.act("restart")

    def show_menu(self) -> None:
        self.prefixed, self.menu = True, KeyMenu(self.window)
        self.window.changed()

    def end_prefix(self) -> None:
        if self._menu_timer:
            self._menu_timer.stop()
        if self.prefixed:
            self.window.changed()
        self.prefixed, self.menu, self._menu_timer = False, None, None
