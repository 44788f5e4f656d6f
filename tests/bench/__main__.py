"""flockdeck beside tmux: each attached to a PTY, given the same work in turn, in one run."""

import argparse
import contextlib
import os
import platform
import statistics
import tempfile
from pathlib import Path

from tests.bench.alone import ALONE
from tests.bench.subjects import Flockdeck, Tmux
from tests.bench.work import WORK, write_inputs
from tests.support.deck import Deck


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="words in the names of the rows to run")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name)
        write_inputs(folder)
        print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {Tmux.version()}")
        print(f"| Work, median of {options.rounds} | flockdeck | tmux | Ratio |\n|---|---|---|---|")
        for title, unit, measure in WORK:
            if not options.only or any(word in title for word in options.only):
                with Flockdeck(folder) as ours, Tmux(folder) as theirs:
                    rounds = [(measure(ours), measure(theirs)) for _ in range(options.rounds)]
                a, b = map(statistics.median, zip(*rounds, strict=True))
                print(f"| {title} | {a:.3g} {unit} | {b:.3g} {unit} | {a / b:.2f} |", flush=True)
        print("\n| Work | Beside | Time | Its time | Ratio |\n|---|---|---|---|---|")
        for measure in ALONE:
            if not options.only or measure.__name__ in options.only:
                with contextlib.closing(Deck(folder / measure.__name__)) as deck:
                    for title, base, a, b in measure(deck):
                        times = f"{1000 * a:.3g} ms | {1000 * b:.3g} ms"
                        print(f"| {title} | {base} | {times} | {a / b:.2f} |", flush=True)


main()
