import re
from pathlib import Path

import pytest

from flockdeck.agents.command import fill
from flockdeck.agents.entries import load_catalog
from flockdeck.agents.status import Evidence, ended, judge
from flockdeck.config.agent import Agent
from flockdeck.config.settings import Settings
from tests.support.screens import CASTS, emulate, read_cast

CLAUDE = load_catalog(Settings(), Path(), [])["claude"]
TRUTH = {"trust": "waiting", "permission": "waiting", "working": "working", "error": "blocked"}


@pytest.mark.parametrize("reports", [True, False])
@pytest.mark.parametrize("cast", [c for c in CASTS if "claude" in c.name], ids=lambda c: c.stem)
def test_claude_codes_status_is_right_at_every_marker(cast, reports):
    size, steps = read_cast(cast)
    stream = emulate(size=size)
    for output, marker in steps:
        stream.feed(output if reports else re.sub("\x1b\\]7501;", "\x1b]9999;", output))
        verdict = judge(Evidence(stream.screen, CLAUDE))
        if reports or marker != "error":  # on the screen, an error is just more text
            assert verdict.status == TRUTH.get(marker, "idle"), marker
        assert verdict.draft == (marker == "draft"), marker


def test_a_dim_suggestion_is_not_a_draft():
    box = "─" * 10 + "\r\n❯ {}\r\n" + "─" * 10
    assert judge(Evidence(emulate(box.format("ship")).screen, CLAUDE)).draft
    assert not judge(Evidence(emulate(box.format("\x1b[2mship\x1b[m")).screen, CLAUDE)).draft


def test_no_evidence_is_never_idle():
    screen = emulate("hello").screen
    assert judge(Evidence(screen, CLAUDE, age=1)).status == "starting"
    assert judge(Evidence(screen, CLAUDE, age=60)).status == "unknown"
    assert judge(Evidence(screen, Agent())).status == "unknown"
    assert judge(Evidence(screen)).status == "unknown"


def test_a_shell_at_its_prompt_is_idle_whatever_a_dead_job_reported():
    screen = emulate("\x1b]7501;state=blocked\a").screen
    assert judge(Evidence(screen, job="")).status == "idle"
    assert judge(Evidence(screen, job="codex")).status == "waiting"


def test_an_exit_says_how():
    assert [ended(code).reason for code in (0, 3, -9)] == ["exit 0", "exit 3", "killed by SIGKILL"]


@pytest.mark.parametrize(
    ("template", "prompt", "words"),
    [
        (["a", ["-p", "{prompt}"], "{prompt}"], "", ["a"]),
        (["a", "{prompt}"], "x; $(y) {model}", ["a", "x; $(y) {model}"]),
        (["a", "{prompt}"], "--yolo", ["a", " --yolo"]),
        (["a", ["--", "{prompt}"]], "--yolo", ["a", "--", "--yolo"]),
        (["a", "--task={prompt}", "{other}"], "-x", ["a", "--task=-x", "{other}"]),
    ],
)
def test_a_task_is_one_word_of_the_command_and_never_a_flag(template, prompt, words):
    assert fill(template, {"prompt": prompt, "model": "m"}) == words


def test_a_turn_too_short_to_be_seen_still_counts_as_finished(deck):
    fake = deck.start().fake()
    fake.report("idle", "idle")
    assert not deck.pane(fake.pane)["unseen"]
    fake.print("\x1b]7501;state=working\a\x1b]7501;state=done\a")
    deck.until_pane(fake.pane, status="idle", unseen=True)
