"""Photograph the real program in a real xterm, with real agents running on the mock model.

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
from tests.support.offline import Agent, offline
from tests.support.parts import ROOT, need, until


def set_the_scene(deck, network):
    (deck.project / "login.py").write_text("def login(user):\n    return redirect(user.home)\n")
    deck.ok("config", "set", "team_panel", "true")
    deck.ok("config", "set", "shell", "['sh']")
    window = deck.attach(size=(150, 40))
    deck.ok("project", "consent", "--commands")
    deck.ok("config", "set", "wake.on", "false")
    lead = Agent(deck, network, "claude", "--role", "manager", "--prompt", "A LONG plan, please")
    lead.see("End of long answer")
    deck.ok("pane", "close", "shell")
    deck.call("tab.rename", tab="1", name="login")
    titles = ("Redirect to the page asked for", "Bill by the seat", "Describe the login flow")
    for title in (*titles, "Remember the device"):
        deck.user("task.add", title=title)
    token = psutil.Process(deck.pane(lead.pane)["pid"]).environ()  # to spawn as the lead would
    for number, (agent, flags, status) in enumerate(
        [
            ("codex", ["-role", "worker", "-split", "Check it. ESCALATE: pytest -q"], "waiting"),
            ("gemini", ["-role", "worker", "-tab", "billing", "SLOW 600"], "working"),
            ("claude", ["-role", "docs", "-tab", "docs", "Describe it"], "idle"),
        ],
        1,
    ):
        pane = json.loads(deck.ok("spawn", "--json", "-agent", agent, *flags, env=token))["pane"]
        deck.until_pane(pane, status=status)
        deck.user("task.assign", id=number, target=pane)
        deck.user("task.move", id=number, state="in-progress")
    deck.user("task.move", id=3, state="in-review", note="All three pages are done.")
    deck.user("task.set", id=4, after=[1])
    window.command("=")
    window.command("l")
    window.see("━ ▲ worker-1")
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
            time.sleep(9)  # nothing tells when all is drawn, and the notices have gone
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
            with offline(deck, "claude", "codex", "gemini") as network:
                network.start("-shell")
                set_the_scene(deck, network)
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
