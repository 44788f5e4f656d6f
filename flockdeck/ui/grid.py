"""The panes' headers and borders, with holes for the painter to fill."""

from functools import partial

from flockdeck.ui.lines import Line, Lines, Span, clip, spread
from flockdeck.ui.look import NEEDS_YOU
from flockdeck.ui.painter import HOLE
from flockdeck.workspace.layout import Rect
from flockdeck.workspace.pane import Pane


class Grid(Lines):
    def draw(self) -> tuple[Rect, list[Line]]:
        view, look = self.window.view, self.window.look
        area = view.area
        if not view.placed:
            note = Span("No panes are open.".center(area.width), look.muted)
            return area, [[note] if y == area.height // 2 else [] for y in range(area.height)]
        lines: list[Line] = [[] for _ in range(area.height)]
        starts = {(rect.x, rect.y) for rect in view.placed.values()}
        ends = {(rect.x + rect.width, rect.y) for rect in view.placed.values()}
        for pane, rect in sorted(view.placed.items(), key=lambda placed: placed[1].x):
            hole = Span(HOLE * rect.width)
            for y in range(rect.y, rect.y + rect.height):
                line = lines[y - area.y]
                if rect.x:
                    joint = ((rect.x - 1, y) in ends) + 2 * ((rect.x, y) in starts)
                    above = any(r.x == rect.x and r.y + r.height == y for r in view.placed.values())
                    line.append(Span("┬" if joint == 3 and not above else "│┤├┼"[joint], look.line))
                line += self._header(pane, rect.width) if y == rect.y else [hole]
        return area, lines

    def _header(self, pane: Pane, width: int) -> Line:
        view, look = self.window.view, self.window.look
        record, focused = pane.record, pane is view.pane
        shape, style = look.mark(pane)
        rule = Span("━", look.accent) if focused else Span("─", look.line)
        agent = None if record.name.startswith(record.agent or "") else record.agent
        doing = pane.verdict.reason if pane.running and not record.agent else None
        details = (" ".join(filter(None, (agent, record.model))), doing, pane.branch)
        left = [
            rule,
            Span(f" {shape} ", style),
            Span(record.name, look.key if focused else look.plain),
            Span("".join(f" · {detail}" for detail in details if detail) + " ", look.muted),
        ]
        notes = self._notes(pane, max(width // 2, width - len(record.name) - 8))
        line = spread(left, [*notes, rule], width, rule)
        return [span._replace(click=span.click or partial(view.focus, pane)) for span in line]

    def _notes(self, pane: Pane, room: int) -> Line:
        window, look = self.window, self.window.look
        view, notes = window.view, list[Span]()
        if pane.status in NEEDS_YOU:
            notes.append(Span(f" {pane.verdict.reason or pane.status} ", look.alarm))
        elif pane.status == "exited":
            notes.append(
                Span(f" {pane.verdict.reason} ", look.error if pane.exit_code else look.muted)
            )
            notes.append(Span(" restart ", look.chosen, partial(window.act_on, pane, "restart")))
        elif pane.record.agent:
            notes.append(Span(f" {pane.status} ", look.mark(pane)[1]))
        if pane.record.locked:
            notes.append(Span(" locked ", look.muted))
        if view.tab and len(view.placed) < len(view.tab.panes):
            place = f"{view.tab.panes.index(pane.id) + 1}/{len(view.tab.panes)}"
            text, action = (
                (f" zoom {place} ", "zoom") if view.state.zoomed else (f" {place} ", "next-pane")
            )
            notes.append(Span(text, look.accent, partial(window.act, action)))
        return clip(notes, room)
