"""Styles as one terminal can show them: in its depth of colour, on the theme's ground."""

from collections.abc import Callable
from functools import lru_cache

from rich.color import Color, ColorSystem

from flockdeck.config.theme import Theme
from flockdeck.terminal.style import Style, pen

_SYSTEMS = {4: ColorSystem.STANDARD, 8: ColorSystem.EIGHT_BIT}


def tinter(depth: int, theme: Theme) -> Callable[[Style], Style]:
    ground = [
        "" if name == "default" else ";".join(Color.parse(name).get_ansi_codes(is_foreground))
        for name, is_foreground in ((theme.foreground, True), (theme.background, False))
    ]

    @lru_cache(maxsize=4096)
    def tint(style: Style) -> Style:
        now = pen(style)
        now = now._replace(
            fg=_reduce(now.fg or ground[0], depth), bg=_reduce(now.bg or ground[1], depth)
        )
        if depth < 8:  # such a terminal would misread the forms with colons
            now = now._replace(underline=now.underline[:1], underline_color="")
        return now.style

    return tint


def _reduce(code: str, depth: int) -> str:
    if depth == 0:
        return ""
    if depth == 24 or ";" not in code:
        return code
    plane, _, *numbers = map(int, code.split(";"))
    color = Color.from_rgb(*numbers) if len(numbers) == 3 else Color.from_ansi(numbers[0])
    if depth == 8 and len(numbers) == 1:
        return code
    return ";".join(color.downgrade(_SYSTEMS[depth]).get_ansi_codes(foreground=plane == 38))
