"""Operations that sum work up, from records and git."""

from typing import Literal

from flockdeck.protocol.checks import Verification
from flockdeck.protocol.operation import Model, Operation
from flockdeck.protocol.runs import Metrics, RunInfo
from flockdeck.protocol.tasks import Standing
from flockdeck.protocol.worktrees import Landing

Section = Literal["needs you", "waiting on you", "working", "finished"]


class Item(Model):
    """A task, with its last run; or a question that belongs to none."""

    section: Section
    project: str
    title: str
    sentence: str
    machine: str | None = None
    task: str | None = None
    run: str | None = None
    pane: str | None = None
    question: str | None = None
    branch: str | None = None
    time: float

    @property
    def id(self) -> str:
        return f"{self.machine} {self.project} {self.task or self.question}"


class Commit(Model):
    id: str
    author: str
    subject: str
    time: float


class Landed(Landing):
    evidence: list[Verification]


class Measured(RunInfo):
    metrics: Metrics


class Report(Model):
    project: str
    since: float
    #: The newest, on the project's branch.
    commits: list[Commit]
    landings: list[Landed]
    #: Those that are open, or have been finished since.
    tasks: list[Standing]
    runs: list[Measured]
    #: For each workflow, how many runs have each status.
    workflows: dict[str, dict[str, int]]
    #: In US dollars, of the runs and open agents that tell it; and how many do not.
    cost: float | None
    unknown_costs: int


class BoardShow(Operation[list[Item]]):
    """List all work by what it needs: the user, a decision on finished work, time, or nothing."""

    op = "board.show"
    open_to_agents = repeatable = True


class ReportMake(Operation[list[Report]]):
    op = "report.make"
    open_to_agents = repeatable = True
    is_tool = False
    since: float = 0.0
