"""Projects, tabs and panes, and the keeper of their processes."""
