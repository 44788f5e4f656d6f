"""Operations on the helper apps that the user has declared."""

from typing import Literal

from flockdeck.protocol.operation import Model, Operation


class AppInfo(Model):
    name: str
    description: str
    url: str | None
    state: Literal["running", "stopped", "crashed"]
    reason: str
    pid: int | None
    log: str


class AppList(Operation[list[AppInfo]]):
    op = "helper.list"


class AppStart(Operation[AppInfo]):
    op = "helper.start"
    name: str


class AppStop(Operation[AppInfo]):
    op = "helper.stop"
    name: str
