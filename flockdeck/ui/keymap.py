"""Keys, bound to the names of actions. Help, hints and the menu all come from here."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from flockdeck.config.files import bad_file, read_named, validate
from flockdeck.config.keymap import KeymapFile
from flockdeck.config.settings import Settings
from flockdeck.terminal.keys import Key
from flockdeck.ui.actions import ACTIONS
from flockdeck.ui.look import key_caption


@dataclass
class Keymap:
    prefix: str | None = None
    after_prefix: dict[str, str] = field(default_factory=dict)
    direct: dict[str, str] = field(default_factory=dict)

    def captions(self, action: str, prefix: bool = True) -> list[str]:
        """Every way to reach an action, as a person reads it."""
        lead = f"{key_caption(self.prefix)} " if prefix and self.prefix else ""
        after = self.after_prefix.items() if self.prefix else ()
        return [key_caption(key) for key, bound in self.direct.items() if bound == action] + [
            lead + key_caption(key) for key, bound in after if bound == action
        ]

    def caption(self, action: str, prefix: bool = True) -> str:
        return next(iter(self.captions(action, prefix)), "")


def load_keymap(settings: Settings, folder: Path, notes: list[str]) -> Keymap:
    keymap = Keymap()
    for path, data in read_named("keymaps", settings.keymap, folder):
        file = validate(KeymapFile, data, path)
        notes += [f"{path}: `{key}` is not a part of a keymap" for key in file.unknown_keys()]
        if file.prefix is not None:
            none = file.prefix.strip().lower() in ("none", "")
            keymap.prefix = None if none else _label(file.prefix, path, "prefix")
        for table in ("after_prefix", "direct"):
            getattr(keymap, table).update(_bindings(getattr(file, table), path, table))
        if keymap.direct.get(keymap.prefix or "", "none") != "none":
            raise bad_file(path, f"direct: {keymap.prefix} clashes with the prefix")
    for bindings in (keymap.after_prefix, keymap.direct):
        for key in [key for key, action in bindings.items() if action == "none"]:
            del bindings[key]
    return keymap


def _bindings(table: dict[str, str], path: Path, place: str) -> dict[str, str]:
    bindings, spelt = {}, dict[str, str]()
    for key, action in table.items():
        label, action = _label(key, path, place), action.strip().lower()
        if label in spelt:
            raise bad_file(path, f"{place}: {key!r} clashes with {spelt[label]!r}, the same key")
        if action != "none" and action not in ACTIONS:
            nearest = get_close_matches(action, ACTIONS, 1, 0)[0]
            raise bad_file(path, f"{place}.{key}: there is no action {action!r}; try {nearest!r}")
        bindings[label], spelt[label] = action, key
    return bindings


def _label(key: str, path: Path, place: str) -> str:
    try:
        return Key.parse(key.replace(" ", "") or "space").label
    except ValueError as error:
        raise bad_file(path, f"{place}: {error}") from None
