"""Operations on projects and tabs, and on where panes lie. `tab` is an id, a name or a number."""

from typing import Literal

from pydantic import Field

from flockdeck.protocol.operation import Argument, Model, Name, Operation, Size
from flockdeck.protocol.panes import Direction, PaneInfo, Side

Preset = Literal["grid", "main", "columns", "rows"]


class TabInfo(Model):
    tab: str
    name: str
    number: int
    project: str
    panes: list[str]
    active: bool
    #: The pane that a window last focused.
    focus: str


class ProjectInfo(Model):
    project: str
    name: str
    tabs: int
    panes: int
    #: Its agents, counted by status.
    agents: dict[str, int]


class ProjectList(Operation[list[ProjectInfo]]):
    """List the open projects."""

    op = "project.list"
    open_to_agents = repeatable = True


class ProjectAdd(Operation[ProjectInfo]):
    """Open a folder, with its saved layout or a first pane. No window moves."""

    op = "project.add"
    path: Argument
    shell: bool = False


class ProjectRemove(Operation[ProjectInfo]):
    """Close its panes and forget its layout. The folder is not touched."""

    op = "project.remove"
    project: Argument
    force: bool = False


class Consent(Model):
    #: None until the user has answered.
    commands: bool | None
    worktrees: bool | None
    landing: bool


class ProjectConsent(Operation[Consent]):
    """Show, and change where given, what the user has allowed this project's agents."""

    op = "project.consent"
    commands: bool | None = None
    worktrees: bool | None = None
    landing: bool | None = None


class TabList(Operation[list[TabInfo]]):
    """List the tabs."""

    op = "tab.list"
    open_to_agents = repeatable = True


class TabNew(Operation[TabInfo]):
    """A tab with a shell in it."""

    op = "tab.new"
    name: Name | None = None
    cwd: Argument | None = None


class TabRename(Operation[TabInfo]):
    """With no name, it goes by its first pane's again."""

    op = "tab.rename"
    tab: str
    name: Name | None = None


class TabMove(Operation[TabInfo]):
    op = "tab.move"
    tab: str
    number: int = Field(ge=1)


class TabArrange(Operation[TabInfo]):
    op = "tab.arrange"
    tab: str
    preset: Preset
    #: The pane to put first.
    first: str | None = None


class TabClose(Operation[TabInfo]):
    op = "tab.close"
    tab: str
    force: bool = False


class PaneSwap(Operation[PaneInfo]):
    op = "pane.swap"
    pane: str
    other: str


class PaneMove(Operation[PaneInfo]):
    """Into another tab of its project, or with none named, into a new one."""

    op = "pane.move"
    pane: str
    tab: str | None = None
    split: Side | None = None


class PaneMoveBorder(Operation[None]):
    """Move the border after the pane, or if it has none, the one before it."""

    op = "pane.move_border"
    pane: str
    direction: Direction
    cells: int = Field(default=1, ge=1, le=1000)
    #: The size of the tab in which cells are counted.
    area: Size
