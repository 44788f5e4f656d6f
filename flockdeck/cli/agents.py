"""`flockdeck agents`, which needs no deck."""

from pathlib import Path

from flockdeck.agents import entries
from flockdeck.cli.calls import Json, show, table
from flockdeck.cli.syntax import Commands
from flockdeck.client.errors import warn
from flockdeck.client.paths import Paths
from flockdeck.config.live import Config

app = Commands()


@app.add("agents")
def agents(as_json: Json = False) -> None:
    """List the agents and models that can be started, and which are installed."""
    config = Config(Path(Paths().config))
    catalog = config.follow(entries.load_catalog).value
    for problem in config.problems:
        warn(problem)
    data, rows = [], [("ID", "NAME", "MODELS", "TESTED", "INSTALLED")]
    for name, agent in catalog.items():
        path, models = entries.locate(agent), entries.named_models(agent)
        data.append(
            {"id": name, "name": agent.name, "models": models, "thinking": agent.thinking}
            | {"tested": agent.tested or None}
            | {"installed": bool(path), "path": path, "install": agent.install}
        )
        state = "yes" if path else f"no: {entries.how_to_get(agent)}"
        rows.append((name, agent.name, ", ".join(models) or "-", agent.tested or "untested", state))
    show(as_json, data, table(rows))
