import os
import signal

import pytest

from tests.support.deck import Fake, is_running
from tests.support.parts import until


def replace_deck(deck, how):
    old = deck.call("deck.status")["pid"]
    if how == "restart":
        deck.ok("restart")
    else:
        deck.crash()
    assert deck.call("deck.status")["pid"] != old


@pytest.mark.parametrize("how", ["restart", "kill"])
def test_a_new_deck_has_every_process_screen_history_and_mode(deck, how):
    fake = deck.start().fake(split="right")
    fake.report("blocked:kind=permission", "waiting")
    lines = "".join(f"\x1b[31mline {n}\r\n" for n in range(300))
    fake.set(f"{lines}\x1b[?1049h\x1b[>1u\x1b[c\x1b[Hfull screen")
    fake.print("\x1b[3")
    deck.until_pane(fake.pane, reason="full screen")

    def state():
        panes = [pane | {"since": 0} for pane in deck.panes()]
        return panes, deck.read(fake.pane, lines=999, ansi=True)

    before = state()
    replace_deck(deck, how)
    assert state() == before
    fake.print("2m!")
    until(lambda: "\x1b[0;32m!" in deck.read(fake.pane, ansi=True))
    deck.call("pane.keys", pane=fake.pane, keys=["shift+enter"])
    fake.expect("\x1b[13;2u")  # and the old queries were not answered again
    assert fake.flockdeck("team")[0]["self"]


def test_modes_outlast_a_crash_in_a_flood(deck):
    fake = deck.start().fake()
    fake.set("\x1b[>1u" + "flood flood flood\r\n" * 200_000 + "end")
    assert (deck.run_folder / "panes" / fake.pane).stat().st_size < 2 << 20
    replace_deck(deck, "kill")
    deck.see(fake.pane, "flood\nend")
    deck.call("pane.keys", pane=fake.pane, keys=["esc"])
    fake.expect("\x1b[27u")


def test_output_and_an_exit_while_no_deck_ran_are_not_lost(deck):
    fake = deck.start().fake()
    info, pid = deck.call("deck.status"), deck.pane(fake.pane)["pid"]
    os.kill(info["pid"], signal.SIGSTOP)
    fake.print("said meanwhile")
    os.kill(pid, signal.SIGKILL)
    until(lambda: not is_running(pid))
    os.kill(info["pid"], signal.SIGKILL)
    deck.until_pane(fake.pane, status="exited", reason="killed by SIGKILL")
    deck.see(fake.pane, "said meanwhile")


def test_a_damaged_database_and_journal_cost_no_process(deck):
    fake = deck.start().fake()
    pids, status = {pane["pid"] for pane in deck.panes()}, deck.call("deck.status")
    os.kill(status["pid"], signal.SIGSTOP)
    (deck.home / "state" / "flockdeck.db").write_bytes(b"not a database" * 100)
    (deck.run_folder / "panes" / fake.pane).write_bytes(b"junk")
    os.kill(status["pid"], signal.SIGKILL)
    assert {pane["pid"] for pane in deck.panes()} == pids
    assert "damaged" in deck.call("deck.status")["problems"][0]
    (aside,) = (deck.home / "state").glob("*.damaged-*")
    assert aside.read_bytes().startswith(b"not a database")


def test_after_quit_shells_and_agents_start_again_and_commands_wait(deck):
    (deck.project / "sub").mkdir()
    fake = deck.start().fake(prompt="only once", split="down", env={"MINE": "1"})
    deck.call("pane.new", command=["sh", "-c", "echo ran >> count; cat"], name="job")
    deck.type("shell", "cd sub")
    deck.until_pane("shell", cwd=str(deck.project / "sub"))
    before = deck.panes()
    deck.ok("-quit")
    assert not any(is_running(pane["pid"]) for pane in before)
    assert not list((deck.run_folder / "panes").iterdir())
    (deck.fakes / f"{fake.pane}.results").unlink()

    deck.start()
    kept = ("pane", "name", "tab", "cwd", "rows")
    assert [[p[k] for k in kept] for p in deck.panes()] == [[p[k] for k in kept] for p in before]
    again = Fake(deck, fake.pane)
    assert (again.argv, again.env["MINE"], again.env["FLOCKDECK_LAUNCH"]) == ([], "1", "2")
    deck.see("job", "Press Enter to run")
    assert (deck.project / "count").read_text() == "ran\n"
    assert b"ready> " not in (deck.home / "state" / "flockdeck.db").read_bytes()


def test_a_shutdown_that_ends_the_panes_first_and_damages_the_database_loses_none(deck):
    deck.start()
    for n in range(5):
        deck.call("pane.new", split="down" if n % 2 else None)
    before = deck.panes()
    for pane in before[:3]:
        deck.type(pane["pane"], "trap 'exit 1' HUP; echo set$?; read _")
        deck.see(pane["pane"], "set0")
    for pane in before:
        os.kill(pane["pid"], signal.SIGHUP)
        deck.until_pane(pane["pane"], status="exited")
    keeper = deck.call("deck.status")["keeper_pid"]
    os.kill(keeper, signal.SIGTERM)
    until(lambda: not is_running(keeper))
    for size in (None, 5000, 0):
        if size is not None:
            os.truncate(deck.home / "state" / "flockdeck.db", size)
        deck.start()
        assert [(p["pane"], p["tab"]) for p in deck.panes()] == [
            (p["pane"], p["tab"]) for p in before
        ]
        assert all(is_running(pane["pid"]) for pane in deck.panes())
        deck.ok("-quit")


def test_new_replaces_this_projects_layout_and_keeps_the_others_for_next_time(deck):
    other = deck.folder / "other"
    other.mkdir()
    deck.start().start("-C", other).call("pane.new")
    deck.ok("-quit")
    assert len(deck.start("-new").panes()) == 1
    deck.ok("restart")
    assert len(deck.panes()) == 1
    deck.ok("-quit")
    assert [pane["project"] for pane in deck.start().panes()] == [str(deck.project), str(other)]
