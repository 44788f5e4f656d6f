from tests.support.mimic import Mimic, configure
from tests.support.parts import free_port, until
from tests.support.services import Service


def test_a_question_is_pushed_once_with_a_link_and_a_failure_is_retried_and_shown(deck):
    with Service() as service:
        service.faults = [500, 429]
        top = f'notify.urls = ["json://{service.place}/secret"]\n'
        top += f"remote = {{on = true, port = {free_port()}}}"
        agent = Mimic(configure(deck, top).start(), name="worker")
        agent.ask("A flap?")
        agent.rest()
        agent.ask("Run the tests?")
        (problem,) = until(lambda: deck.call("deck.status")["problems"])
        assert "was not sent" in problem and "secret" not in problem
        (sent,) = until(lambda: service.taken)
        assert sent["title"] == "worker needs you" and "Run the tests?" in sent["message"]
        assert sent["message"].endswith(f"/#pane={agent.pane}")
        until(lambda: not deck.call("deck.status")["problems"])
        assert len(service.taken) == 1
