"""Running git. It waits for the disk, so call it in a thread."""

import subprocess
from collections.abc import Mapping

from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line

PATIENCE_SECONDS = 600


class Git:
    def __init__(self, folder: str, env: Mapping[str, str]) -> None:
        self.folder = folder
        # With one of these inherited, every folder would be the same repository.
        aimed = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
        self._env = {name: value for name, value in env.items() if name not in aimed}
        self._env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}

    def run(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                ["git", "-C", self.folder, "-c", "core.quotePath=false", *arguments],
                env=self._env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=PATIENCE_SECONDS,
                start_new_session=True,
            )
        except OSError as error:
            raise Failure("git", f"cannot run git: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise Failure("git", f"git {arguments[0]} did not end in time") from None
        if done.returncode:
            raise Failure("git", f"git {arguments[0]} failed: {one_line(done.stderr[-500:])}")
        return done.stdout.removesuffix("\n")

    def ask(self, *arguments: str) -> str:
        """For what may have no answer, as outside a repository."""
        try:
            return self.run(*arguments)
        except Failure:
            return ""
