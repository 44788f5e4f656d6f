"""What a pane is doing, as a pure function of the evidence. No evidence is never `idle`."""

import signal
from typing import NamedTuple

from flockdeck.config.agent import Agent, Rule
from flockdeck.protocol.panes import Status
from flockdeck.terminal.screen import Screen
from flockdeck.terminal.style import pen
from flockdeck.workspace.pane import Verdict

STARTING_SECONDS = 15.0

# Reported states, the most pressing first.
_REPORTED: dict[str, Status] = {
    "blocked": "waiting",
    "error": "blocked",
    "working": "working",
    "done": "idle",
    "idle": "idle",
}


class Evidence(NamedTuple):
    screen: Screen
    agent: Agent | None = None
    #: Seconds since it started.
    age: float = 0.0
    #: In a shell pane: the job that has the keyboard, or "" at the prompt.
    job: str | None = None


def ended(code: int | None) -> Verdict:
    if code is None:
        return Verdict("exited", "not started")
    if code >= 0:
        return Verdict("exited", f"exit {code}")
    names = {int(known): known.name for known in signal.Signals}
    return Verdict("exited", f"killed by {names.get(-code, -code)}")


def judge(evidence: Evidence) -> Verdict:
    screen, agent, age, job = evidence
    if job == "":
        return Verdict("idle")  # whatever a job that has ended left behind
    if not agent:
        return _reported(screen) or (Verdict("working", job) if job else Verdict("unknown"))
    shown = "\n".join(screen.display).rstrip("\n")
    verdict = _reported(screen) or _by_rules(agent.rules, screen.title, shown)
    if verdict is None and agent.rules and age < STARTING_SECONDS:
        return Verdict("starting", expires=STARTING_SECONDS - age)
    if verdict is None:
        return Verdict("unknown", "no rule matches" if agent.rules else "it reports no status")
    return verdict._replace(draft=bool(agent.draft and agent.draft.search(_without_dim(screen))))


def _reported(screen: Screen) -> Verdict | None:
    if not screen.reports:
        return None
    report = min(screen.reports.values(), key=lambda report: list(_REPORTED).index(report.state))
    reason = report.message or report.kind
    return Verdict(_REPORTED[report.state], reason, question=report.kind == "question")


def _by_rules(rules: list[Rule], title: str, shown: str) -> Verdict | None:
    for rule in rules:
        text = title if rule.where == "title" else "\n".join(shown.split("\n")[-rule.last :])
        if rule.pattern.search(text):
            return Verdict(rule.status, rule.reason)
    return None


def _without_dim(screen: Screen) -> str:
    """Agents show their own suggestions in the input box, dimmed."""
    lines = []
    for row in screen.rows:
        dim = {style for style in set(row.styles) if pen(style).dim}
        cells = zip(row.chars, row.styles, strict=True)
        lines.append("".join((" " if s in dim else c for c, s in cells) if dim else row.chars))
    return "\n".join(lines)
