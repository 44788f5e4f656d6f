import asyncio
import os
import socket

from flockdeck.workspace.master import Master
from flockdeck.workspace.turns import LONG_SECONDS, SHORT_SECONDS, Turns


def read_in_order(count, act):
    """Which of that many panes are read, in order, if `act` is called at the first."""

    async def main():
        turns, order, pairs = Turns(), [], [socket.socketpair() for _ in range(count)]

        def reader(number):
            def on_output(data):
                order.append(number)
                if len(order) == 1:
                    act(turns, masters, pairs[-1][1])

            return on_output

        masters = [
            Master(os.dup(pair[0].fileno()), reader(n), turns) for n, pair in enumerate(pairs)
        ]
        for _, program in pairs[:-1]:
            program.send(b"busy")
        for _ in range(10 * count):
            await asyncio.sleep(0)
        for master in masters:
            if not master._closed:
                master.close()
        for pair in pairs:
            pair[0].close(), pair[1].close()
        return order

    return asyncio.run(main())


def test_an_echo_goes_before_the_panes_that_wait_and_each_of_those_has_its_turn():
    def echo(turns, masters, program):
        turns.note_key(masters[-1])
        program.send(b"x")

    order = read_in_order(20, echo)
    assert order[1] == 19 and sorted(order) == list(range(20))


def test_a_pane_that_closes_while_it_waits_holds_up_no_other(caplog):
    def close_soon(turns, masters, program):
        asyncio.get_running_loop().call_soon(masters[2].close)

    assert sorted(read_in_order(6, close_soon)) == [0, 1, 3, 4]
    assert not caplog.text


def test_typing_shortens_only_the_other_panes_turns():
    turns = Turns()
    assert turns.seconds_for("other") == LONG_SECONDS
    turns.note_key("mine")
    assert [*map(turns.seconds_for, ("mine", "other"))] == [LONG_SECONDS, SHORT_SECONDS]
