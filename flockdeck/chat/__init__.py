"""`flockdeck chat`: one view, for a model's API or an ACP agent."""
