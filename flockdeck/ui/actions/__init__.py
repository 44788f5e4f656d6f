"""All that a key, a click or a menu can do. Importing a module here adds its actions."""

from flockdeck.ui.actions import general, panes, tabs
from flockdeck.ui.actions.table import ACTIONS, listed

__all__ = ["ACTIONS", "general", "listed", "panes", "tabs"]
