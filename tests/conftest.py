import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture
def deck(tmp_path):
    """A home and a project. Nothing runs until the test starts it."""
    from tests.support.deck import Deck

    deck = Deck(tmp_path)
    yield deck
    deck.close()
    assert "Traceback" not in deck.log, deck.log


@pytest.fixture
def agent(deck):
    """A fake at its prompt, in a running deck."""
    from tests.support.mimic import Mimic, configure

    return Mimic(configure(deck).start(), name="worker")
