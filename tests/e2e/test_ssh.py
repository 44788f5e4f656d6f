import getpass
import os
import shlex
import socket
import subprocess

import pytest

from tests.support.parts import need, until

pytestmark = pytest.mark.e2e


@pytest.fixture
def log_in(deck):
    """Runs `flockdeck` through a real sshd on loopback, and returns the terminal."""
    keys = deck.folder / "ssh"
    keys.mkdir()
    for name in ("host", "user"):
        subprocess.run(
            [need("ssh-keygen"), "-qN", "", "-t", "ed25519", "-f", keys / name], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    (keys / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\n"
        f"PidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\n"
        f"SetEnv HOME={deck.env['HOME']}\n"
    )
    options = [f"UserKnownHostsFile={keys}/known", "StrictHostKeyChecking=no", "IdentityAgent=none"]
    ssh = [need("ssh"), "-tF", "/dev/null", "-i", keys / "user", *(f"-o{o}" for o in options)]
    program = ["env", "-i", *(f"{k}={v}" for k, v in deck.env.items()), deck.program, "-shell"]
    remote = f"cd {shlex.quote(str(deck.project))} && {shlex.join(program)}"
    command = [need("sshd"), "-De", "-f", keys / "config"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        assert b"listening" in server.stderr.readline()
        yield lambda: deck.terminal([*ssh, f"-p{port}", f"{getpass.getuser()}@127.0.0.1", remote])
        server.terminate()


def test_a_lost_connection_loses_nothing(deck, log_in):
    window = log_in()
    window.see("ready>")
    window.command(f"|{need('vim')} -u NONE notes\r")
    window.see('"notes"')
    window.type("iunsaved words")
    window.see("unsaved words")
    pids = [pane["pid"] for pane in deck.panes()]

    window.process.kill()
    until(lambda: deck.call("deck.status")["windows"] == 0)
    again = log_in()
    again.see("unsaved words")
    assert [pane["pid"] for pane in deck.panes()] == pids
    again.type(", and more")
    again.see("and more")
    again.type("\x1b[27u:wq\r")
    until((deck.project / "notes").exists)
    until(lambda: (deck.project / "notes").read_text() == "unsaved words, and more\n")
