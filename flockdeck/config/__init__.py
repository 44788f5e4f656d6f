"""The files that a person edits: settings, themes and keymaps."""
