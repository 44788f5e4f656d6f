"""A conversation as an agent stores it. Each adapter says what its entries mean."""

import contextlib
import json
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from flockdeck.client.text import as_lines, one_line
from flockdeck.protocol.agents import Message, Usage

MAX_ENTRY = 8 << 20


class Tokens(NamedTuple):
    """Of one request. The cached are among the input."""

    input: int
    cached: int
    output: int


class Stored(NamedTuple):
    messages: tuple[Message, ...] = ()
    usage: Usage = Usage()
    #: The messages, styled as a pane's history is.
    lines: list[str] | None = None

    @property
    def last_answer(self) -> str:
        return next((m.text for m in reversed(self.messages) if m.role == "agent"), "")


class Transcript:
    """A file that grows a line at a time. Each reading takes only what is new."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines = cache(_lines)
        self.forget()

    def forget(self) -> None:
        #: Both by the agent's own ids, as it may write an entry again.
        self.messages: dict[object, Message] = {}
        self.tokens: dict[object, Tokens] = {}
        self.usage = Usage()
        self._offset = 0

    def take(self, entry: Any) -> None:
        raise NotImplementedError

    def take_line(self, line: bytes) -> None:
        self.take(json.loads(line))

    def catch_up(self) -> None:
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            if file.seek(0, 2) < self._offset:
                self.forget()
            file.seek(self._offset)
            too_long = False
            while line := file.readline(MAX_ENTRY):
                if line.endswith(b"\n"):
                    self._offset = file.tell()
                    # The format is the vendor's to change: pass over what we do not understand.
                    with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):
                        self.take_line(b"" if too_long else line)
                too_long = not line.endswith(b"\n")

    def read(self) -> Stored:
        """It waits for the disk, so call it in a thread."""
        self.catch_up()
        usage = self.usage.model_copy()
        if spent := [tokens for tokens in self.tokens.values() if any(tokens)]:
            totals = map(sum, zip(*spent, strict=True))
            usage.input_tokens, usage.cached_tokens, usage.output_tokens = totals
            usage.context_tokens = spent[-1].input + spent[-1].output
        messages = tuple(self.messages.values())
        lines = [line for m in messages for line in self._lines(m.role, m.text)]
        return Stored(messages, usage, lines)

    def say(self, key: object, role: Literal["user", "agent"], text: str) -> None:
        if text.strip():
            self.messages[key] = Message(role=role, text=text)

    def use(self, key: object, tool: str, arguments: object) -> None:
        self.messages[key] = Message(role="tool", text=describe_call(tool, arguments))


def _lines(role: str, text: str) -> list[str]:
    style = {"user": "\x1b[1m", "tool": "\x1b[2m"}.get(role)
    lines = as_lines(text).expandtabs(4).strip("\n").split("\n")
    return [*(f"{style}{line}\x1b[m" if style else line for line in lines), ""]


def describe_call(tool: str, arguments: object) -> str:
    """As in `Bash: make test`."""
    names = ("command", "cmd", "file_path", "filePath", "path", "pattern", "url", "description")
    given = arguments if isinstance(arguments, dict) else {"command": arguments}
    subject = next((given[name] for name in names if given.get(name)), "")
    return one_line(f"{tool}: {subject}"[:2000] if subject else tool)
