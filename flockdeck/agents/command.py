"""An agent's command line, from its template. A value is never split, and never read again."""

import re
from collections.abc import Sequence

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
WIRING = "{wiring}"


def fill(
    template: Sequence[str | list[str]], values: dict[str, str], wiring: Sequence[str] = ()
) -> list[str]:
    """Braces round a name that is not among the values stay as they are."""
    words: list[str] = []
    for part in template:
        group = [part] if isinstance(part, str) else part
        if part == WIRING:
            words += wiring
        elif all(values.get(name, True) for word in group for name in _PLACEHOLDER.findall(word)):
            for word in group:
                filled = _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), word)
                # A task that starts with a dash must not pass for a flag.
                risky = filled.startswith("-") and not word.startswith("-") and "--" not in words
                words.append(f" {filled}" if risky else filled)
    return words
