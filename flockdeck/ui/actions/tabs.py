"""Actions on tabs."""

from functools import partial
from typing import TYPE_CHECKING

from flockdeck.protocol.panes import PaneNew
from flockdeck.ui.actions.table import action

if TYPE_CHECKING:
    from flockdeck.ui.window import Window


@action("new-tab", "Tabs", "New shell tab")
async def new_tab(window: "Window") -> None:
    await window.open_pane(PaneNew())


def step(window: "Window", by: int) -> None:
    view = window.view
    if view.project and view.tab:
        tabs = view.project.tabs
        view.show(view.project, tabs[(tabs.index(view.tab) + by) % len(tabs)])


action("next-tab", "Tabs", "Next tab")(partial(step, by=1))
action("previous-tab", "Tabs", "Previous tab")(partial(step, by=-1))


def select(window: "Window", number: int) -> None:
    project = window.view.project
    if project and number <= len(project.tabs):
        window.view.show(project, project.tabs[number - 1])


for number in range(1, 10):
    action(f"tab-{number}", "Tabs", f"Go to tab {number}", "Go to a tab")(
        partial(select, number=number)
    )
