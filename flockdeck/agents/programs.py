"""What runs in a pane, and what it is doing: the workspace's two questions, answered."""

import importlib.util
import shlex
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from flockdeck.agents import command, entries, limits, roles, status
from flockdeck.agents.adapter import Adapter, Setting, Wiring, adapter_named
from flockdeck.agents.consent import TEAM_COMMANDS
from flockdeck.client.errors import Failure
from flockdeck.client.paths import Paths
from flockdeck.client.text import as_lines
from flockdeck.config.agent import Agent
from flockdeck.config.live import Config
from flockdeck.git.branch import is_set_up, is_worktree_of
from flockdeck.workspace import processes
from flockdeck.workspace.environment import Environment
from flockdeck.workspace.launcher import SETUP, Launch
from flockdeck.workspace.pane import Pane
from flockdeck.workspace.records import Lifetime, PaneRecord, Project, Prompt
from flockdeck.workspace.verdict import Verdict

MAX_TASK = 4000  # characters of it that are kept, for briefings and batons
TASK_SECONDS = 10.0  # an agent may show its empty prompt this long before it takes up its task


class Programs:
    def __init__(self, config: Config, environment: Environment, lifetime: Lifetime) -> None:
        self._config, self.environment, self._lifetime = config, environment, lifetime
        #: The team's layer gives the words.
        self.brief: Callable[[PaneRecord], str] = lambda _: ""
        self.projects: Mapping[str, Project] = {}
        self._paths = Paths()
        self._catalog = config.follow(entries.load_catalog)
        self._roles = config.follow(roles.load_roles)
        self._has_mcp = importlib.util.find_spec("mcp") is not None
        for agent in self.catalog.values():
            adapter_named(agent.adapter)  # import them now, not while the user types

    @property
    def catalog(self) -> entries.Catalog:
        return self._catalog.value

    @property
    def roles(self) -> roles.Roles:
        return self._roles.value

    def is_installed(self, agent: Agent, project: str | None) -> bool:
        env = self.environment.of_project(project)
        return bool(entries.locate(agent, env["PATH"], env))

    def default_agent(self, project: str | None) -> str:
        """`-agent`'s, the config's, or the first that is installed."""
        installed = (
            name for name, agent in self.catalog.items() if self.is_installed(agent, project)
        )
        chosen = self._lifetime.agent or self._config.settings.defaults.agent
        return chosen or next(installed, next(iter(self.catalog)))

    def usable(self, name: str, project: str | None) -> Agent:
        agent = entries.lookup(self.catalog, name)
        if not self.is_installed(agent, project):
            lack = "set up" if agent.wire and not agent.acp else "installed"
            message = f"{agent.name} is not {lack}; to get it, {entries.how_to_get(agent)}"
            raise Failure("not_installed", message)
        return agent

    def agent_of(self, pid: int) -> str | None:
        """The agent that this process is, if it is one."""
        names = set(processes.program_names(pid))
        return next((n for n, agent in self.catalog.items() if names & {*agent.processes}), None)

    # Starting

    def adapter(self, record: PaneRecord) -> Adapter:
        agent = self.catalog.get(record.agent or "")
        return adapter_named(agent.adapter if agent else None)

    def approved(self, record: PaneRecord) -> tuple[str, ...]:
        return TEAM_COMMANDS if self.projects[record.project].approves_commands else ()

    def setting(self, record: PaneRecord) -> Setting:
        agent = entries.lookup(self.catalog, record.agent or "")
        extends_trust = bool(self.projects[record.project].extends_trust)
        return Setting(
            record,
            env=self.environment.of_project(record.project) | agent.env | record.env,
            words=command.fill([*agent.command, *agent.args], {}),
            folder=Path(self._paths.state, "agents", agent.adapter or ""),
            hook=shlex.join([self._paths.hook, agent.adapter or ""]),
            brief=self.brief,
            mcp=(f"{self._paths.bin}/flockdeck", "mcp") if self._has_mcp and agent.mcp else (),
            approved=self.approved(record),
            inherits_trust=extends_trust and is_worktree_of(record.cwd, record.project),
        )

    def launch(self, record: PaneRecord, prompt: str) -> Launch:
        if not record.agent:
            if prompt or record.model or record.thinking or record.max_turns or record.max_time:
                message = "a prompt, a model, a thinking level or a cap needs an agent; add --agent"
                raise Failure("usage", message)
            shell = self._config.settings.shell or [self.environment.shell(record.project)]
            return Launch(record.command or shell, {})
        agent = self.check(record, prompt)
        record.task = record.task[:MAX_TASK]
        if not record.resumable:
            has_ids = agent.adapter or entries.uses(agent, "new")
            record.session, record.transcript = str(uuid.uuid4()) if has_ids else None, None
        wiring, briefing = self._wire(agent, record), self.brief(record)
        context = (
            "" if wiring.briefs else f"<flockdeck-context>\n{briefing}\n</flockdeck-context>\n\n"
        )
        if prompt and not entries.takes_task(agent):
            typed = as_lines(context + prompt)
            others = (held for held in record.prompts if not held.is_task)
            record.prompts = [Prompt(text=typed, by=record.parent, is_task=True), *others]
        values = {
            "prompt": prompt,
            "task": prompt and context + prompt,
            "briefing": briefing,
            "model": record.model or "",
            "thinking": record.thinking or "",
            "new": "" if record.resumable else record.session or "",
            "resume": record.session or "" if record.resumable else "",
            "pane": record.id,
            "cwd": record.cwd,
        }
        template = [agent.command[0], *agent.args, *agent.command[1:]]
        return Launch(
            command.fill(template, values, wiring.words),
            agent.env | record.env | wiring.env,
            TASK_SECONDS if prompt and command.WIRING in agent.command else 0.0,
        )

    def check_recordable(self, record: PaneRecord) -> None:
        if type(self.adapter(record)).transcript is Adapter.transcript:
            what = record.agent or record.name
            raise Failure("usage", f"{what} stores no conversation that flockdeck can record")

    def check(self, record: PaneRecord, prompt: str) -> Agent:
        agent = self.usable(record.agent or "", record.project)
        if record.recording:
            self.check_recordable(record)
        if record.model:
            entries.check_model(agent, record.model)
        if record.thinking:
            entries.check_thinking(agent, record.thinking)
        if prompt and not (entries.takes_task(agent) or agent.rules):
            message = f"{agent.name} cannot take a task; put {{prompt}} in its command"
            raise Failure("usage", message)
        return agent

    def _wire(self, agent: Agent, record: PaneRecord) -> Wiring:
        if command.WIRING not in agent.command:
            return Wiring(briefs=False)
        try:
            return self.adapter(record).wire(self.setting(record))
        except (OSError, ValueError, TypeError) as error:
            message = f"cannot join our hooks to the settings of {agent.name}: {error}"
            raise Failure("spawn_failed", message) from None

    async def run(self, record: PaneRecord, arguments: list[str]) -> str:
        """The pane's agent's program, aside. Returns what went wrong, or nothing."""
        program = str(self.usable(record.agent or "", record.project).command[0])
        return await processes.run([program, *arguments], self.setting(record).env, record.cwd)

    # Judging

    def judge(self, pane: Pane) -> Verdict:
        record, now = pane.record, time.time()
        if not pane.running:
            ended = status.ended(pane.exit_code)
            failed = record.setting_up and pane.exit_code and not is_set_up(record.cwd)
            return ended._replace(reason=f"set-up failed, {ended.reason}") if failed else ended
        if record.setting_up:
            words = processes.arguments(pane.pid or 0)
            if not words or SETUP in words[:4]:  # one that is ending has none
                return Verdict("starting", "setting up", "process", expires=1.0)
            record.setting_up, record.owed_prompt, pane.started = False, "", now
        name, job = record.agent, None
        if record.is_shell:
            leader, job = pane.foreground(), ""
            if leader and leader != pane.pid:
                name = self.agent_of(leader)
                job = next(iter(processes.program_names(leader)), "a job")
        agent = self.catalog.get(name or "")
        verdict = status.judge(
            status.Evidence(
                *(pane.screen, agent, now - pane.started, job, pane.hooked),
                now=now,
                silence=now - pane.printed,
                begun=pane.begun,
                turn_began=pane.turn_began,
            )
        )._replace(agent=name if agent else None)
        if record.frozen or (record.cap_reason and verdict.status == "idle"):
            return verdict._replace(status="blocked", reason=record.cap_reason, source="cap")
        if verdict.status == "idle" and pane.task_due:
            pane.rested = pane.rested if pane.verdict.source == "task" else now
            if (left := pane.rested + pane.task_due - now) > 0:
                return verdict._replace(status="starting", source="task", expires=left)
            pane.task_due = 0.0
        if verdict.limited:
            said = record.since if record.status == "blocked" else now
            known = pane.verdict.until if pane.verdict.reason == verdict.reason else None
            return verdict._replace(until=known or limits.reset_time(verdict.reason, said))
        return verdict
