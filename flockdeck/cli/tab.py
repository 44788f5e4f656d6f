"""`flockdeck tab ...`"""

import os
from typing import Annotated

from typer import Argument, Option

from flockdeck.cli.calls import Force, Json, RequestId, call, show, tab_names, table
from flockdeck.cli.syntax import Commands
from flockdeck.protocol import layout as ops

app = Commands(name="tab", help="List, open, arrange and close tabs.")

TabName = Annotated[
    str, Argument(metavar="TAB", help="A tab's id, name or number.", autocompletion=tab_names)
]


@app.add("list")
def list_tabs(as_json: Json = False) -> None:
    """List the tabs."""
    tabs = call(ops.TabList())
    rows = [(t.tab, t.number, t.name, " ".join(t.panes), t.project) for t in tabs]
    show(as_json, tabs, table([("TAB", "NUMBER", "NAME", "PANES", "PROJECT"), *rows]))


@app.add("new")
def new(
    name: Annotated[str | None, Argument(metavar="NAME")] = None,
    named: Annotated[str | None, Option("--name", metavar="N", help="The same as NAME.")] = None,
    cwd: Annotated[str | None, Option(metavar="DIR", help="By default, the project's.")] = None,
    request_id: RequestId = None,
    as_json: Json = False,
) -> None:
    """Open a tab with a shell in it, and print its id."""
    tab = call(ops.TabNew(name=name or named, cwd=cwd and os.path.expanduser(cwd)), request_id)
    show(as_json, tab, [tab.tab])


@app.add("rename")
def rename(tab: TabName, name: str, as_json: Json = False) -> None:
    """Give a tab a name; an empty one makes it go by its first pane's."""
    show(as_json, call(ops.TabRename(tab=tab, name=name or None)))


@app.add("move")
def move(tab: TabName, number: int, as_json: Json = False) -> None:
    """Put a tab at another place in the row."""
    show(as_json, call(ops.TabMove(tab=tab, number=number)))


@app.add("arrange")
def arrange(
    tab: TabName,
    preset: Annotated[ops.Preset, Argument(metavar="grid|main|columns|rows")],
    as_json: Json = False,
) -> None:
    """Lay a tab's panes out afresh."""
    show(as_json, call(ops.TabArrange(tab=tab, preset=preset)))


@app.add("close")
def close(tab: TabName, force: Force = False, as_json: Json = False) -> None:
    """Close a tab and its panes."""
    show(as_json, call(ops.TabClose(tab=tab, force=force)))
