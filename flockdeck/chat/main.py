"""Putting a chat together."""

import logging
import warnings

from flockdeck.agents import keys
from flockdeck.agents.command import fill
from flockdeck.chat.log import Log
from flockdeck.chat.session import Session
from flockdeck.config.agent import Agent


def _quieten() -> None:
    """The libraries' own remarks would land in the middle of the view."""
    logging.disable()
    warnings.simplefilter("ignore")


async def chat(agent: Agent, model: str | None, log: Log, prompt: str | None) -> None:
    _quieten()
    if agent.acp:
        from flockdeck.chat.structured import connect

        session = Session(log)
        command = fill(agent.acp, {"model": model or ""})
        async with connect(session, command, keys.known(agent)) as mind:
            return await session.run(mind, agent.name, prompt)
    from flockdeck.chat.api import ApiMind
    from flockdeck.chat.wires import Wire

    wire, session = Wire(agent, model), Session(log)
    return await session.run(
        ApiMind(session, wire), f"{agent.name}, {wire.model.model_name}", prompt
    )


async def check(agent: Agent, model: str | None) -> None:
    """One short request, as a pane would make it."""
    from pydantic_ai.direct import model_request
    from pydantic_ai.messages import ModelRequest

    from flockdeck.chat.wires import Wire

    _quieten()
    wire, words = Wire(agent, model), [ModelRequest.user_text_prompt("Say OK.")]
    try:
        await model_request(wire.model, words, model_settings={"max_tokens": 200, "timeout": 30})
    except Exception as error:
        raise wire.failure(error) from None
