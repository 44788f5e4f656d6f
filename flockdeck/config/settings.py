"""config.toml, with settings.toml laid over it.

The user writes the first. We write the second, and so never rewrite a file with their comments.
"""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BeforeValidator, Field

from flockdeck.client.durations import duration
from flockdeck.client.errors import Failure
from flockdeck.client.paths import open_private
from flockdeck.config.agent import Agent, Id
from flockdeck.config.files import Section, note_unknown, overlay, read_toml, validate
from flockdeck.protocol.operation import Argument


def _seconds(value: object) -> float:
    try:
        return duration(str(value))
    except Failure as failure:
        raise ValueError(failure.message) from None


#: A list of words, or a line that splits into them as in a shell.
Command = Annotated[
    list[Argument], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)
]


class Defaults(Section):
    agent: Id | None = None
    max_turns: int | None = Field(default=None, ge=1)
    max_time: Annotated[float, BeforeValidator(_seconds), Field(gt=0, lt=1e9)] | None = None


class Notifications(Section):
    on: list[Literal["question", "finished"]] = ["question", "finished"]
    bell: bool = True
    terminal: Literal["auto", "osc9", "osc99", "osc777", "none"] = "auto"
    command: Command = []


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
    defaults: Defaults = Defaults()
    notify: Notifications = Notifications()
    agents: dict[Id, Agent] = {}


def load_settings(folder: Path, notes: list[str], over: dict[str, Any] | None = None) -> Settings:
    """`over` stands in for settings.toml, to try a change before it is written."""
    written, chosen = folder / "config.toml", folder / "settings.toml"
    under, over = read_toml(written), read_toml(chosen) if over is None else over
    theirs, ours = validate(Settings, under, written), validate(Settings, over, chosen)
    note_unknown(theirs, written, notes)
    note_unknown(ours, chosen, notes)
    values, overriding = (s.model_dump(mode="json", exclude_unset=True) for s in (theirs, ours))
    before = dict(flatten(values))
    for key, value in flatten(overriding):
        if before.get(key, value) != value:
            undo = f"`flockdeck config unset {key}` undoes it"
            notes.append(f"{written}: `{key}` is overridden, so not {before[key]!r}; {undo}")
    return validate(Settings, overlay(values, overriding), chosen)


def flatten(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def write_settings(folder: Path, chosen: dict[str, Any]) -> None:
    path = (folder / "settings.toml").resolve()
    new = path.with_name(f".settings.{os.getpid()}")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with open(new, "wb", opener=open_private) as file:
            tomli_w.dump(chosen, file)
            file.flush()
            os.fsync(file.fileno())
        new.replace(path)
    except OSError as error:
        raise Failure("storage", f"cannot write {path}: {error.strerror}") from None


def with_setting(chosen: dict[str, Any], key: str, value: object) -> dict[str, Any]:
    """A copy with a dotted key set, or removed if `value` is None."""
    head, _, rest = key.partition(".")
    if rest:
        inner = chosen.get(head)
        value = with_setting(inner if isinstance(inner, dict) else {}, rest, value) or None
    others = {name: old for name, old in chosen.items() if name != head}
    return others if value is None else others | {head: value}
