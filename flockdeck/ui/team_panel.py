"""The Team panel: the project's agents, each under the one that started it."""

import time
from collections.abc import Iterator
from functools import partial

from flockdeck.ui.lines import Line, Lines, Span, spread
from flockdeck.ui.look import NEEDS_YOU, age
from flockdeck.workspace.layout import Rect
from flockdeck.workspace.pane import Pane


class TeamPanel(Lines):
    #: How many lines the wheel has scrolled it.
    top = 0

    def draw(self) -> tuple[Rect, list[Line]] | None:
        view, look = self.window.view, self.window.look
        if not view.state.panel:
            return None
        width, height = view.panel_width - 1, view.area.height
        panes = view.workspace.panes_of(view.project) if view.project else []
        agents = [pane for pane in panes if pane.is_agent]
        rule = Span("─", look.line)
        close = Span(" × ", look.muted, partial(self.window.act, "team"))
        title = spread([rule, Span(" Team ", look.strong)], [close], width, rule)
        body = list(self._tree(agents, None, "", width))
        body = body or [[Span(" No agents yet.", look.muted)]]
        self.top = max(0, min(self.top, len(body) - height + 1))
        body = body[self.top :] + [[]] * height
        edge = Span("│", look.line)
        lines = [[Span("┬", look.line), *title], *([edge, *line] for line in body[: height - 1])]
        return Rect(view.area.width, 1, view.panel_width, height), lines

    def _tree(self, agents: list[Pane], top: Pane | None, stem: str, width: int) -> Iterator[Line]:
        ancestors = self.window.workspace.ancestors
        members = [p for p in agents if next((a for a in ancestors(p) if a in agents), None) is top]
        for pane in members:
            twig, under = ("└ ", "  ") if pane is members[-1] else ("├ ", "│ ")
            twig, under = (stem + twig, stem + under) if top else ("", "")
            has_helpers = any(other.record.parent == pane.id for other in agents)
            yield from self._member(pane, twig, under + ("│ " if has_helpers else "  "), width)
            yield from self._tree(agents, pane, under, width)

    def _member(self, pane: Pane, twig: str, under: str, width: int) -> Iterator[Line]:
        view, look = self.window.view, self.window.look
        shape, style = look.mark(pane)
        name = Span(pane.record.name, look.key if pane is view.pane else look.plain)
        since = Span(f" {pane.status} {age(time.time() - pane.since):>3} ", look.muted)
        lines = [
            spread([Span(f" {twig}", look.line), Span(f"{shape} ", style), name], [since], width)
        ]
        if pane.status in NEEDS_YOU and pane.verdict.reason:
            reason = Span(pane.verdict.reason, style)
            lines.append(spread([Span(f" {under}", look.line), reason], [Span(" ")], width))
        for line in lines:
            yield [
                span._replace(click=partial(self.window.go_to, pane), subject=pane) for span in line
            ]
