"""The project's checkouts, and the queue of those that are landing."""

import textwrap
import time
from functools import partial
from typing import TYPE_CHECKING

from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.protocol import worktrees as ops
from flockdeck.protocol.changes import ChangesShow
from flockdeck.protocol.panes import PaneNew
from flockdeck.protocol.worktrees import Worktree
from flockdeck.ui import shipping
from flockdeck.ui.changes import show_changes
from flockdeck.ui.dialogs import Choice, Confirm, Dialog, Hints, Picker, Prompt
from flockdeck.ui.lines import Line, Span, box, clip, spread
from flockdeck.ui.look import age
from flockdeck.ui.team_dialogs import Sheet
from flockdeck.workspace.layout import Rect

if TYPE_CHECKING:
    from flockdeck.ui.window import Window

MAX_LANDINGS = 5


class WorktreesScreen(Dialog):
    hints: Hints = (
        *(("escape", "close"), ("enter", "changes"), ("o", "open"), ("n", "new")),
        *shipping.HINTS[:2],
        *(("x", "remove"), ("X", "clean up"), ("u", "restore")),
    )

    def __init__(self, window: "Window") -> None:
        super().__init__(window, "Worktrees")
        self._work, self._path = window.deck.work, window.view.pane.root if window.view.pane else ""
        window.meanwhile(self._look)

    async def _look(self) -> None:
        try:
            await self.window.call(ops.WorktreeList())
        except Failure:
            if self.window.dialog is self:
                self.cancel()
            raise

    def _rows(self) -> tuple[list[Worktree], int]:
        """And which is selected."""
        rows = self._work.survey.listed(self.project or "/")
        return rows, next((n for n, row in enumerate(rows) if row.path == self._path), 0)

    def draw(self) -> tuple[Rect, list[Line]]:
        (width, height), look, (rows, at) = self.window.view.size, self.window.look, self._rows()
        inner, height = max(width - 4, 1), max(height - 4, 2)
        queue = self._queue(inner)[: height // 2]
        count = max(1, (height - len(queue)) // 2)
        first = max(0, min(at - count // 2, len(rows) - count))
        body = [
            line
            for row in rows[first : first + count]
            for line in self._row(row, row is rows[at], inner)
        ]
        body = (body or [[Span("Reading…", look.muted)]]) + [[]] * height
        lines = box(self.title, [*body[: height - len(queue)], *queue], width, look)
        self.rect = Rect(0, 1, width, len(lines))
        return self.rect, lines

    def _row(self, row: Worktree, is_chosen: bool, width: int) -> list[Line]:
        look, panes = self.window.look, [self.window.workspace.panes[name] for name in row.panes]
        left = [Span(f" {one_line(row.label)} ", look.chosen if is_chosen else look.strong)]
        for pane in panes[:4]:
            shape, style = look.mark(pane)
            left += [Span(f" {shape} ", style), Span(pane.record.name)]
        remarks = [remark for remark in row.remarks if not remark.startswith("collides")]
        about = [row.path.rpartition("/")[2], row.port and f"port {row.port}", *remarks]
        under = [Span(f"   {one_line(' · '.join(map(str, filter(None, about))))}", look.muted)]
        lines = [spread(left, shipping.badges(self.window, row.path), width), clip(under, width)]
        return [[span._replace(click=partial(self._point, row)) for span in line] for line in lines]

    def _queue(self, width: int) -> list[Line]:
        look, lines = self.window.look, []
        styles = {
            "landed": look.good,
            "conflict": look.error,
            "failed": look.error,
            "dropped": look.muted,
        }
        styles |= dict.fromkeys(("asking", "waiting"), look.attention)
        for landing in self._work.landings.of_project(self.project or "/")[-MAX_LANDINGS:]:
            line = [Span(f" {landing.state:<9}", styles.get(landing.state, look.working))]
            line += [
                Span(one_line(landing.branch)),
                Span(f"  {one_line(landing.reason)}", look.muted),
            ]
            lines.append(
                spread(line, [Span(f" {age(time.time() - landing.time)} ", look.muted)], width)
            )
        return [[Span(" Landing", look.strong)], *lines] if lines else []

    def _point(self, row: Worktree) -> None:
        rows, at = self._rows()
        if rows and rows[at].path == row.path:
            show_changes(self.window, ChangesShow(branch=row.path))
        self._path = row.path

    def scroll(self, lines: int) -> None:
        rows, at = self._rows()
        if rows:
            self._path = rows[max(0, min(at + lines, len(rows) - 1))].path

    async def press(self, key: str) -> None:
        window, (rows, at) = self.window, self._rows()
        if key in ("up", "k", "down", "j"):
            self.scroll(1 if key in ("down", "j") else -1)
        elif key == "q":
            self.cancel()
        elif key == "n":
            window.open(
                Prompt(
                    window,
                    "A branch, new or old",
                    "",
                    lambda name: self._open(PaneNew(worktree=name.strip())),
                )
            )
        elif key in ("X", "u"):
            window.meanwhile(self._clean_up if key == "X" else self._restore)
        elif not rows:
            return
        elif key == "enter":
            self._point(rows[at])
        elif key == "o" and rows[at].panes:
            self.cancel()
            window.go_to(window.workspace.panes[rows[at].panes[0]])
        elif key == "o":
            self._open(
                PaneNew(worktree=rows[at].branch) if rows[at].branch else PaneNew(cwd=rows[at].path)
            )
        elif key == "x":
            text = "It goes only if nothing would be lost, and `u` brings it back."
            remove = partial(window.meanwhile, partial(self._remove, rows[at], False))
            window.open(Confirm(window, f"Remove {rows[at].name}?", text, remove))
        else:
            shipping.press(window, key, rows[at].path, rows[at].name, lambda: None)

    def _open(self, request: PaneNew) -> None:
        async def open_shell() -> None:
            pane = self.window.workspace.panes.get((await self.window.call(request)).pane)
            if pane and self.window.dialog is self:
                self.cancel()
                self.window.go_to(pane)

        self.window.meanwhile(open_shell)

    async def _remove(self, row: Worktree, force: bool) -> None:
        window = self.window
        try:
            await window.call(ops.WorktreeRemove(branch=row.path, force=force))
            window.notify(f"Removed {row.name}.")
        except Failure as failure:
            if "losses" not in failure.details or window.dialog is not self:
                raise
            text = f"It has {'; '.join(failure.details['losses'])}."
            text += " That is saved first, and `u` brings it back."
            remove = partial(window.meanwhile, partial(self._remove, row, True))
            window.open(Confirm(window, f"Remove {row.name} all the same?", text, remove))

    async def _clean_up(self) -> None:
        window, look = self.window, self.window.look
        if not (verdicts := await window.call(ops.Cleanup())):
            raise Failure("not_found", "There are no worktrees.")

        async def apply() -> None:
            done = await window.call(ops.Cleanup(apply=True, only=going))
            window.notify(f"Removed {sum(one.removed for one in done)} of {len(going)}.")

        going = [one.path for one in verdicts if one.action == "remove"]
        text = [
            Span(
                textwrap.shorten(f"{one.action} {one.branch}: {one.reason}", 400),
                look.plain if one.path in going else look.muted,
            )
            for one in verdicts
        ]
        choices = [Choice([Span(f"Remove {len(going)}")], partial(window.meanwhile, apply))] * bool(
            going
        )
        if window.dialog is self:
            window.open(Sheet(window, "Clean up", text, choices))

    async def _restore(self) -> None:
        window = self.window
        if not (saved := await window.call(ops.WorktreeSaved())):
            raise Failure("not_found", "No removed worktree is saved.")

        async def restore(name: str) -> None:
            window.notify(f"Restored {(await window.call(ops.WorktreeRestore(branch=name))).path}.")

        choices = [
            Choice(
                [Span(one_line(one.branch))],
                partial(window.meanwhile, partial(restore, one.id)),
                f"{'holds work, ' * one.holds_work}{age(time.time() - one.time)} ago",
            )
            for one in saved
        ]
        if window.dialog is self:
            window.open(Picker(window, "Restore", choices))
