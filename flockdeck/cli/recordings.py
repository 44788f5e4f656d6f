"""Recordings and batons, which are files and need no deck to be read."""

import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from flockdeck.cli.calls import Json, RequestId, call, show, table
from flockdeck.cli.syntax import Commands
from flockdeck.client.errors import warn
from flockdeck.client.text import as_lines, one_line
from flockdeck.protocol import figures
from flockdeck.protocol.team import BatonMake
from flockdeck.store import batons, recordings

app = Commands()
app.add_typer(recorded := Commands(name="recordings", invoke_without_command=True))
app.add_typer(baton := Commands(name="baton", invoke_without_command=True))


@recorded.callback()
def list_recordings(
    context: typer.Context,
    folder: Annotated[bool, Option("--dir", help="Print their folder alone.")] = False,
    as_json: Json = False,
) -> None:
    """List the transcripts of recorded panes, the newest first."""
    if context.invoked_subcommand:
        return
    if folder:
        show(as_json, str(recordings.folder()), [str(recordings.folder())])
        return
    found = recordings.listed()
    rows = [
        (
            r["started"],
            r["project"],
            str(r["conversation"])[:8],
            f"{figures.count(r['size'])}B",
            r["path"],
        )
        for r in found
    ]
    if not as_json:
        print(*table(rows) or ["Nothing has been recorded."], sep="\n")
    for one in found if as_json else ():
        show(True, one)


@recorded.add("export")
def export(
    wanted: Annotated[str, Argument(metavar="ID", help="A pane's, or a conversation's.")],
    to: Annotated[str | None, Option("-o", metavar="FILE", help="A new file.")] = None,
    reveal: Annotated[bool, Option("--reveal", help="Show it in your file manager.")] = False,
    as_json: Json = False,
) -> None:
    """Write an agent's stored conversation as a transcript. Common secrets are taken out."""
    from flockdeck.team.recordings import find, write

    done = write(*find(wanted), to, export=True)
    lines = [f"wrote {done.lines} lines to {one_line(done.path)}"]
    lines += ["it replaced an earlier export"] * done.replaced
    lines += ["it was cut at 16 MiB"] * done.truncated
    lines += [f"{done.unreadable} entries could not be read"] * bool(done.unreadable)
    show(as_json, done._asdict(), lines)
    if reveal:
        _reveal(done.path)


def _reveal(path: str) -> None:
    command = (
        ["open", "-R", path] if sys.platform == "darwin" else ["xdg-open", str(Path(path).parent)]
    )
    try:
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        warn("no file manager could be opened on this machine")


@baton.callback()
def default(context: typer.Context, as_json: Json = False) -> None:
    """List, print and make hand-offs between agents."""
    if not context.invoked_subcommand:
        list_batons(as_json)


@baton.add("list")
def list_batons(as_json: Json = False) -> None:
    """List the batons, the newest first."""
    found = [batons.load(name)[0] for name in batons.names()]
    rows = (map(facts.get, ("id", "agent", "branch", "cwd")) for facts in found)
    show(as_json, found, table(map(list, rows)) or ["There are no batons."])


@baton.add("show")
def show_baton(
    name: Annotated[str, Argument(metavar="BATON")],
    only_path: Annotated[bool, Option("--path", help="Print its file's path instead.")] = False,
    as_json: Json = False,
) -> None:
    """Print a baton."""
    path, (facts, body) = batons.path_of(name), batons.load(name)
    text = str(path) if only_path else as_lines(path.read_text("utf-8", "replace")).rstrip()
    show(as_json, facts | {"path": str(path), "text": body}, [text])


@baton.add("make")
def make(
    pane: Annotated[str | None, Argument(metavar="[PANE]", help="By default, this one.")] = None,
    request_id: RequestId = None,
    as_json: Json = False,
) -> None:
    """Write a baton from git and a pane's conversation, and print its id."""
    made = call(BatonMake(pane=pane), request_id)
    show(as_json, made, [made.id])
