"""Operations that agents use to work together."""

from flockdeck.protocol.operation import Argument, Model, Operation
from flockdeck.protocol.panes import PaneInfo, Status


class Member(Model):
    pane: str
    name: str
    peer: str | None = None
    role: str | None
    agent: str
    model: str | None
    status: Status
    reason: str
    parent: str | None
    self: bool


class Closed(Model):
    closed: list[str]
    #: Finished, but left open because they are locked.
    locked: list[str]


class Spawn(Operation[PaneInfo]):
    """Start a helper below the caller."""

    op = "team.spawn"
    open_to_agents = True
    task: Argument = ""
    agent: str | None = None
    model: Argument | None = None
    shell: bool = False
    split: bool = False


class Team(Operation[list[Member]]):
    op = "team.list"
    open_to_agents = True


class Close(Operation[Closed]):
    """Close one pane, or with none named, every finished one."""

    op = "team.close"
    open_to_agents = True
    pane: str | None = None
    force: bool = False
