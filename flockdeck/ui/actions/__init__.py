"""All that a key, a click or a menu can do. Importing a module here adds its actions."""

from flockdeck.ui.actions import (
    agents,
    general,
    history,
    layout,
    panes,
    projects,
    settings,
    tabs,
    team,
    work,
)
from flockdeck.ui.actions.table import ACTIONS

__all__ = [
    "ACTIONS",
    "agents",
    "general",
    "history",
    "layout",
    "panes",
    "projects",
    "settings",
    "tabs",
    "team",
    "work",
]
