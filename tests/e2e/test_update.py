import os
import shutil
import subprocess
import sys

import pytest

from tests.support.parts import ROOT

pytestmark = [pytest.mark.e2e, pytest.mark.timeout(600)]


def test_update_goes_forward_and_back_under_a_running_pane_and_not_to_what_does_not_start(deck):
    source, venv = deck.folder / "source", deck.folder / "venv"
    for name in ("flockdeck", "themes", "keymaps"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    deck.git("init", "-q", cwd=source)

    def release(tag, version, **more):
        deck.commit(source, **{"flockdeck/__init__.py": f'__version__ = "{version}"\n'}, **more)
        deck.git("tag", "-am", tag, tag, cwd=source)

    release("v0.9.0", "0.9.0")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "-q", f"git+file://{source}@v0.9.0"], check=True)
    deck.program = str(venv / "bin/flockdeck")
    pid = deck.start().panes()[0]["pid"]
    # pip finds its index by the real environment.
    env = {k: v for k, v in os.environ.items() if not k.startswith("FLOCKDECK")}
    assert not deck.json("update", "-check")["available"]
    release("v0.10.0", "0.10.0")
    assert deck.json("update", "-check") == {
        "version": "v0.10.0",
        "available": True,
        "installed": False,
    }
    release("broken", "0.11.0", **{"flockdeck/cli/pane.py": "raise SystemExit('it is broken')"})
    said = deck.run("update", "-version=broken", "-yes", env=env).stderr
    assert "nothing was changed" in said and "it is broken" in said
    for flags, version in (((), "0.10.0"), (("-version=0.9.0", "-yes"), "0.9.0")):
        deck.ok("update", *flags, env=env)
        assert (deck.call("deck.status")["version"], deck.panes()[0]["pid"]) == (version, pid)
