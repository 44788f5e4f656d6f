"""The environment that a pane's process starts with."""

import contextlib
import os
import pwd
import shlex
import sys
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from flockdeck import __version__
from flockdeck.client import hook
from flockdeck.client.connection import MAX_ADDRESS
from flockdeck.client.instance import python_command
from flockdeck.client.paths import Paths
from flockdeck.client.start import VARIABLES
from flockdeck.workspace.records import PaneRecord

_LEFT_OUT = (
    # The agent that started the deck. With these, Claude Code stops saving its transcript.
    "CLAUDECODE",
    *(f"CLAUDE_CODE_{name}" for name in ("CHILD_SESSION", "ENTRYPOINT", "SESSION_ID")),
    *(f"CLAUDE_CODE_{name}" for name in ("SSE_PORT", "DONT_INHERIT_ENV")),
    # The outer terminal: a program that took itself to be there would use what we do not have.
    *("TERM_*", "TERMCAP", "LC_TERMINAL*", "COLUMNS", "LINES", "WINDOWID", "SSH_TTY", "OLDPWD"),
    *("TMUX", "TMUX_PANE", "STY", "ZELLIJ*", "KITTY_*", "WEZTERM_*", "GHOSTTY_*", "ITERM_*"),
    *("ALACRITTY_*", "KONSOLE_*", "VTE_VERSION", "XTERM_VERSION", "WT_SESSION", "WT_PROFILE_ID"),
    # How this deck was started, and the pane of another deck that it was started in.
    *VARIABLES.values(),
    *(f"FLOCKDECK_{name}" for name in ("DETACHED", "WIRE", "BASE_URL", "KEY_ENV")),
    *(f"FLOCKDECK_{name}" for name in ("AGENT", "MODEL", "ROLE", "OPENCODE")),
    "PERCH_*",
    "HERDR_*",
)


class Environment:
    def __init__(self, inherited: Mapping[str, str], paths: Paths) -> None:
        self._paths = paths
        self.shared = {
            name: value
            for name, value in inherited.items()
            if not any(fnmatchcase(name, pattern) for pattern in _LEFT_OUT)
        }
        self.search_path = f"{paths.bin}{os.pathsep}{inherited.get('PATH', os.defpath)}"
        self.shared |= {
            "PATH": self.search_path,
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "TERM_PROGRAM": "flockdeck",
            "TERM_PROGRAM_VERSION": __version__,
        }
        if len(os.fsencode(paths.ssh_agent)) <= MAX_ADDRESS:
            self.shared["SSH_AUTH_SOCK"] = paths.ssh_agent
        if not os.path.exists(paths.ssh_agent):
            self.use_ssh_agent(inherited.get("SSH_AUTH_SOCK"))
        self._write_commands()

    @property
    def shell(self) -> str:
        with contextlib.suppress(KeyError):
            return self.shared.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell or "/bin/sh"
        return "/bin/sh"

    def in_folder(self, folder: str) -> dict[str, str]:
        """The variables for work in this folder."""
        return self.shared

    def of(self, record: PaneRecord, token: str) -> dict[str, str]:
        both = {
            "API": self._paths.socket,
            "TOKEN": token,
            "PANE": record.id,
            "PANE_NAME": record.name,
            "PROJECT": record.project,
        }
        ours = {"AGENT": record.agent, "MODEL": record.model, "ROLE": record.role}
        return {
            **self.shared,
            "PWD": record.cwd,
            "FLOCKDECK_LAUNCH": str(record.launch),
            "FLOCKDECK_HOOK": self._paths.hook,
            **{f"FLOCKDECK_{name}": value for name, value in (both | ours).items() if value},
            **{f"PERCH_{name}": value for name, value in both.items()},
        }

    def use_ssh_agent(self, socket: str | None) -> None:
        """Point every pane, old or new, at the agent of the login that attached last."""
        link = self._paths.ssh_agent
        if socket and socket != link and os.path.exists(socket):
            with contextlib.suppress(OSError):
                os.symlink(socket, f"{link}.new")
                os.replace(f"{link}.new", link)

    def _write_commands(self) -> None:
        """Put this very installation on every pane's PATH, wherever it lives."""
        commands = {
            f"{self._paths.bin}/flockdeck": python_command("flockdeck"),
            self._paths.hook: [sys.executable, "-I", "-S", hook.__file__],
        }
        new = Path(self._paths.bin, ".new")
        for path, command in commands.items():
            with contextlib.suppress(OSError):  # on a full disk, the last one written serves
                new.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
                new.chmod(0o700)
                new.replace(path)
