"""The agents that can be started: a file each in `catalog/`, with the user's config laid over."""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from flockdeck.client.errors import Failure
from flockdeck.config.agent import Agent
from flockdeck.config.files import bad_file, read_toml, validate
from flockdeck.config.settings import Settings

Catalog = dict[str, Agent]


def load_catalog(settings: Settings, folder: Path, notes: list[str]) -> Catalog:
    files = sorted(Path(__file__).with_name("catalog").glob("*.toml"))
    catalog = {path.stem: validate(Agent, read_toml(path), path) for path in files}
    for name, own in settings.agents.items():
        changes = {field: getattr(own, field) for field in own.model_fields_set}
        agent = catalog.get(name, Agent(name=name)).model_copy(update=changes)
        if not (agent.command and isinstance(agent.command[0], str)):
            fault = f'agents.{name}.command: give the program first, as in ["{name}", "{{prompt}}"]'
            raise bad_file(folder / "config.toml", fault)
        catalog[name] = agent
    return catalog


def locate(agent: Agent, search_path: str | None = None) -> str | None:
    program = os.path.expanduser(str(agent.command[0]))
    return shutil.which(program, path=agent.env.get("PATH", search_path))


def uses(agent: Agent, placeholder: str) -> bool:
    return any(f"{{{placeholder}}}" in "".join(part) for part in agent.command)


def lookup(catalog: Catalog, name: str) -> Agent:
    if name not in catalog:
        message = f"there is no agent {name[:80]!r}; choose from {', '.join(catalog)}"
        raise Failure("not_found", message, {"agents": list(catalog)})
    return catalog[name]


def check_model(agent: Agent, model: str) -> None:
    if not uses(agent, "model"):
        raise Failure("usage", f"{agent.name} takes no model; put {{model}} in its command")
    known = not agent.models or any(fnmatchcase(model, pattern) for pattern in agent.models)
    if not known or model.startswith("-"):
        choices = ", ".join(named_models(agent))
        raise Failure("not_found", f"{agent.name} has no model {model!r}; choose from {choices}")


def named_models(agent: Agent) -> list[str]:
    return [model for model in agent.models if "*" not in model]


def how_to_get(agent: Agent) -> str:
    return f"run `{agent.install}`" if agent.install else f"put {agent.command[0]} on the PATH"
