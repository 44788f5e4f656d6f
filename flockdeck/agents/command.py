"""An agent's command line, from its template. A value is never split, and never read again."""

import re
from collections.abc import Sequence

_PLACEHOLDER = re.compile(r"\{(prompt|briefing|model|pane|cwd)\}")


def fill(template: Sequence[str | list[str]], values: dict[str, str]) -> list[str]:
    words: list[str] = []
    for part in template:
        group = [part] if isinstance(part, str) else part
        if all(values[name] for word in group for name in _PLACEHOLDER.findall(word)):
            for word in group:
                filled = _PLACEHOLDER.sub(lambda found: values[found[1]], word)
                # A task that starts with a dash must not pass for a flag.
                risky = filled.startswith("-") and not word.startswith("-") and "--" not in words
                words.append(f" {filled}" if risky else filled)
    return words
