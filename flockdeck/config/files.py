"""Reading the TOML that people edit, with errors that name the file and the line or key."""

import re
import tomllib
import unicodedata
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from flockdeck.client.errors import Failure
from flockdeck.protocol.operation import explain

MAX_FILE = 1 << 20

S = TypeVar("S", bound="Section")


class Section(BaseModel):
    # Unknown keys are kept and named, not refused: the file may serve a newer flockdeck too.
    model_config = ConfigDict(extra="allow", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _however_spelt(cls, data: object) -> object:
        """`Team-Panel` is `team_panel`."""
        if not isinstance(data, dict):
            return data
        tidy: dict[str, Any] = {}
        for key, value in data.items():
            known = plain(key).replace("-", "_").replace(" ", "_")
            tidy = overlay(tidy, {known if known in cls.model_fields else key: value})
        return tidy

    def unknown_keys(self) -> list[str]:
        found = list(self.model_extra or ())
        for name in type(self).model_fields:
            value = getattr(self, name)
            inner = value if isinstance(value, dict) else {"": value}
            for key, section in inner.items():
                if isinstance(section, Section):
                    place = f"{name}.{key}".rstrip(".")
                    found += [f"{place}.{unknown}" for unknown in section.unknown_keys()]
        return found


def plain(name: str) -> str:
    """A name without what people vary by accident: case, spaces round it, the form of accents."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def note_unknown(section: Section, path: Path, notes: list[str]) -> None:
    for key in section.unknown_keys():
        near = get_close_matches(key.rpartition(".")[2], type(section).model_fields, 1)
        hint = f"; did you mean `{near[0]}`?" if near else ""
        notes.append(f"{path}: `{key}` is not known, and is ignored{hint}")


def bad_file(path: Path, fault: str) -> Failure:
    return Failure("bad_config", f"{path}: {fault}", {"file": str(path)})


def read_toml(path: Path) -> dict[str, Any]:
    """A file that is not there is empty."""
    try:
        if path.stat().st_size > MAX_FILE:
            raise bad_file(path, f"it is over the limit of {MAX_FILE} bytes")
        return tomllib.loads(text := path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise bad_file(path, f"it is not UTF-8 at line {line}; save it in that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise bad_file(path, f"{error}{_likely_cause(text, str(error))}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise bad_file(path, getattr(error, "strerror", None) or str(error)) from None


def _likely_cause(text: str, message: str) -> str:
    place = re.search(r"line (\d+), column (\d+)", message)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    char = line[int(place[2]) - 1 :][:1] if place else ""
    if not char.isascii() and not char.isalpha():
        return f"; that is a {unicodedata.name(char, 'control').lower()}, so type a plain one"
    return "; put text in quotes" if char.isalpha() or char == "/" else ""


def validate(model: type[S], data: dict[str, Any], path: Path) -> S:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise bad_file(path, explain(error)) from None


def shipped(kind: str) -> Path:
    """Our own themes or keymaps: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / kind if (package / kind).is_dir() else package.parent / kind


def named_files(kind: str, folder: Path) -> dict[str, Path]:
    """Themes or keymaps by name. The user's own hide ours."""
    places = (shipped(kind), folder / kind)
    paths = (path for place in places for path in sorted(place.glob("*.[tT][oO][mM][lL]")))
    return {plain(path.stem): path for path in paths}


def read_named(
    kind: str, name: str, folder: Path, base: str | None = None
) -> list[tuple[Path, dict[str, Any]]]:
    """A theme or keymap, after all that it `extends`: by default `base`, unless that is `none`."""
    files, chain = named_files(kind, folder), list[tuple[Path, dict[str, Any]]]()
    wanted: object = name
    while wanted is not None:
        path = files.get(plain(str(wanted)).removesuffix(".toml"))
        if path and chain and path == chain[0][0] and (shipped(kind) / plain(path.name)).exists():
            path = shipped(kind) / plain(path.name)  # a user's file extends ours of the same name
        if path is None or not path.exists():
            fault = f"there is no {kind[:-1]} {wanted!r}; choose from {', '.join(sorted(files))}"
            raise bad_file(chain[0][0], fault) if chain else Failure("bad_config", fault)
        if path in dict(chain):
            raise bad_file(chain[0][0], "`extends` goes round in a circle")
        data = read_toml(path)
        unsaid = None if path.parent == shipped(kind) else base
        wanted = next((data.pop(key) for key in list(data) if plain(key) == "extends"), unsaid)
        wanted = None if plain(str(wanted)) == "none" else wanted
        chain.insert(0, (path, data))
    return chain


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = overlay(merged[key], value) if both_tables else value
    return merged
