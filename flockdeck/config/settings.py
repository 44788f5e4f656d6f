"""config.toml, with settings.toml laid over it.

The user writes the first. We write the second, and so never rewrite a file with their comments.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BeforeValidator, Field

from flockdeck.client.durations import duration
from flockdeck.client.errors import Failure
from flockdeck.client.paths import write_private
from flockdeck.config.agent import Agent, Command, Id, Role
from flockdeck.config.files import (
    Section,
    overlay,
    plain,
    read_toml,
    respelt,
    unknown_note,
    validate,
)
from flockdeck.config.remote import Herdr, Machine, Remote, Telegram
from flockdeck.protocol.operation import Argument


def _seconds(value: object) -> float:
    try:
        return duration(str(value))
    except Failure as failure:
        raise ValueError(failure.message) from None


def _plain(value: object) -> str:
    return plain(str(value))


Effort = Literal["max", "balance", "low"]
Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0, lt=1e9)]


class Wake(Section):
    on: bool = True
    off_agents: list[Id] = []
    off_panes: list[Id] = []
    #: Agents that are typed a message's text, not a line that points to it.
    text_agents: list[Id] = []
    #: How long since the pane printed, the user typed there, and a hook told of mail.
    quiet: Seconds = 5
    after_typing: Seconds = 30
    after_notice: Seconds = 60
    #: For a pane; for a pane that reads nothing in between; and for a project.
    interval: Seconds = 60
    in_a_row: int = Field(default=3, ge=1)
    per_hour: int = Field(default=20, ge=1)
    #: Messages that answer one another with no work in between.
    max_replies: int = Field(default=6, ge=1)
    #: From a hook's notice to a reminder.
    reminder: Seconds = 300

    def is_on(self, pane: str, agent: str | None) -> bool:
        return self.on and pane not in self.off_panes and agent not in self.off_agents


class Defaults(Section):
    agent: Id | None = None
    max_turns: int | None = Field(default=None, ge=1)
    max_time: Annotated[Seconds, Field(gt=0)] | None = None


class Notifications(Section):
    events: list[Literal["question", "finished"]] = ["question", "finished"]
    bell: bool = True
    terminal: Literal["auto", "osc9", "osc99", "osc777", "none"] = "auto"
    command: Command = []
    #: For Apprise.
    urls: list[Argument] = []


class HelperApp(Section):
    command: Annotated[Command, Field(min_length=1)]
    #: Its page.
    url: Annotated[str, Field(pattern=r"^$|^https?://[!-~]+$")] = ""
    description: str = ""
    cwd: Argument = "~"
    env: dict[Argument, Argument] = {}


class Runs(Section):
    #: A Postgres URL. By default, a SQLite file in the state folder.
    database: Annotated[str, Field(pattern=r"^$|^postgres(ql)?://")] = ""


class Settings(Section):
    keymap: Id = "default"
    theme: Id = "terminal"
    #: By default, $SHELL.
    shell: Command = []
    history: int = Field(default=10_000, ge=0, le=1_000_000)
    mouse: bool = True
    #: Whether a new window shows the Team panel.
    team_panel: bool = False
    resume_after_limit: bool = False
    effort: Annotated[Effort, BeforeValidator(_plain)] = "balance"
    #: Whether agents may ask for their helpers to be recorded.
    recording: bool = False
    wake: Wake = Wake()
    defaults: Defaults = Defaults()
    notify: Notifications = Notifications()
    helpers: dict[Id, HelperApp] = {}
    runs: Runs = Runs()
    remote: Remote = Remote()
    telegram: Telegram = Telegram()
    herdr: Herdr = Herdr()
    machines: dict[Id, Machine] = {}
    ssh: Annotated[Command, Field(min_length=1)] = ["ssh"]
    agents: dict[Id, Agent] = {}
    roles: dict[Id, Role] = {}


def load_settings(folder: Path, notes: list[str], over: dict[str, Any] | None = None) -> Settings:
    """`over` stands in for settings.toml, to try a change before it is written."""
    written, chosen = folder / "config.toml", folder / "settings.toml"
    under = respelt(Settings, read_toml(written))
    over = respelt(Settings, read_toml(chosen) if over is None else over)
    try:
        # Only together: either may lack a key that the other gives.
        settings = validate(Settings, overlay(under, over), chosen)
    except Failure:
        validate(Settings, under, written)
        raise
    theirs, ours = dict(flatten(under)), dict(flatten(over))
    for key, near in settings.unknown_keys().items():
        is_ours = any(f"{name}.".startswith(f"{key}.") for name in ours)
        notes.append(unknown_note(chosen if is_ours else written, key, near))
    for key, value in ours.items():
        if theirs.get(key, value) != value:
            undo = f"`flockdeck config unset {key}` undoes it"
            notes.append(f"{written}: `{key}` is overridden, so not {theirs[key]!r}; {undo}")
    return settings


def load_wake(folder: Path) -> Wake:
    """By itself, so that a fault in another setting neither stops wakes nor turns them back on."""
    own: dict[str, Any] = {}
    for path in (folder / "config.toml", folder / "settings.toml"):
        own = overlay(own, {"wake": respelt(Settings, read_toml(path)).get("wake", {})})
        wake = validate(Settings, own, path).wake
    return wake


def flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def write_settings(folder: Path, chosen: dict[str, Any]) -> None:
    write_private(str((folder / "settings.toml").resolve()), tomli_w.dumps(chosen).encode())


def with_setting(chosen: dict[str, Any], key: str, value: object) -> dict[str, Any]:
    """A copy with a dotted key set, or removed if `value` is None."""
    head, _, rest = key.partition(".")
    if rest:
        inner = chosen.get(head)
        value = with_setting(inner if isinstance(inner, dict) else {}, rest, value) or None
    others = {name: old for name, old in chosen.items() if name != head}
    return others if value is None else others | {head: value}
