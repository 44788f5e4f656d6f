"""Actions on agents."""

from functools import partial
from typing import TYPE_CHECKING

from flockdeck.agents.entries import how_to_get
from flockdeck.protocol.panes import PaneNew
from flockdeck.ui.actions.table import action
from flockdeck.ui.broadcast import Broadcast
from flockdeck.ui.dialogs import Choice, Picker
from flockdeck.ui.lines import Span
from flockdeck.ui.look import NEEDS_YOU

if TYPE_CHECKING:
    from flockdeck.ui.window import Window


@action("new-agent", "Agents", "New agent")
def new_agent(window: "Window") -> None:
    programs, look = window.deck.programs, window.look
    default, choices = programs.default_agent(), []
    for name, agent in sorted(programs.catalog.items(), key=lambda entry: entry[0] != default):
        start = partial(window.open_pane, PaneNew(agent=name))
        if programs.is_installed(agent):
            choices.append(Choice([Span(agent.name)], start, name))
        else:
            choices.append(Choice([Span(agent.name, look.muted)], start, how_to_get(agent)))
    window.dialog = Picker(window, "Start an agent", choices)


@action("next-question", "Agents", "Next that needs you")
def next_question(window: "Window") -> None:
    panes = window.workspace.panes.values()
    queue = sorted((pane for pane in panes if pane.status in NEEDS_YOU), key=lambda p: p.since)
    if not queue:
        window.notify("Nothing needs you.")
    else:
        here = window.view.pane
        window.go_to(queue[(queue.index(here) + 1) % len(queue)] if here in queue else queue[0])


@action("team", "Agents", "Team panel")
def team(window: "Window") -> None:
    view = window.view
    view.state.panel = not view.state.panel
    view.sync()
    view.claim(*view.placed)


@action("broadcast", "Agents", "Prompt several panes")
def broadcast(window: "Window") -> None:
    window.dialog = Broadcast(window)
