"""Usage in few words, the same in a header as on the command line."""

import time

from flockdeck.protocol.agents import Usage


def count(number: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return f"{number:.0f}"


def file_size(size: int) -> str:
    return f"{count(size)}B"


def context(usage: Usage) -> str | None:
    if usage.context_tokens is None:
        return None
    if not usage.context_size:
        return count(usage.context_tokens)
    return f"{max(1, round(100 * usage.context_tokens / usage.context_size))}%"


def cost(usage: Usage) -> str | None:
    if usage.cost is None:
        return None
    return f"${usage.cost:.2f}" if usage.cost >= 0.005 else "<$0.01"


def allowances(usage: Usage) -> str | None:
    current = [a for a in usage.limits or () if not a.resets or a.resets > time.time()]
    return ", ".join(f"{a.name} {a.percent:.0f}%" for a in current) or None


def clock(when: float) -> str:
    """With the day, unless it is within twenty hours of now."""
    soon = abs(when - time.time()) < 20 * 3600
    return time.strftime("%H:%M" if soon else "%a %d %b %H:%M", time.localtime(when))
