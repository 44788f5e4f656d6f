"""After any mix of things, what a window was sent shows the panes' screens in xterm.js."""

import random

import pytest

from flockdeck.terminal.row import Row
from tests.support import xterm

pytestmark = pytest.mark.e2e

OUTPUT = [
    *("word ", "a longer run of plain text ", "界面", "e\u0301", "✻ ", "😀", "\t", "\b", "\r"),
    *(
        "\r\n",
        "\r\n",
        "\r\nline" * 9,
        "\x1b[K",
        "\x1b[2J",
        "\x1b[H",
        "\x1b[5;9H",
        "\x1b[2L",
        "\x1bM",
    ),
    *(
        "\x1b[31m",
        "\x1b[44m",
        "\x1b[m",
        "\x1b[3P",
        "\x1b[2;6r",
        "\x1b[r",
        "\x1b[?1049h",
        "\x1b[?1049l",
    ),
    "http://example.com/" + "long/" * 12,
]
# Keys that open something over the panes; the last two bring a notice.
COVERS = ["?", ":", "s", "f", "S", "Q", "/word", "Fword", "#", " "]


class Session:
    def __init__(self, deck, seed):
        self.deck, self.pick, self.size = deck, random.Random(seed), (100, 30)
        self.window, first = deck.attach_to_fake(size=self.size)
        self.fakes = [first]
        self.names = iter("ABCDEFGHIJKLMNOPQRSTUVWXYZ")  # short enough for any header
        deck.call("pane.rename", pane=first.pane, name=next(self.names))
        #: For xterm.js: output and resizes, in order.
        self.steps, self.sent = [], 0

    def output(self):
        self.pick.choice(self.fakes).set("".join(self.pick.choices(OUTPUT, k=30)))

    def split(self):
        if len(self.fakes) < 4:
            where = {"beside": self.pick.choice(self.fakes).pane, "name": next(self.names)}
            self.fakes.append(self.deck.fake(split=self.pick.choice(["right", "down"]), **where))
        else:
            pane = self.fakes.pop(self.pick.randrange(4)).pane
            self.deck.call("pane.close", pane=pane, force=True)

    def resize(self):
        with self.window.lock:
            self.take()
            self.steps.append((self.pick.randint(90, 130), self.pick.randint(24, 40)))
            self.window.resize(*self.steps[-1])

    def cover(self):
        keys = self.pick.choice(COVERS)
        self.window.command(keys)
        self.output()
        self.window.type("" if keys in "# " else "\x1b[27u")

    def rearrange(self):
        self.window.command(self.pick.choice("HJKL{}=Mo"))

    def take(self):
        text = self.window.received.decode(errors="ignore")
        self.steps.append(text[self.sent :])
        self.sent = len(text)

    def differences(self):
        """Each pane is found by its header, and compared by cell: a wide character is two."""
        self.take()
        shown = [cells(line) for line in xterm.replay(self.size, self.steps)[-1]]
        wrong = []
        for pane in self.deck.panes():
            title = cells(f" ◇ {pane['name']} ")
            places = [
                (x - 1, y + 1)
                for y, row in enumerate(shown)
                for x in range(1, len(row))
                if row[x : x + len(title)] == title
            ]
            x, y = places[0] if places else (0, 0)
            seen = [
                "".join(row[x : x + pane["cols"]]).rstrip() for row in shown[y : y + pane["rows"]]
            ]
            if seen != self.deck.read(pane["pane"]).split("\n"):
                wrong.append(pane["name"])
        return wrong


def cells(text):
    return Row.parse(text).chars


@pytest.mark.parametrize("seed", range(4))
def test_a_window_shows_its_panes_after_any_mix(deck, seed):
    session = Session(deck, seed)
    moves = [session.output] * 4 + [session.split, session.resize, session.cover, session.rearrange]
    for _ in range(4):
        for move in session.pick.choices(moves, k=15):
            move()
        session.window.until(lambda: not session.differences())
