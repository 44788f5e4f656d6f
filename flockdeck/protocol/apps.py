"""Operations on the helper apps that the user has declared."""

from typing import Literal

from flockdeck.protocol.operation import Model, Operation

AppState = Literal["running", "restarting", "stopped", "crashed"]


class AppInfo(Model):
    name: str
    description: str
    url: str | None
    state: AppState
    reason: str
    pid: int | None
    log: str


class AppList(Operation[list[AppInfo]]):
    op = "app.list"
    repeatable = True


class AppStart(Operation[AppInfo]):
    op = "app.start"
    name: str


class AppStop(Operation[AppInfo]):
    op = "app.stop"
    name: str
