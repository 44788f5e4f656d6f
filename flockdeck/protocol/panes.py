"""Operations on panes. `pane` is a pane's id or its unique name."""

from typing import Literal

from pydantic import Field

from flockdeck.protocol.operation import Argument, Model, Name, Operation, Size

Status = Literal["starting", "working", "waiting", "blocked", "idle", "exited", "unknown"]
Side = Literal["right", "down"]
Direction = Literal["left", "right", "up", "down"]


class PaneInfo(Model):
    pane: str
    name: str
    project: str
    tab: str
    agent: str | None
    model: str | None
    role: str | None
    parent: str | None
    status: Status
    reason: str
    since: float
    draft: bool
    unseen: bool
    locked: bool
    pid: int | None
    exit_code: int | None
    cwd: str
    branch: str | None
    title: str
    cols: int
    rows: int
    unread: int = 0


class PaneText(Model):
    pane: str
    lines: list[str]


class PaneNew(Operation[PaneInfo]):
    """Open a pane: a shell, unless an agent or a command is given."""

    op = "pane.new"
    agent: str | None = None
    model: Argument | None = None
    command: list[Argument] = []
    prompt: Argument = ""
    name: Name | None = None
    cwd: Argument | None = None
    env: dict[Argument, Argument] = {}
    split: Side | None = None
    #: The pane to split; by default the caller's, or the project's focused one.
    beside: str | None = None
    size: Size | None = None


class PaneList(Operation[list[PaneInfo]]):
    op = "pane.list"
    open_to_agents = True


class PaneRead(Operation[PaneText]):
    op = "pane.read"
    open_to_agents = True
    pane: str
    lines: int | None = Field(default=None, ge=1)
    ansi: bool = False
    unwrapped: bool = False


class PaneSend(Operation[PaneInfo]):
    op = "pane.send"
    open_to_agents = True
    pane: str
    text: str


class PaneKeys(Operation[PaneInfo]):
    op = "pane.keys"
    open_to_agents = True
    pane: str
    keys: list[str] = Field(min_length=1, max_length=10_000)


class PaneWait(Operation[PaneInfo]):
    """Wait for one of some statuses, or for text on the screen."""

    op = "pane.wait"
    open_to_agents = True
    lasting = True
    pane: str
    status: list[Status] = []
    text: str | None = Field(default=None, max_length=4096)
    timeout: float | None = Field(default=None, ge=0, le=366 * 86_400)


class PaneClose(Operation[PaneInfo]):
    op = "pane.close"
    open_to_agents = True
    pane: str
    force: bool = False


class PaneRestart(Operation[PaneInfo]):
    op = "pane.restart"
    pane: str
    force: bool = False


class PaneMoveBorder(Operation[None]):
    """Move the nearest border that lies across `direction` by some cells."""

    op = "pane.move_border"
    pane: str
    direction: Direction
    cells: int = Field(default=1, ge=1, le=1000)
    #: The size of the tab in which cells are counted.
    area: Size
