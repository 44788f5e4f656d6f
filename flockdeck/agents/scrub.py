"""Taking secrets out of text that is kept or passed on. It is a best effort."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path

MAX_ENV_FILE = 1 << 20
MIN_SECRET = 6

_SECRET_NAME = r"(?:key|token|secret|passw(?:or)?d|passphrase|credentials?)"
#: Where there is a group, that alone is the secret.
_SHAPES = {
    "private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*?(?:-----END [A-Z ]{0,40}-----|\Z)",
    "key": r"\b(?:(?:sk|rk|pk)[-_][\w-]{16,}|(?:gh[pousr]|github_pat|npm|hf)_\w{20,}"
    r"|(?:glpat|xox[a-z]|pypi)-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,})",
    "token": r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"
    r"|(?i:\b(?:bearer|basic) )((?=[a-z]*[^a-z\s])[\w.~+/=-]{12,})",
    "password": r"://[^\s/:@]{0,100}:([^\s/@]{1,200})@"
    rf"|(?:--[\w-]{{0,20}}?{_SECRET_NAME} +|(?:-u|--user) +[^\s:]{{1,100}}:|sshpass +-p *"
    r"|(?:mysql|mariadb)\w* (?:.{0,200}? )?-p)([^\s<$\[-]\S{3,})",
    "secret": rf"""(?i){_SECRET_NAME}\\?["']? ?[=:] ?\\?["']?(?![\[$<{{])"""
    r"""((?=[^\s"'\\]{0,200}\d)[^\s"'\\,;]{8,})""",
}
_PATTERNS = {kind: re.compile(shape) for kind, shape in _SHAPES.items()}
_WORD = re.compile(r"[A-Za-z0-9+_=-]{24,}")
_SETTING = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*(?:"(.*)"|'(.*)'|(\S+))""", re.MULTILINE)


class Scrubber:
    def __init__(self, env: Mapping[str, str], *folders: str) -> None:
        """It knows the secrets among those variables, and the values in those folders' .env."""
        values = {v for name, v in env.items() if re.search(f"(?i){_SECRET_NAME}", name)}
        for folder in folders:
            values |= _env_file_values(folder)
        self._values = sorted((v for v in values if len(v) >= MIN_SECRET), key=len, reverse=True)
        #: Of each that it has taken out.
        self.kinds: list[str] = []

    def __call__(self, text: str) -> str:
        for value in self._values:
            self.kinds += ["environment"] * text.count(value)
            text = text.replace(value, "[REDACTED: environment]")
        for kind, pattern in _PATTERNS.items():
            text = pattern.sub(partial(self._mark, kind=kind), text)
        return _WORD.sub(lambda w: self._mark(w, "random") if _looks_random(w[0]) else w[0], text)

    def _mark(self, found: re.Match[str], kind: str) -> str:
        self.kinds.append(kind)
        start, end = (at - found.start() for at in found.span(found.lastindex or 0))
        return f"{found[0][:start]}[REDACTED: {kind}]{found[0][end:]}"


def _looks_random(word: str) -> bool:
    """Names change case at each word, and hashes and UUIDs have only one case."""
    kinds = [(char.isupper(), char.isdigit()) for char in word[:200] if char.isalnum()]
    changes = sum(one != other for one, other in pairwise(kinds))
    return len(set(kinds)) == 3 and changes > 0.45 * len(kinds)


def _env_file_values(folder: str) -> set[str]:
    values = set()
    for path in Path(folder).glob(".env*"):
        if path.is_file() and path.suffix not in (".example", ".sample", ".template"):
            try:
                with path.open(encoding="utf-8-sig", errors="replace") as file:
                    settings = _SETTING.findall(file.read(MAX_ENV_FILE))
            except OSError:
                continue
            for name, *forms in settings:
                value = "".join(forms)
                # A plain word such as `development` would be blotted out wherever it stands.
                if not value.isalpha() or re.search(f"(?i){_SECRET_NAME}", name):
                    values.add(value)
    return values
