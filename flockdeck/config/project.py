"""A repository's own `.flockdeck/config.toml`."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from flockdeck.config.agent import Command
from flockdeck.config.files import Section, read_toml, validate
from flockdeck.config.settings import Seconds
from flockdeck.protocol.operation import Argument, Name

FILE = ".flockdeck/config.toml"


def _no_shell(words: list[str]) -> list[str]:
    """`make && make test` would run only make, and pass."""
    if found := next((word for word in words if word in ("&&", "||", "|", ">", "2>&1")), None):
        raise ValueError(
            f'no shell runs it, so `{found}` is only a word; write ["sh", "-c", "..."]'
        )
    return words


Direct = Annotated[Command, AfterValidator(_no_shell)]


class ProjectConfig(Section):
    #: Run in each new worktree.
    setup: Direct = []
    #: Ignored files for each new worktree, as in `.worktreeinclude`.
    include: list[Argument] = []
    #: Commands by name. All have to pass before a branch lands.
    checks: dict[Name, Annotated[Direct, Field(min_length=1)]] = Field(default={}, max_length=100)
    #: Which files are tests, as in `.gitignore`. By default each language's conventions say.
    tests: list[Argument] = []
    #: For each check, and for a landing's set-up.
    timeout: Annotated[Seconds, Field(gt=0)] = 3600


def load_project(folder: Path) -> ProjectConfig:
    return validate(ProjectConfig, read_toml(folder / FILE), folder / FILE)
