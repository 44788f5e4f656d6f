"""xterm.js's fixtures, whose expected screens come from xterm.

They are not ours to ship: set VT_FIXTURES to their folder, `test/fixtures/escape_sequence_files`.
"""

import os
from pathlib import Path

import pytest

from tests.support.screens import emulate

SKIPPED_BY_XTERM_JS = ("t0055", "t0084", "t0101", "t0103", "t0504")


@pytest.mark.skipif(not os.environ.get("VT_FIXTURES"), reason="VT_FIXTURES names no folder")
def test_every_fixture_that_xterm_js_runs_gives_xterms_screen():
    fixtures = Path(os.environ["VT_FIXTURES"]).glob("*.in")
    fixtures = [path for path in fixtures if not path.name.startswith(SKIPPED_BY_XTERM_JS)]
    wrong = []
    for path in fixtures:
        screen = emulate(path.read_bytes().replace(b"\n", b"\r\n"), size=(80, 25)).screen
        lines = path.with_suffix(".text").read_text().split("\n") + [""] * 25
        if screen.display != [line.rstrip() for line in lines[:25]]:
            wrong.append(path.stem)
    assert len(fixtures) >= 71
    assert wrong == []
