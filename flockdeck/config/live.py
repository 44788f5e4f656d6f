"""Config that follows its files. While a file is bad, its last good version stays in force."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from flockdeck.client.errors import Failure
from flockdeck.config.settings import Settings, load_settings

T = TypeVar("T")

#: Makes a value from the settings and the config folder, and may add notes for the user.
Loader = Callable[[Settings, Path, list[str]], T]


class Live(Generic[T]):
    def __init__(self, load: Loader[T], value: T) -> None:
        self._load = load
        self.value = value
        self.error: Failure | None = None
        self.notes: list[str] = []

    def reload(self, settings: Settings, folder: Path) -> None:
        self.error, self.notes = None, []
        try:
            self.value = self._load(settings, folder, self.notes)
        except Failure as failure:
            self.error = failure


class Config:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._settings = Live(lambda _, folder, notes: load_settings(folder, notes), Settings())
        self._parts: list[Live[Any]] = [self._settings]
        self.reload()

    @property
    def settings(self) -> Settings:
        return self._settings.value

    @property
    def errors(self) -> list[Failure]:
        return [part.error for part in self._parts if part.error]

    @property
    def problems(self) -> list[str]:
        notes = [note for part in self._parts for note in part.notes]
        return [error.message for error in self.errors] + notes

    def follow(self, load: Loader[T]) -> Live[T]:
        """Keep something that depends on the config up to date. It starts as we ship it."""
        part = Live(load, load(Settings(), Path("/dev/null"), []))
        part.reload(self.settings, self.folder)
        self._parts.append(part)
        return part

    def reload(self) -> None:
        for part in self._parts:
            part.reload(self.settings, self.folder)
