"""The commands that an agent runs in its pane."""

from typing import Annotated

from typer import Argument, Option

from flockdeck.cli.calls import AgentName, Force, Json, RequestId, call, show, table
from flockdeck.cli.syntax import Commands
from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.protocol.team import Close, Spawn, Team

app = Commands()


@app.add("spawn", free_text=True)
def spawn(
    task: Annotated[list[str] | None, Argument(metavar="TASK...", help="Its first prompt.")] = None,
    split: Annotated[bool, Option("--split", help="Beside this pane, not in a new tab.")] = False,
    shell: Annotated[bool, Option("--shell", help="Start a shell, not an agent.")] = False,
    agent: AgentName = None,
    model: Annotated[str | None, Option(metavar="NAME", help="The agent's model.")] = None,
    request_id: RequestId = None,
    as_json: Json = False,
) -> None:
    """Start a helper agent on a task.

    Flags come before the task, which is kept word for word.
    """
    request = Spawn(task=" ".join(task or ()), split=split, shell=shell, agent=agent, model=model)
    pane = call(request, request_id)
    kind = "agent" if pane.agent else "shell"
    show(as_json, pane, [f"started {kind} {pane.pane} in {one_line(pane.cwd)}"])


@app.add("team")
def team(as_json: Json = False) -> None:
    """List the agents of this pane's project."""
    members = call(Team())
    rows = [
        (
            member.role or "no role",
            member.peer or member.name,
            f"{member.agent} {member.model or ''}",
            member.status,
            f"{member.pane} (you)" if member.self else member.pane,
        )
        for member in members
    ]
    show(as_json, members, table(rows) or ["No agent is running in this project."])


@app.add("close")
def close(
    pane: Annotated[str | None, Argument(metavar="PANE", help="The id that spawn printed.")] = None,
    force: Force = False,
    finished: Annotated[
        bool, Option("--finished", help="Every idle agent and every pane that exited cleanly.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Close a helper."""
    if finished == (pane is not None):
        raise Failure("usage", "name one pane, or give -finished alone")
    result = call(Close(pane=pane, force=force))
    lines = [f"closed {closed}" for closed in result.closed] or ["no finished panes to close"]
    if result.locked:
        lines.append(f"left {len(result.locked)} locked")
    show(as_json, result, lines)
