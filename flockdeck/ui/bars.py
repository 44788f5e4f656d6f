"""The tab row at the top of a window, and the hint row at the bottom."""

from functools import partial

from flockdeck.ui.lines import Line, Lines, Span, clip, on, spread, width_of
from flockdeck.ui.look import NEEDS_YOU, key_caption
from flockdeck.workspace.layout import Rect
from flockdeck.workspace.records import Project, Tab

MAX_NAME = 24


class TabRow(Lines):
    def draw(self) -> tuple[Rect, list[Line]]:
        window, look = self.window, self.window.look
        project, width = window.view.project, window.view.size[0]
        name = Span(f" {project.name if project else 'flockdeck'}", look.strong)
        left = [*clip([name], min(MAX_NAME, width // 4)), Span("  ")]
        right = self._counts()
        if project:
            left += self._tabs(project, width - width_of(left + right) - 3)
            left.append(Span(" + ", look.muted, partial(window.act, "new-tab")))
        return Rect(0, 0, width, 1), [on(look.surface, spread(left, right, width))]

    def _tabs(self, project: Project, room: int) -> Line:
        """As many as fit, the current one always among them."""
        view, muted = self.window.view, self.window.look.muted
        tabs = [self._tab(project, tab, number) for number, tab in enumerate(project.tabs, 1)]
        current = project.tabs.index(view.tab) if view.tab else 0
        first, end, widths = 0, len(tabs), list(map(width_of, tabs))
        if sum(widths) > room:
            while sum(widths[first:end]) > room - 2 and end - first > 1:
                if current - first > end - 1 - current:
                    first += 1
                else:
                    end -= 1
        line = [span for tab in tabs[first:end] for span in tab]
        if first:
            line.insert(0, Span("‹", muted, partial(view.show, project, project.tabs[first - 1])))
        if end < len(tabs):
            line.append(Span("›", muted, partial(view.show, project, project.tabs[end])))
        return line

    def _tab(self, project: Project, tab: Tab, number: int) -> Line:
        view, look, workspace = self.window.view, self.window.look, self.window.workspace
        here = tab is view.tab
        style = look.chosen if here else look.plain
        line = [Span(f" {number} ", style if here else look.muted)]
        line += clip([Span(workspace.tab_name(tab), style)], MAX_NAME)
        if mark := look.summary([workspace.panes[pane] for pane in tab.panes]):
            line.append(Span(f" {mark[0]}", style if here else mark[1]))
        line.append(Span(" ", style))
        return [span._replace(click=partial(view.show, project, tab)) for span in line]

    def _counts(self) -> Line:
        window, look = self.window, self.window.look
        panes = window.workspace.panes.values()
        waiting = sum(pane.status in NEEDS_YOU for pane in panes)
        working = sum(pane.status == "working" for pane in panes if pane.record.agent)
        needs = " needs you" if waiting == 1 else " need you"
        words = ("", "") if window.view.narrow else (needs, " working")
        line: Line = []
        if waiting:
            text = f" ▲ {waiting}{words[0]} "
            line.append(Span(text, look.alarm, partial(window.act, "next-question")))
        if working:
            line.append(Span(f" ◐ {working}{words[1]} ", look.working, partial(window.act, "team")))
        return line


class HintRow(Lines):
    def draw(self) -> tuple[Rect, list[Line]]:
        window, look = self.window, self.window.look
        width, pane = window.view.size[0], window.view.pane
        if window.dialog:
            hints = [self._hint(key, what) for key, what in window.dialog.hints]
        elif window.router.prefixed:
            hints = [[Span(f" {key_caption(window.keymap.prefix or '')} ", look.chosen)]]
            hints += self._actions(
                ("split-right", "split"),
                ("split-down", "split down"),
                ("new-tab", "tab"),
                ("zoom", "zoom"),
                ("close", "close"),
                ("help", "all keys"),
                prefix=False,
            )
        elif pane and not pane.running:
            hints = [self._hint("enter", "restart", "restart"), *self._actions(("close", "close"))]
        else:
            hints = self._actions(
                ("new-agent", "agent"),
                ("next-question", "next question") if pane else ("new-tab", "shell"),
                ("team", "team"),
                ("detach", "detach"),
                ("help", "help"),
            )
            if window.keymap.prefix:
                hints.insert(0, self._hint(window.keymap.prefix, "menu", "menu"))
        line: Line = []
        for hint in hints:
            if width_of(line + hint) <= width + 2:
                line += hint
        place = Rect(0, window.view.size[1] - 1, width, 1)
        return place, [on(look.surface, spread(line, [], width + 2))]

    def _actions(self, *hints: tuple[str, str], prefix: bool = True) -> list[Line]:
        keys = ((self.window.keymap.caption(name, prefix), what, name) for name, what in hints)
        return [self._hint(key, what, name) for key, what, name in keys if key]

    def _hint(self, key: str, what: str, action: str | None = None) -> Line:
        look = self.window.look
        click = partial(self.window.act, action) if action else None
        key_span = Span(f" {key_caption(key)}", look.accent, click)
        return [key_span, Span(f" {what}", look.muted, click), Span("  ")]
