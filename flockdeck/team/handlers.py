"""Starting, listing and closing helpers."""

from flockdeck.agents.handlers import Opener
from flockdeck.client.errors import Failure
from flockdeck.config.files import plain
from flockdeck.protocol.panes import PaneInfo
from flockdeck.protocol.registry import Caller, handler
from flockdeck.protocol.team import Close, Closed, Member, Spawn, Team
from flockdeck.team.briefing import MAX_HELPERS
from flockdeck.workspace import reach, restore
from flockdeck.workspace.layout import Rect
from flockdeck.workspace.pane import Pane
from flockdeck.workspace.records import PaneRecord
from flockdeck.workspace.workspace import Workspace


class TeamHandlers:
    def __init__(self, workspace: Workspace, opener: Opener) -> None:
        self.workspace, self.opener = workspace, opener

    @handler
    async def spawn(self, caller: Caller, request: Spawn) -> PaneInfo:
        workspace, programs = self.workspace, self.opener.programs
        path = _own_project(caller, "spawn")
        if request.shell and (request.agent or request.model):
            raise Failure("usage", "-shell starts no agent; leave out -agent and -model")
        if not (request.shell or request.task.strip()):
            raise Failure("usage", "give the helper a task, as in `flockdeck spawn fix the tests`")
        async with workspace.changing:
            project = await restore.open_project(workspace, path)
            parent = workspace.panes.get(caller.pane or "")
            if parent and parent.record.project != path:
                parent = None
            if parent and not caller.is_user:
                self._check_room(parent)
            agent = None if request.shell else plain(request.agent or programs.default_agent())
            record = PaneRecord(
                name=self.opener.free_name(project, agent, []),
                project=path,
                cwd=parent.cwd if parent else path,
                agent=agent,
                model=request.model,
                parent=parent.id if parent else None,
                users_own=caller.is_user and request.shell,
            )
            split = None
            if request.split:
                side = Rect(0, 0, *parent.record.size).roomier_side if parent else "right"
                split = self.opener.place(project, caller, parent, side)
            prompt = "" if request.shell else request.task
            pane = await workspace.open_pane(record, prompt=prompt, split=split)
            return workspace.describe(pane)

    def _check_room(self, parent: Pane) -> None:
        for above in (parent, *self.workspace.ancestors(parent)):
            is_users_shell = above.record.users_own and above is not parent
            if not is_users_shell and len(self.workspace.below(above)) >= MAX_HELPERS:
                raise Failure(
                    "limit",
                    f"{MAX_HELPERS} panes are already open below {above.record.name}; "
                    "close one that is done with `flockdeck close <pane-id>`",
                )

    @handler
    async def team(self, caller: Caller, request: Team) -> list[Member]:
        _own_project(caller, "team")
        return [
            Member(**self.workspace.describe(pane).model_dump(), self=pane.id == caller.pane)
            for pane in self.workspace.panes_of(reach.project_of(self.workspace, caller))
            if pane.is_agent
        ]

    @handler
    async def close(self, caller: Caller, request: Close) -> Closed:
        workspace = self.workspace
        _own_project(caller, "close")
        async with workspace.changing:
            if request.pane is not None:
                named = reach.find(workspace, caller, request.pane)
                if named.id == caller.pane:
                    raise Failure("forbidden", "a pane cannot close itself; end your turn instead")
                reach.check_may_close(workspace, caller, named, request.force)
                chosen = [named]
            else:
                others = [p for p in reach.visible(workspace, caller) if p.id != caller.pane]
                chosen = [p for p in others if reach.commands(workspace, caller, p) and _done(p)]
            await workspace.close_panes([pane for pane in chosen if not pane.record.locked])
        return Closed(
            closed=[pane.id for pane in chosen if not pane.record.locked],
            locked=[pane.id for pane in chosen if pane.record.locked],
        )


def _own_project(caller: Caller, command: str) -> str:
    if not caller.project:
        message = (
            f"`{command}` works inside a pane; outside, use `flockdeck --project DIR {command}`"
        )
        raise Failure("not_in_pane", message)
    return caller.project


def _done(pane: Pane) -> bool:
    pane.look()
    at_rest = pane.status == "idle" and not pane.verdict.draft
    return pane.exit_code == 0 or (bool(pane.record.agent) and at_rest)
