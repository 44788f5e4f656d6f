"""Committing, pushing, and opening a pull request, with the user's own hooks and logins."""

import re
import shutil
import subprocess

from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.git import snapshots
from flockdeck.git.command import Git, nul_ended, some

PATIENCE_SECONDS = 120


def commit(git: Git, message: str) -> str:
    """All that is uncommitted. Returns the commit."""
    if not (entries := snapshots.status(git)):
        raise Failure("conflict", "there is nothing to commit")
    if unmerged := snapshots.unmerged(git):
        raise Failure(
            "conflict", f"resolve the conflicts in {some(unmerged)} first, and `git add` them"
        )
    if unstaged := nul_ended(path for state, path in entries if state[1] != " "):
        from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git.run("--literal-pathspecs", "add", "--all", *from_input, input=unstaged)
    git.run("commit", "--quiet", "--file=-", input=message)
    return git.commit_of("HEAD")


def push(git: Git, branch: str) -> str:
    """Never by force. Returns the remote."""
    remotes = git.run("remote").split()
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    choices = (*(git.ask("config", key) for key in keys), "origin", *remotes[: len(remotes) == 1])
    if not (remote := next((name for name in choices if name in remotes), None)):
        raise Failure(
            "git", "there is no remote to push to; add one with `git remote add origin URL`"
        )
    ref = f"refs/heads/{branch}"
    git.run("push", "--quiet", "--set-upstream", "--", remote, f"{ref}:{ref}")
    return remote


def open_request(git: Git, branch: str, target: str, title: str, body: str) -> str:
    """Push it and ask for it to be merged. Returns the request's address."""
    tool = _tool(git)
    push(git, branch)
    title = title or git.run(
        "log", "-1", "--no-show-signature", "--format=%s", f"refs/heads/{branch}", "--"
    )
    command = {
        "gh": ["pr", "create", f"--head={branch}", f"--base={target}", f"--body={body}"],
        "glab": [
            *("mr", "create", "--yes", f"--source-branch={branch}", f"--target-branch={target}"),
            f"--description={body}",
        ],
    }[tool]
    try:
        done = subprocess.run(
            [tool, *command, f"--title={title}"],
            cwd=git.folder,
            env=git.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure("git", f"{tool} did not finish: {one_line(str(error))[-200:]}") from None
    # gh refuses a second request for a branch, and names the first.
    said = done.stdout + done.stderr
    addresses = re.findall(r"https?://\S+/(?:pull|merge_requests)/[0-9]+", said)
    if not addresses or (done.returncode and "already exists" not in said):
        raise Failure("git", f"{tool} opened no request: {one_line(said[-500:])}")
    return str(addresses[-1])


def _tool(git: Git) -> str:
    urls = git.run("remote", "--verbose").lower()
    known = [tool for tool, host in (("gh", "github"), ("glab", "gitlab")) if host in urls]
    choices = known or ["gh", "glab"]
    if not (tool := next((t for t in choices if shutil.which(t, path=git.env.get("PATH"))), None)):
        raise Failure("not_installed", f"a pull request needs {' or '.join(choices)}; install it")
    return tool
