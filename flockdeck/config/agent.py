"""What a catalog file, or `[agents.ID]` in the config, says about an agent."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from flockdeck.config.files import Section
from flockdeck.protocol.operation import Argument


def _compile(pattern: object) -> re.Pattern[str]:
    try:
        return re.compile(str(pattern), re.MULTILINE)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None


Pattern = Annotated[re.Pattern[str], BeforeValidator(_compile)]


class Rule(Section):
    """Evidence of a status. The first rule that matches decides."""

    id: str
    status: Literal["working", "waiting", "blocked", "idle"]
    pattern: Pattern
    where: Literal["screen", "title"] = "screen"
    #: Look only at this many rows, up to the last one with text.
    last: int = Field(default=500, ge=1)
    reason: str = ""


class Agent(Section):
    name: str = ""
    #: A word with an empty placeholder is left out, and so is a list of words that holds one.
    command: list[Argument | list[Argument]] = []
    env: dict[Argument, Argument] = {}
    #: What `-model` takes. An entry may hold `*`.
    models: list[str] = []
    install: str = ""
    #: Program names by which it is known when started by hand.
    processes: list[str] = []
    rules: list[Rule] = []
    #: Matches the screen, dim text left out, while the input box holds something.
    draft: Pattern | None = None
