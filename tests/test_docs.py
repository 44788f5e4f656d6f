"""The manual names all that the code's tables hold."""

import importlib
import pkgutil
import re
from typing import get_args

import pytest

import flockdeck.protocol
from flockdeck.cli.main import COMMANDS
from flockdeck.client.codes import Code
from flockdeck.client.start import VARIABLES
from flockdeck.protocol.events import EventType
from tests.support.parts import ROOT

OPERATIONS = [
    value.op
    for module in pkgutil.iter_modules(flockdeck.protocol.__path__, "flockdeck.protocol.")
    for value in vars(importlib.import_module(module.name)).values()
    if isinstance(value, type) and "op" in vars(value)
]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", [*COMMANDS, *get_args(Code), *VARIABLES.values()]),
        ("socket", [*OPERATIONS, *get_args(EventType)]),
    ],
)
def test_a_page_names_everything_of_its_kind(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [name for name in names if not re.search(rf"`(flockdeck )?{name}[` ]", text)] == []
