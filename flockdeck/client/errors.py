"""The one error that crosses the socket and reaches the user."""

import json
import sys
from typing import Any, Literal

from flockdeck.client.text import one_line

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


class Failure(Exception):
    """`code` is for programs and never changes; `message` says what to do next."""

    def __init__(self, code: Code, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.details = code, message, details or {}

    def to_json(self) -> str:
        error = {"code": self.code, "message": self.message, "details": self.details}
        return json.dumps({"error": error})


def report(failure: Failure, as_json: bool = False) -> int:
    """Tell the user, and return the exit status."""
    if as_json:
        print(failure.to_json())
    else:
        warn(failure.message)
    return 2 if failure.code == "usage" else 1


def warn(message: str) -> None:
    print(f"flockdeck: {one_line(message)}", file=sys.stderr)
