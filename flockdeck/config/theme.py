"""A theme: the colours of all that flockdeck draws round the panes."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from flockdeck.config.files import Section, read_named, validate
from flockdeck.config.settings import Settings

_BASIC = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
ANSI_COLORS = (*_BASIC, *(f"bright_{name}" for name in _BASIC))


def _color(text: str) -> str:
    color = text.strip().lower().replace(" ", "_")
    if color != "default" and color not in ANSI_COLORS and not re.fullmatch("#[0-9a-f]{6}", color):
        raise ValueError("write a colour as #rrggbb, default, or a name like blue or bright_red")
    return color


Color = Annotated[str, AfterValidator(_color)]


class Theme(Section):
    foreground: Color = "default"
    background: Color = "default"
    #: Behind the tab row, the hint row and dialogs.
    surface: Color = "default"
    #: Quiet text. `default` is the foreground, dimmed.
    muted: Color = "default"
    line: Color = "bright_black"
    accent: Color = "cyan"
    working: Color = "blue"
    attention: Color = "yellow"
    good: Color = "green"
    error: Color = "red"


def load_theme(settings: Settings, folder: Path, notes: list[str]) -> Theme:
    colors: dict[str, Any] = {}
    for path, data in read_named("themes", settings.theme, folder):
        for key in validate(Theme, data, path).unknown_keys():
            notes.append(f"{path}: `{key}` is not a part of a theme, and is ignored")
        colors |= data
    return Theme(**colors)
