"""The codes of errors. Programs rely on them, so none ever changes."""

from typing import Literal

Code = Literal[
    "usage",
    "bad_request",
    "too_large",
    "unknown_operation",
    "other_version",
    "bad_config",
    "no_deck",
    "deck_broken",
    "disconnected",
    "bad_token",
    "forbidden",
    "not_in_pane",
    "not_found",
    "ambiguous",
    "not_installed",
    "spawn_failed",
    "limit",
    "busy",
    "locked",
    "exited",
    "timeout",
    "stale",
    "undelivered",
    "conflict",
    "git",
    "storage",
    "internal",
]
