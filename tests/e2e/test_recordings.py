import pytest

from tests.support import xterm
from tests.support.screens import CASTS, emulate, read_cast

pytestmark = pytest.mark.e2e


@pytest.mark.parametrize("cast", CASTS, ids=lambda path: path.stem)
def test_a_real_agents_output_shows_as_it_does_in_xterm_js(cast):
    size, steps = read_cast(cast)
    expected = xterm.replay(size, [output for output, _ in steps])
    stream = emulate(size=size)
    assert steps
    for (output, marker), lines in zip(steps, expected, strict=True):
        stream.feed_bytes(output.encode())
        assert stream.screen.display == lines, marker
