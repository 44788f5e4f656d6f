"""What tmux has no match for. Each is timed in turn with something that sets its scale."""

import json
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.mimic import Mimic, configure


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_turn(ours, base, rounds=50):
    pairs = [(seconds(ours), seconds(base)) for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def hook(deck):
    env = Mimic(configure(deck).start()).env
    event = json.dumps({"hook_event_name": "SessionStart"})

    def run(*command):
        return subprocess.run(command, input=event, env=env, capture_output=True, text=True).stdout

    assert "additionalContext" in run(env["FLOCKDECK_HOOK"], "claude")
    times = in_turn(
        lambda: run(env["FLOCKDECK_HOOK"], "claude"), lambda: run(sys.executable, "-c", "pass")
    )
    yield "A hook call", "`python -c pass`", *times


def team(deck):
    """With 2,000 tasks and 30 full inboxes. Each time is a round trip on the socket."""
    window = deck.attach("-shell", size=(200, 50))
    window.command("t")
    window.click(*window.see("Tasks"))
    fakes = [deck.fake(role="worker") for _ in range(30)]

    def key():
        before = len(window.received)
        window.type("x")
        while len(window.received) == before:
            time.sleep(0.0002)

    def echo():
        times = [seconds(key) + (time.sleep(0.02) or 0) for _ in range(150)]
        window.type("\x15")
        return statistics.quantiles(times, n=20)[-1]

    def status():
        deck.call("deck.status")

    def send():
        (mail,) = deck.user("mail.send", target=fakes[0].pane, text="x" * 1000)
        fakes[0].call("mail.read", id=mail["id"])

    def move():
        for state in ("in-progress", "blocked"):
            deck.user("task.move", id=1, state=state)

    work = {
        "Send a message and read it": send,
        "Move a task twice": move,
        "`task list`": lambda: deck.user("task.list"),
        "`inbox`": lambda: fakes[1].call("mail.list"),
        "`team`": lambda: deck.user("team.list"),
    }

    def echo_beside_work():
        done = threading.Event()

        def keep_working():
            while not done.wait(0.1):
                deck.user("task.note", id=1, text="x")
                send()

        with ThreadPoolExecutor() as pool:
            pool.submit(keep_working)
            try:
                return echo()
            finally:
                done.set()

    at_rest = echo()
    for number in range(2000):
        deck.user("task.add", title=f"task {number} " * 8, body="x" * 1000)
    for fake in fakes:
        for _ in range(100):
            deck.user("mail.send", target=fake.pane, text="x" * 1000)
    fakes[0].call("mail.read", id=1)
    for title, operation in work.items():
        yield title, "`status`", *in_turn(operation, status)
    yield "Key echo beside 30 changes a second, p95", "With no team", echo_beside_work(), at_rest


ALONE = [hook, team]
