"""A keymap's file. Which keys and actions there are is the window's to say."""

from flockdeck.config.files import Section


class KeymapFile(Section):
    #: `none` for a keymap that has no prefix.
    prefix: str | None = None
    #: Each table maps a key to an action's name, or to `none`.
    after_prefix: dict[str, str] = {}
    direct: dict[str, str] = {}
