"""What no linter checks."""

import re

from tests.support.parts import ROOT


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, as in Debian 12, matches those wrongly. `(?>(?:...)+)` is sound."""
    repeat = re.compile(r"(?<!\\)\)([*+?]|\{+[\w,]+\}+)\+")
    files = [*ROOT.glob("flockdeck/**/*.py"), *ROOT.glob("flockdeck/**/*.toml")]
    assert [file.name for file in files if repeat.search(file.read_text())] == []
