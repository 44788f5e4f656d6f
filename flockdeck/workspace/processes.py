"""What the system can tell about a pane's processes, and ending them."""

import asyncio
import contextlib
import os
import signal
from pathlib import Path

import psutil

from flockdeck.client.text import one_line
from flockdeck.workspace.keeper import GRACE_SECONDS


def folder_of(pid: int) -> str | None:
    try:
        return os.fsencode(psutil.Process(pid).cwd()).decode(errors="replace") or None
    except psutil.Error:
        return None


def program_names(pid: int) -> list[str]:
    """Its name, then those of its first two words: a script is its interpreter's argument."""
    try:
        process = psutil.Process(pid)
        return [one_line(Path(word).name) for word in (process.name(), *process.cmdline()[:2])]
    except psutil.Error:
        return []


def ancestry(pid: int) -> list[int]:
    """The process, then its parent, and so on up."""
    found = []
    with contextlib.suppress(psutil.Error):
        while pid > 1 and pid not in found:
            found.append(pid)
            pid = psutil.Process(pid).ppid()
    return found


def session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def family(leaders: set[int]) -> list[psutil.Process]:
    """All in those sessions, with their descendants. It reads every process: use a thread."""
    children: dict[int, list[psutil.Process]] = {}
    found: dict[int, psutil.Process] = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            children.setdefault(process.ppid(), []).append(process)
            if session_of(pid) in leaders:
                found[pid] = process
    todo = list(found)
    while todo:
        for child in children.pop(todo.pop(), []):
            found[child.pid] = child
            todo.append(child.pid)
    return list(found.values())


async def end(processes: list[psutil.Process]) -> None:
    """Hang up on them, and kill those that stay."""
    _signal(processes, signal.SIGHUP)
    _signal(processes, signal.SIGCONT)
    for _ in range(int(GRACE_SECONDS / 0.02)):
        if not (processes := list(filter(_runs, processes))):
            return
        await asyncio.sleep(0.02)
    _signal(processes, signal.SIGKILL)


def _runs(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _signal(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil also refuses a pid that has been reused
            process.send_signal(number)
