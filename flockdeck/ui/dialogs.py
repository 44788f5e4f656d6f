"""Dialogs. The router hands them input directly, so what is typed ahead keeps its order."""

import textwrap
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len
from textual.fuzzy import FuzzySearch

from flockdeck.client.text import one_line
from flockdeck.ui.display import Cursor
from flockdeck.ui.editor import Editor
from flockdeck.ui.lines import Deed, Line, Span, box, spread, width_of
from flockdeck.workspace.layout import Rect

if TYPE_CHECKING:
    from flockdeck.ui.window import Window


class Dialog:
    hints: tuple[tuple[str, str], ...] = (("escape", "close"),)
    width = 64

    def __init__(self, window: "Window", title: str) -> None:
        self.window, self.title = window, one_line(title)
        self.rect = Rect(0, 0, 0, 0)
        #: Where its corner should be, if not near the middle.
        self.anchor: tuple[int, int] | None = None

    def body(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def draw(self) -> tuple[Rect, list[Line]]:
        columns, rows = self.window.view.size
        width = min(self.width, columns)
        body = self.body(max(width - 4, 1), max(rows - 4, 1))
        lines = box(self.title, body, width, self.window.look)
        x, y = self.anchor or ((columns - width) // 2, max(1, (rows - 16) // 3))
        x, y = max(0, min(x, columns - width)), max(0, min(y, rows - 1 - len(lines)))
        self.rect = Rect(x, y, width, len(lines))
        return self.rect, lines

    def caret(self) -> Cursor | None:
        return None

    async def press(self, key: str) -> None:
        """A key other than Esc, by its label."""

    async def type(self, text: str) -> None:
        await self.press(text)

    def paste(self, text: str) -> None:
        """Pasted text is never taken for keys."""

    def scroll(self, lines: int) -> None:
        """For the wheel."""

    def cancel(self) -> None:
        self.window.dialog = None

    async def finish(self, deed: Deed) -> None:
        self.window.dialog = None
        await self.window.do(deed)


class Confirm(Dialog):
    hints = (("y", "yes"), ("n", "no"))
    width = 52

    def __init__(self, window: "Window", title: str, text: str, deed: Deed) -> None:
        super().__init__(window, title)
        self._text, self._deed = one_line(text), deed

    def body(self, width: int, height: int) -> list[Line]:
        look = self.window.look
        buttons = [
            Span(" y  Yes ", look.alarm, partial(self.finish, self._deed)),
            Span("  "),
            Span(" n  No ", look.chosen, self.cancel),
        ]
        return [*([Span(line)] for line in textwrap.wrap(self._text, width)), [], buttons]

    async def press(self, key: str) -> None:
        if key in ("y", "Y"):
            await self.finish(self._deed)
        elif key in ("n", "N", "enter"):
            self.cancel()


class Typed(Dialog):
    """A dialog whose first line is typed in."""

    def __init__(self, window: "Window", title: str, text: str = "") -> None:
        super().__init__(window, title)
        self.editor = Editor(text)
        self._caret = 0

    def field(self, width: int) -> Line:
        before = self.editor.before[-width:]
        while before and cell_len(before) > width - 3:
            before = before[1:]
        self._caret = 2 + cell_len(before)
        return [Span("› ", self.window.look.key), Span(before + self.editor.after[:width])]

    def caret(self) -> Cursor:
        return Cursor(self.rect.x + 2 + self._caret, self.rect.y + 1)

    async def press(self, key: str) -> None:
        self.editor.press(key)
        self.edited()

    async def type(self, text: str) -> None:
        self.paste(text)

    def paste(self, text: str) -> None:
        self.editor.insert(text)
        self.edited()

    def edited(self) -> None:
        """The text may have changed."""


class Prompt(Typed):
    hints = (("enter", "ok"), ("escape", "cancel"))

    def __init__(
        self, window: "Window", title: str, text: str, then: Callable[[str], Awaitable[None] | None]
    ) -> None:
        super().__init__(window, title, text)
        self._then = then

    def body(self, width: int, height: int) -> list[Line]:
        return [self.field(width)]

    async def press(self, key: str) -> None:
        if key == "enter":
            await self.finish(partial(self._then, self.editor.text))
        else:
            await super().press(key)


class Choice(NamedTuple):
    line: Line
    deed: Deed
    #: Shown at the right.
    note: str = ""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.line)


class Picker(Typed):
    """A list that narrows as the user types."""

    hints = (("↑↓", "choose"), ("enter", "ok"), ("escape", "cancel"))
    width = 72
    rows = 12

    def __init__(self, window: "Window", title: str, choices: list[Choice], at: int = 0) -> None:
        super().__init__(window, title)
        self.choices = self.shown = choices
        self.at, self._top, self._query = at, 0, ""
        self._search = FuzzySearch()

    def body(self, width: int, height: int) -> list[Line]:
        return [self.field(width), *self.listing(width, min(self.rows, height - 1))]

    def listing(self, width: int, height: int) -> list[Line]:
        look = self.window.look
        self._top = max(0, min(self._top, self.at), self.at - height + 1)
        lines = []
        for n, choice in enumerate(self.shown[self._top : self._top + height], self._top):
            note = [Span(f" {choice.note}", look.muted)] if choice.note else []
            if width_of(note) > width // 2:
                note = spread(note, [], max(width // 2, width - width_of(choice.line)))
            line = spread(choice.line, note, width)
            if n == self.at:
                line = [span._replace(style=look.chosen) for span in line]
            lines.append([span._replace(click=partial(self.choose, choice)) for span in line])
        return lines or [[Span("Nothing matches.", look.muted)]]

    async def choose(self, choice: Choice) -> None:
        await self.finish(choice.deed)

    async def press(self, key: str) -> None:
        steps = {"up": -1, "ctrl+p": -1, "shift+tab": -1, "down": 1, "ctrl+n": 1, "tab": 1}
        steps |= {"pageup": -self.rows, "pagedown": self.rows}
        if key in steps:
            self.scroll(steps[key])
        elif key == "enter" and self.shown:
            await self.choose(self.shown[self.at])
        else:
            await super().press(key)

    def scroll(self, lines: int) -> None:
        self.at = max(0, min(self.at + lines, len(self.shown) - 1))

    def edited(self) -> None:
        if self.editor.text != self._query:
            self._query = self.editor.text
            self.shown, self.at = self.matching(self._query), 0

    def matching(self, query: str) -> list[Choice]:
        def score(choice: Choice) -> float:
            each = [self._search.match(word, choice.text[:120])[0] for word in query.split()[:8]]
            return sum(each) if all(each) else -1

        return sorted((c for c in self.choices if score(c) >= 0), key=score, reverse=True)
