"""Coverage-guided fuzzing of what takes bytes from outside: `python -m tests.fuzz TARGET [FLAGS]`.

The flags are libFuzzer's. Keep what it finds as a case in that part's own tests.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["flockdeck"], enable_loader_override=False):
    from flockdeck.terminal import checkpoint, reading
    from flockdeck.terminal.history import History
    from flockdeck.terminal.input import InputParser
    from flockdeck.terminal.keys import Key, encode_key
    from flockdeck.terminal.mouse import Mouse, encode_mouse
    from tests.support.inside import Inside
    from tests.support.screens import emulate, state_of

# The parsers are regular expressions, which hide their branches from the fuzzer. So a high byte
# stands for a piece of their syntax.
PIECES = [
    *(f"\x1b{start}" for start in ("[", "[?", "[>", "[<", "]", "]8;;", "]7501;state=", "]4;", "O")),
    *(f"\x1b{rest}" for rest in ("]52;c;", "]7;file://", "P+q", "P$q", "\\", "(0", "7", "8", "M")),
    *(f"\x1b[{rest}" for rest in ("200~", "201~", "?1049h", "?1049l", "?6h", "4h", "?7l", "2;3r")),
    *("\x1b[38;2;", "\x1b]11;rgb:", "\r\n", "99999", "界", "👩", "\u200d", "\ufe0f", "\u0301", "🇯"),
]
VALUES = [
    *(None, True, 0, 1, -1, 2**70, 1e308, "", " ", "shell", "T1", "1", "worker", "in-progress"),
    *("\0", "\x1b[2J", "é" * 300, "(", "right", "grid", "idle", [], ["a"], [2, 2], {}, {"": ""}),
]


def expand(data):
    pieces = (
        PIECES[b - 0xD0].encode() if 0 <= b - 0xD0 < len(PIECES) else bytes([b]) for b in data
    )
    return b"".join(pieces)


def output(data):
    columns, rows, cut, wider, taller = (*data[:5], 0, 0, 0, 0, 0)[:5]
    data, size = expand(data[5:]), (2 + columns % 12, 1 + rows % 5)
    whole, split = emulate(data, size=size), emulate(data[:cut], size=size)
    split = checkpoint.load(checkpoint.dump(split), History(100))
    split.feed_bytes(data[cut:])
    split.screen.replies = whole.screen.replies
    assert state_of(whole.screen) == state_of(split.screen)
    whole.screen.resize(1 + taller % 5, 2 + wider % 12)
    whole.feed_bytes(data)
    assert all(len(row.chars) == whole.screen.columns for row in whole.screen.rows)
    reading.read(whole.screen, 100, ansi=True, unwrapped=True)


def typed(data):
    parser, cut, data = InputParser(), sum(data[:1]), expand(data[1:])
    modes = "", "\x1b[>5u\x1b[?1003;1006h", "\x1b[>4;2m\x1b[?1000h"
    for event in (*parser.feed(data[:cut]), *parser.feed(data[cut:]), *parser.flush()):
        for screen in (emulate(text).screen for text in modes):
            if isinstance(event, Key):
                (event.latin.label + encode_key(event, screen)).encode(errors="surrogateescape")
            elif isinstance(event, Mouse):
                inside = event._replace(x=event.x % 1000, y=event.y % 500)
                encode_mouse(inside, screen)


def requests():
    runner = asyncio.Runner()
    inside = runner.run(Inside.start(Path(tempfile.mkdtemp(prefix="fuzz-"))))
    operations = inside.harmless_operations()

    def request(data):
        source = atheris.FuzzedDataProvider(data)
        operation = source.PickValueInList(operations)
        params = {
            name: source.PickValueInList([*VALUES, source.ConsumeUnicode(6)])
            for name, field in operation.model_fields.items()
            if field.is_required() or source.ConsumeBool()
        }
        line = json.dumps({"op": operation.op, "params": params, "project": inside.project})
        for text in (line.encode(), data.replace(b"\n", b"")):
            reply = runner.run(inside.answer(text))
            assert reply.get("error", {}).get("code") != "internal", text

    return request


if __name__ == "__main__":
    target = {"output": lambda: output, "input": lambda: typed, "socket": requests}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, target())
    atheris.Fuzz()
