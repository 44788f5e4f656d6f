"""The agents that can be started: a file each in `catalog/`, with the user's config laid over."""

import contextlib
import os
import shutil
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from flockdeck.agents import keys
from flockdeck.client.errors import GET_EXTRAS, Failure
from flockdeck.config.agent import Agent
from flockdeck.config.files import bad_file, read_toml, validate
from flockdeck.config.settings import Settings

Catalog = dict[str, Agent]

_CATALOG = Path(__file__).with_name("catalog")


def load_catalog(settings: Settings, folder: Path, notes: list[str]) -> Catalog:
    shipped = {
        path.stem: validate(Agent, read_toml(path), path) for path in _CATALOG.glob("*.toml")
    }
    shipped = {
        name: laid_over(shipped.get(own.extends or "", own), own, id=name)
        for name, own in shipped.items()
    }
    # Those that we know best come first, as the first that is installed is the default.
    order = sorted(
        shipped,
        key=lambda n: (not shipped[n].tested, not shipped[n].vendor, not takes_task(shipped[n]), n),
    )
    order.sort(key=lambda n: (bool(shipped[n].wire), bool(shipped[n].acp)))
    catalog = {name: shipped[name] for name in order}
    for name, own in settings.agents.items():
        base = catalog.get(own.extends or name, Agent())
        if base.wire and own.command and not own.extends:
            base = Agent()  # the user's own program, which only shares the name
        shown = own.name or (name if own.extends else base.name or name)
        agent = laid_over(base, own, id=name, name=shown)
        if fault := _fault(name, agent, catalog):
            raise bad_file(folder / "config.toml", f"agents.{name}.{fault}")
        catalog[name] = agent
    if settings.defaults.agent and settings.defaults.agent not in catalog:
        notes.append(f"defaults.agent: there is no agent {settings.defaults.agent!r}")
    return catalog


def laid_over(base: Agent, own: Agent, **more: str) -> Agent:
    changes = {field: getattr(own, field) for field in own.model_fields_set}
    return base.model_copy(update=changes | more)


@cache
def has_chat() -> bool:
    return all(map(find_spec, ("acp", "prompt_toolkit", "pydantic_ai")))


def _fault(name: str, agent: Agent, catalog: Catalog) -> str:
    if agent.extends and agent.extends not in catalog:
        return f"extends: choose from {', '.join(catalog)}"
    if not (agent.command and isinstance(agent.command[0], str)):
        return f'command: give the program first, as in ["{name}", "{{prompt}}"]'
    if agent.adapter not in (None, *(other.adapter for other in catalog.values())):
        return f"adapter: there is none named {agent.adapter!r}"
    return ""


def locate(agent: Agent, search_path: str | None = None) -> str | None:
    """Its program, or its API's address, if it can be started."""
    if agent.wire and not has_chat():
        return None
    if agent.wire and not agent.acp:
        with contextlib.suppress(Failure):  # its pane will say what is wrong
            if keys.is_needed(agent) and not keys.find(agent):
                return None
        return agent.base_url or None
    program = os.path.expanduser(str((agent.acp or agent.command)[0]))
    return shutil.which(program, path=agent.env.get("PATH", search_path))


def uses(agent: Agent, placeholder: str) -> bool:
    return any(f"{{{placeholder}}}" in "".join(part) for part in agent.command)


def takes_task(agent: Agent) -> bool:
    return uses(agent, "prompt") or uses(agent, "task")


def lookup(catalog: Catalog, name: str) -> Agent:
    if name not in catalog:
        message = f"there is no agent {name[:80]!r}; choose from {', '.join(catalog)}"
        raise Failure("not_found", message, {"agents": list(catalog)})
    return catalog[name]


def check_model(agent: Agent, model: str) -> None:
    if "{model}" not in str(agent.acp or agent.command):
        raise Failure("usage", f"{agent.name} takes no model; put {{model}} in its command")
    known = not agent.models or any(fnmatchcase(model, pattern) for pattern in agent.models)
    if not known or model.startswith("-"):
        choices = ", ".join(named_models(agent))
        raise Failure("not_found", f"{agent.name} has no model {model!r}; choose from {choices}")


def check_thinking(agent: Agent, level: str) -> None:
    if not agent.thinking:
        raise Failure("usage", f"{agent.name} takes no thinking level; leave it out")
    if level not in agent.thinking:
        choices = ", ".join(agent.thinking)
        raise Failure(
            "usage", f"{agent.name} has no thinking level {level!r}; choose from {choices}"
        )


def named_models(agent: Agent) -> list[str]:
    return [model for model in agent.models if "*" not in model]


def how_to_get(agent: Agent) -> str:
    if agent.wire and not has_chat():
        return GET_EXTRAS
    if agent.wire and not agent.acp:
        words = f"set {agent.id}" if agent.base_url else f"endpoint {agent.id} URL"
        return f"run `flockdeck keys {words}`"
    return f"run `{agent.install}`" if agent.install else f"put {agent.command[0]} on the PATH"
