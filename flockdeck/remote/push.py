"""Alerts sent through Apprise, to ntfy, Slack, mail and the rest."""

import asyncio
import logging

import apprise

from flockdeck.config.remote import Bridged
from flockdeck.protocol.questions import QuestionList
from flockdeck.protocol.remote import Alert
from flockdeck.remote.deck import Deck

PAUSES = (1, 2, 5, 15, 60, 240)
MAX_TEXT = 1000


async def serve(deck: Deck, settings: Bridged, alerts: asyncio.Queue[Alert]) -> None:
    logging.getLogger("apprise").disabled = True  # it would log the addresses, which hold secrets
    services = {}
    for number, url in enumerate(settings.urls, 1):
        service = apprise.Apprise()
        if await asyncio.to_thread(service.add, url):
            services[f"push {number} ({url.partition(':')[0]})"] = service
        else:
            await deck.report(
                f"push {number}",
                "Apprise does not know that kind of URL; see `notify.urls`",
                fault=True,
            )
    for name in services:
        await deck.report(name, "ready")
    while alert := await alerts.get():
        for name, service in services.items():
            if name not in alert.sent_to:
                deck.background(_send(deck, name, service, alert, _body(alert, settings)))


def _body(alert: Alert, settings: Bridged) -> str:
    link = (
        f"{settings.remote.address}/#{f'pane={alert.pane}' * bool(alert.pane)}"
        if settings.remote.on
        else ""
    )
    return f"{alert.body[:MAX_TEXT]}\n{link}".strip()


async def _send(deck: Deck, name: str, service: apprise.Apprise, alert: Alert, body: str) -> None:
    for pause in (*PAUSES, None):
        if await asyncio.to_thread(
            service.notify, body, alert.title or "", body_format=apprise.NotifyFormat.TEXT
        ):
            await deck.mark_sent(alert.question, name)
            return await deck.report(name, "the last alert was sent")
        await deck.report(
            name,
            f"an alert was not sent; {'trying again' if pause else 'it was given up'}",
            fault=True,
        )
        await asyncio.sleep(pause or 0)
        if (
            pause
            and alert.question
            and not any(q.id == alert.question for q in await deck.call(QuestionList()))
        ):
            return await deck.report(
                name, "an alert was not sent before its question was answered", fault=True
            )
    return None
