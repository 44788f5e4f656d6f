"""What tmux has no match for. Each is timed in turn with something that sets its scale."""

import json
import statistics
import subprocess
import sys
import time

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


ALONE = [hook]
