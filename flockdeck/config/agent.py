"""What a catalog file, or the config, says about an agent or a role."""

import re
import shlex
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from flockdeck.config.files import Section, plain
from flockdeck.protocol.operation import Argument


def _compile(pattern: object) -> re.Pattern[str]:
    try:
        return re.compile(str(pattern), re.MULTILINE)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None


def _address(text: str) -> str:
    if text and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", text):
        raise ValueError("write it as http[s]://HOST[:PORT][/PATH]")
    _ = urlsplit(text).port  # which raises for a host or a port that cannot be read
    return text


_AS_WORDS = BeforeValidator(lambda given: shlex.split(given) if isinstance(given, str) else given)
#: A list of words, or a line that splits into them as in a shell.
Command = Annotated[list[Argument], _AS_WORDS]
Template = Annotated[list[Argument | list[Argument]], _AS_WORDS]
Address = Annotated[str, AfterValidator(_address)]
Wire = Literal["anthropic", "openai", "gemini"]
Pattern = Annotated[re.Pattern[str], BeforeValidator(_compile)]
Id = Annotated[str, AfterValidator(plain)]
#: How a dialog is answered: by an option's number; by arrows and Enter, in a list or along a row
#: of buttons; by a letter and Enter; or only in its pane.
Answering = Literal["digit", "arrows", "buttons", "letters", "none"]


class Rule(Section):
    #: What `pane explain` calls it.
    id: str
    #: What a match means.
    status: Literal["working", "waiting", "blocked", "idle"]
    #: A group named `reason` gives the reason.
    pattern: Pattern
    #: What is matched.
    where: Literal["screen", "title"] = "screen"
    #: Look only at this many rows, up to the last one with text.
    last: int = Field(default=500, ge=1)
    #: Whether the cursor has to show. By default, either way.
    cursor: bool | None = None
    #: Whether bracketed paste has to be on. By default, either way.
    paste: bool | None = None
    #: The reason, if the pattern gives none.
    reason: str = ""
    #: How the dialog that it finds is answered.
    answer: Answering = "digit"


class Agent(Section):
    #: Another entry, which gives all the keys that this one does not.
    extends: Id | None = None
    #: What to call it.
    name: str = ""
    #: A word with an empty placeholder is left out, and so is a list of words that holds one.
    command: Template = []
    #: More words, put after the program.
    args: Command = []
    #: Variables to set.
    env: dict[Argument, Argument] = {}
    #: What `--model` takes. An entry may hold `*`, and an empty list takes all.
    models: list[str] = []
    #: What `--thinking` takes.
    thinking: list[str] = []
    #: The command that installs it.
    install: str = ""
    #: The company that it sends its conversation to, if that is always the same.
    vendor: str = ""
    #: The version that it is tested with.
    tested: str = ""
    #: The module in the catalog that knows its hooks and its stored conversations.
    adapter: str | None = None
    #: Program names by which it is known when started by hand.
    processes: list[str] = []
    #: Evidence of its status. The first rule that matches decides.
    rules: list[Rule] = []
    #: Matches the screen, dim text left out, while the input box holds something.
    draft: Pattern | None = None
    #: The keys that stop a turn.
    interrupt: list[str] = ["escape"]
    #: Whether it is given the team's operations as MCP tools, if its adapter can do that.
    mcp: bool = True
    #: It runs no commands unasked, so it may be typed the text of its mail.
    takes_mail_as_text: bool = False
    #: For `flockdeck chat`: the API that it talks to.
    wire: Wire | None = None
    #: That API's address, if not the vendor's.
    base_url: Address = ""
    #: The variables that may hold its key.
    key_env: list[Argument] = []
    #: The model, unless another is asked for.
    default_model: Argument = ""
    #: For `flockdeck chat`: the command of an agent that speaks ACP.
    acp: Template = []
    #: The catalog fills it in.
    id: str = Field(default="", exclude=True)


class Role(Section):
    #: One line, for lists of roles.
    description: str = ""
    #: What an agent in this role is told.
    briefing: str = Field(default="", max_length=4000)
    #: The agent, unless another is asked for.
    agent: Id | None = None
    #: The model, likewise.
    model: Argument | None = None
    #: The thinking level, likewise.
    thinking: Id | None = None
    #: The roles that it may start.
    spawns: list[Id] = []
    #: Whether it may start a helper with no role.
    plain: bool = False
    #: It may answer its helpers' permission dialogs.
    approve: bool = False
    #: It may pass work that is in review, or send it back.
    judges: bool = False
    #: It starts in a worktree of its own, unless that is declined.
    worktree: bool = False
