"""The real Claude Code on a mock model, in a network namespace that has only loopback."""

import json
import subprocess
import sys

import pytest

from tests.support import mock_model
from tests.support.parts import absent, need, need_package, until

pytestmark = pytest.mark.e2e

OFFLINE = {
    "ANTHROPIC_BASE_URL": "http://127.0.0.1:8765",
    "ANTHROPIC_AUTH_TOKEN": "made-up-key",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}


@pytest.fixture
def offline(deck):
    """The deck, running where Claude Code is installed and the mock is all that it can reach."""
    claude = need_package("@anthropic-ai/claude-code") / "bin" / "claude.exe"
    isolated = [need("unshare"), "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"]).returncode:
        absent("network namespaces are not allowed here")
    user = deck.folder / "user"
    wrapper = user / "bin" / "claude"
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\nexec "{claude}" --permission-mode manual "$@"\n')
    wrapper.chmod(0o755)
    trusted = {str(deck.project): {"hasTrustDialogAccepted": True}}
    (user / ".claude.json").write_text(
        json.dumps({"hasCompletedOnboarding": True, "projects": trusted})
    )
    (deck.home / "config.toml").unlink()
    deck.git_init()
    deck.env |= OFFLINE | {"PATH": f"{user}/bin:/usr/bin:/bin", "SHELL": need("bash")}
    script = '"$1" link set lo up && "$2" -detach && exec "$3" "$4" --log "$5"'
    parts = [
        need("ip"),
        deck.program,
        sys.executable,
        mock_model.__file__,
        deck.folder / "requests",
    ]
    command = [*isolated, "sh", "-c", script, "-", *parts]
    with subprocess.Popen(command, env=deck.env, cwd=deck.project, stdout=subprocess.PIPE) as mock:
        assert any(line.startswith(b"http://") for line in mock.stdout)
        yield deck
        mock.terminate()


def ask(window, prompt):
    window.type(f"\x1b[200~{prompt}\x1b[201~")
    window.see(prompt[:40])
    window.type("\r")


def approve(deck, window):
    deck.until_pane("claude", status="waiting")
    window.see("Do you want to proceed?")
    window.see("▲ 1 needs you")

    def taken():
        if deck.pane("claude")["status"] == "waiting":
            window.type("\r")  # it ignores an answer that comes too soon after the question
            return False
        return True

    window.until(taken)


def test_claude_code_spawns_a_helper_and_both_are_on_the_team(offline):
    deck, window = offline, offline.attach(size=(160, 40))
    deck.until_pane("claude", status="idle")
    ask(window, "RUN: flockdeck spawn -split SLOW 3")
    approve(deck, window)
    window.see("claude-2")
    deck.until_pane("claude-2", status="working")
    deck.until_pane("claude-2", status="idle")
    window.see("slow line 6")

    lead, helper = deck.json("--project", ".", "team")
    assert (lead["agent"], helper["agent"], helper["parent"]) == ("claude", "claude", lead["pane"])
    deck.until_pane("claude", status="idle")
    ask(window, "RUN: flockdeck team")
    approve(deck, window)
    requests = deck.folder / "requests"
    until(lambda: f"{lead['pane']} (you)" in requests.read_text())
    assert f"The agent in pane {lead['pane']} started you" in requests.read_text()


def test_claude_code_takes_shift_enter_and_runs_on_through_a_restart(offline):
    deck, window = offline, offline.attach()
    deck.until_pane("claude", status="idle")
    window.see("❯")
    window.type("first")
    window.see("❯\xa0first")
    deck.ok("restart")
    until(lambda: deck.call("deck.status")["windows"] == 1)
    window.type("\x1b[13;2u")
    window.type("SLOW 60")
    window.see("  SLOW 60")
    deck.until_pane("claude", status="idle", draft=True)
    window.type("\r")
    window.see("◐ claude")
    window.see("slow line 1")
    window.type("\x1b")
    window.see("Interrupted")
    deck.until_pane("claude", status="idle")


def test_claude_code_with_a_command_in_the_background_is_still_working(offline):
    deck, window = offline, offline.attach()
    deck.until_pane("claude", status="idle")
    ask(window, 'TOOL: Bash {"command": "touch x; sleep 600", "run_in_background": true}')
    approve(deck, window)
    deck.until_pane("claude", status="working", reason="1 shell still running")
    assert "still working" in deck.run("pane", "close", "claude").stderr, window.text
