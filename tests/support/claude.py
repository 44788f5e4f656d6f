"""The real Claude Code on a mock model, in a network namespace that has only loopback."""

import contextlib
import json
import subprocess
import sys
from pathlib import Path

from tests.support import mock_model
from tests.support.parts import absent, need, need_package

OFFLINE = {
    "ANTHROPIC_BASE_URL": "http://127.0.0.1:8765",
    "ANTHROPIC_AUTH_TOKEN": "made-up-key",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}


@contextlib.contextmanager
def offline_deck(deck):
    """The deck, running where Claude Code is installed and the mock is all that it can reach."""
    claude = need_package("@anthropic-ai/claude-code") / "bin" / "claude.exe"
    isolated = [need("unshare"), "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"]).returncode:
        absent("network namespaces are not allowed here")
    user = Path(deck.env["HOME"])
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
        try:
            yield deck
        finally:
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
