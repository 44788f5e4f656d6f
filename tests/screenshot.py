"""Photograph the real program in a real xterm, with Claude Code running on the mock model.

With no argument it makes the README's picture. Given a folder, it fills that with every size, dark
and light. It needs what `make e2e` needs, and xvfb, xterm, imagemagick and the DejaVu and
Symbola fonts.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support.deck import Deck
from tests.support.offline import ask, offline
from tests.support.parts import ROOT, need, until


def set_the_scene(deck):
    (deck.project / "login.py").write_text("def login(user):\n    return redirect(user.home)\n")
    deck.ok("config", "set", "team_panel", "true")
    deck.ok("config", "set", "shell", "['sh']")
    window = deck.attach(size=(150, 40))
    deck.until_pane("claude", status="idle")
    ask(window, "Give me a LONG plan for the new login page")
    window.see("End of long answer")
    deck.call("pane.rename", pane="claude", name="lead")
    deck.call("tab.rename", tab="1", name="login")
    token = psutil.Process(deck.pane("lead")["pid"]).environ()  # to spawn as the lead would
    for name, task, status in [
        ("tests", ["-split", "Check the redirect. RUN: pytest -q"], "waiting"),
        ("billing", ["SLOW 600"], "working"),
        ("docs", ["Describe the login flow"], "idle"),
    ]:
        pane = json.loads(deck.ok("spawn", "--json", *task, env=token))["pane"]
        deck.call("pane.rename", pane=pane, name=name)
        deck.see(pane, "❯")
        deck.until_pane(pane, status=status)
    deck.until_pane("docs", unseen=True)
    window.command("-")
    window.type("flockdeck team\r")
    window.see("no role")
    window.command("JJJJ")
    window.command("l")
    window.see("━ ▲ tests")
    window.close()


def photograph(deck, size, light, path):
    ink, ground = ("#2b2f38", "#fbfaf6") if light else ("#d5dae5", "#161922")
    xterm = [need("xterm"), "-fa", "DejaVu Sans Mono", "-fs", "11", "-fg", ink, "-bg", ground]
    xterm += [
        "-b",
        "0",
        "-bw",
        "0",
        "-geometry",
        f"{size[0]}x{size[1]}+0+0",
        "-tn",
        "xterm-256color",
    ]
    command = [need("Xvfb"), "-displayfd", "1", "-screen", "0", "2000x1100x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as display:
        env = deck.env | {"DISPLAY": f":{display.stdout.readline().strip()}"}
        until(lambda: deck.call("deck.status")["windows"] == 0)
        with subprocess.Popen([*xterm, "-e", deck.program], env=env, cwd=deck.project) as terminal:
            until(lambda: deck.call("deck.status")["windows"])
            time.sleep(3)  # nothing tells when the agents and xterm have finished drawing
            width, height = 9 * size[0], 19 * size[1]  # of a cell in that font
            crop = ["-crop", f"{width}x{height}+0+0", "-strip"]
            subprocess.run([need("import"), "-window", "root", *crop, path], env=env, check=True)
            terminal.terminate()
        display.terminate()


def main(folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        deck = Deck(Path(scratch))
        deck.env |= {"HOME": str(deck.folder), "PS1": "$ "}
        try:
            with offline(deck, "claude") as network:
                network.start()
                set_the_scene(deck)
                deck.ok("config", "set", "theme", "dusk")
                if not folder:
                    photograph(deck, (150, 40), False, ROOT / "docs" / "window.png")
                for theme in ("dusk", "paper") if folder else ():
                    deck.ok("config", "set", "theme", theme)
                    for size in ((200, 50), (80, 24), (45, 30)):
                        deck.ok("config", "set", "team_panel", str(size[0] > 100).lower())
                        photograph(deck, size, theme == "paper", f"{folder}/{theme}-{size[0]}.png")
        finally:
            deck.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
