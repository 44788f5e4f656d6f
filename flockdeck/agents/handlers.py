"""Opening panes: those that the user asks for, and a project's first."""

import os

from flockdeck.agents.programs import Programs
from flockdeck.client.errors import Failure
from flockdeck.client.text import one_line
from flockdeck.config.files import plain
from flockdeck.protocol.panes import PaneInfo, PaneNew, Side
from flockdeck.protocol.registry import Caller, handler
from flockdeck.workspace import reach, restore
from flockdeck.workspace.pane import Pane
from flockdeck.workspace.records import PaneRecord, Project, folder_name
from flockdeck.workspace.workspace import Workspace


class Opener:
    def __init__(self, workspace: Workspace, programs: Programs) -> None:
        self.workspace, self.programs = workspace, programs

    @handler
    async def new(self, caller: Caller, request: PaneNew) -> PaneInfo:
        workspace = self.workspace
        command = ["/bin/sh", "-c", request.script] if request.script else request.command
        if sum(map(bool, (request.agent, request.command, request.script))) > 1:
            raise Failure("usage", "give an agent or a command, not both")
        async with workspace.changing:
            if caller.project:
                await restore.open_project(workspace, caller.project)
            beside = reach.find(workspace, caller, request.beside) if request.beside else None
            project = (
                workspace.projects[beside.record.project]
                if beside
                else reach.project_of(workspace, caller)
            )
            agent = request.agent and plain(request.agent)
            if (request.prompt or request.model or request.thinking) and not (agent or command):
                agent = self.programs.default_agent()
            record = PaneRecord(
                name=request.name or self.free_name(project, agent, command),
                project=project.path,
                cwd=os.path.realpath(os.path.join(caller.cwd or project.path, request.cwd))
                if request.cwd
                else project.path,
                agent=agent,
                model=request.model,
                thinking=request.thinking and plain(request.thinking),
                max_turns=request.max_turns,
                max_time=request.max_time,
                command=command,
                users_own=not (agent or request.command),
                passing=request.passing,
                env=request.env,
                size=request.size or (80, 24),
                pinned=bool(request.size),
            )
            split = request.split and self.place(project, caller, beside, request.split)
            pane = await workspace.open_pane(record, prompt=request.prompt, split=split)
            return workspace.describe(pane)

    def place(
        self, project: Project, caller: Caller, beside: Pane | None, side: Side
    ) -> tuple[Pane, Side] | None:
        """Beside the pane named, the caller's own, or the one that a window last focused."""
        panes = self.workspace.panes
        own = panes.get(caller.pane or "")
        if not beside and own and own.record.project == project.path:
            beside = own
        if not beside and project.active_tab:
            beside = panes[project.active_tab.focus]
        return (beside, side) if beside else None

    def free_name(self, project: Project, agent: str | None, command: list[str]) -> str:
        """`claude`, then `claude-2`: a name that can stand for the pane's id."""
        name = base = one_line(agent or (folder_name(command[0]) if command else "shell"))[:50]
        taken = {pane.record.name for pane in self.workspace.panes_of(project)}
        number = 1
        while name in taken:
            number += 1
            name = f"{base}-{number}"
        return name

    async def open_first(self, project: Project, shell: bool) -> None:
        """The default agent; or a shell, which says how to get one if that is the reason."""
        agent, greeting = None if shell else self.programs.default_agent(), ""
        if agent:
            try:
                self.programs.usable(agent)
            except Failure as failure:
                agent = None
                lines: tuple[str, ...] = (
                    "No agent to start, so here is a shell.",
                    f"{one_line(failure.message)}.",
                )
                lines += ("`flockdeck agents` lists the others.",)
                greeting = "".join(f"\x1b[2m{line}\x1b[m\r\n" for line in (*lines, ""))
        name = self.free_name(project, agent, [])
        record = PaneRecord(
            name=name, project=project.path, cwd=project.path, agent=agent, users_own=not agent
        )
        await self.workspace.open_pane(record, greeting=greeting)
