"""What runs in a pane, and what it is doing: the workspace's two questions, answered."""

import time
from collections.abc import Callable

from flockdeck.agents import command, entries, status
from flockdeck.client.errors import Failure
from flockdeck.config.agent import Agent
from flockdeck.config.live import Config
from flockdeck.workspace import processes
from flockdeck.workspace.environment import Environment
from flockdeck.workspace.launcher import Launch
from flockdeck.workspace.pane import Pane, Verdict
from flockdeck.workspace.records import PaneRecord, Run


class Programs:
    def __init__(
        self, config: Config, environment: Environment, run: Run, brief: Callable[[PaneRecord], str]
    ) -> None:
        self._config, self._environment, self._run, self._brief = config, environment, run, brief
        self._catalog = config.follow(entries.load_catalog)

    @property
    def catalog(self) -> entries.Catalog:
        return self._catalog.value

    def is_installed(self, agent: Agent) -> bool:
        return bool(entries.locate(agent, self._environment.search_path))

    def default_agent(self) -> str:
        """`-agent`'s, the config's, or the first that is installed."""
        installed = (name for name, agent in self.catalog.items() if self.is_installed(agent))
        chosen = self._run.agent or self._config.settings.defaults.agent
        return chosen or next(installed, next(iter(self.catalog)))

    def usable(self, name: str) -> Agent:
        agent = entries.lookup(self.catalog, name)
        if not self.is_installed(agent):
            message = f"{agent.name} is not installed; to get it, {entries.how_to_get(agent)}"
            raise Failure("not_installed", message)
        return agent

    def agent_of(self, pid: int) -> Agent | None:
        """The agent that this process is, if it is one."""
        names = set(processes.program_names(pid))
        return next((a for a in self.catalog.values() if names.intersection(a.processes)), None)

    def launch(self, record: PaneRecord, prompt: str) -> Launch:
        if not record.agent:
            if prompt or record.model:
                raise Failure("usage", "a prompt or a model needs an agent; name one with --agent")
            shell = self._config.settings.shell or [self._environment.shell]
            return Launch(record.command or shell, {})
        agent = self.usable(record.agent)
        if record.model:
            entries.check_model(agent, record.model)
        if prompt and not entries.uses(agent, "prompt"):
            message = f"{agent.name} cannot take a task; put {{prompt}} in its command"
            raise Failure("usage", message)
        values = {
            "prompt": prompt,
            "briefing": self._brief(record),
            "model": record.model or "",
            "pane": record.id,
            "cwd": record.cwd,
        }
        return Launch(command.fill(agent.command, values), agent.env)

    def judge(self, pane: Pane) -> Verdict:
        if not pane.running:
            return status.ended(pane.exit_code)
        agent, job = self.catalog.get(pane.record.agent or ""), None
        if pane.record.is_shell:
            leader, job = pane.foreground(), ""
            if leader and leader != pane.pid:
                agent = self.agent_of(leader)
                job = next(iter(processes.program_names(leader)), "a job")
        evidence = status.Evidence(pane.screen, agent, time.time() - pane.started, job)
        return status.judge(evidence)._replace(agent=bool(agent))
