"""What every command does: call an operation, and print the result for a person or a program."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated

from pydantic_core import to_jsonable_python
from typer import Argument, Option

from flockdeck.cli.syntax import Context
from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.protocol.client import Client
from flockdeck.protocol.operation import Operation, Result

Json = Annotated[bool, Option("--json", help="Print the data alone, as JSON.")]
RequestId = Annotated[
    str | None, Option(metavar="ID", help="The same id again returns the first result.")
]
Force = Annotated[bool, Option("--force", help="Even if it is still working.")]


def pane_names() -> list[str]:
    """For the shell to complete."""
    from flockdeck.protocol.panes import PaneList

    try:
        return [word for pane in call(PaneList()) for word in (pane.name, pane.pane)]
    except Failure:
        return []


PaneName = Annotated[
    str,
    Argument(metavar="PANE", help="A pane's id, or its unique name.", autocompletion=pane_names),
]


def call(request: Operation[Result], request_id: str | None = None) -> Result:
    return Client(Context.project).call(request, request_id)


def show(as_json: bool, data: object, lines: Iterable[str] = ()) -> None:
    for line in [json.dumps(to_jsonable_python(data))] if as_json else lines:
        print(line)


def table(rows: Iterable[Sequence[object]]) -> list[str]:
    """Plain columns. Rich would take longer to import than the rest of the command takes."""
    cells = [[one_line(str("-" if cell is None else cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
