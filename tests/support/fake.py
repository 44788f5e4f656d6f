"""A scripted stand-in for an agent. It logs its input, and does what is written to its pipe."""

import json
import os
import select
import signal
import subprocess
import sys
import tty

#: What to print at once when the input ends in something.
REPLIES = {}


def main(base):
    tty.setraw(0)
    if not os.path.exists(f"{base}.pipe"):
        os.mkfifo(f"{base}.pipe")
    orders = os.open(f"{base}.pipe", os.O_RDWR)
    with open(f"{base}.log", "ab", 0) as log, open(f"{base}.results", "a", 1) as results:
        signal.signal(signal.SIGWINCH, lambda *_: log.write(b"<resized>"))
        print(json.dumps({"argv": sys.argv[2:], "env": dict(os.environ)}), file=results)
        unread = b""
        while True:
            ready = select.select([0, orders], [], [])[0]
            if 0 in ready:
                log.write(typed := os.read(0, 1 << 16))
                for cue in [cue for cue in REPLIES if typed.endswith(cue.encode())]:
                    obey(REPLIES.pop(cue))
            if orders in ready:
                *lines, unread = (unread + os.read(orders, 1 << 16)).split(b"\n")
                for order in map(json.loads, lines):
                    print(json.dumps(obey(**order)), file=results)


def obey(output=None, run=None, exit=None, cue=None):
    if cue:
        return REPLIES.update({cue: output})
    if exit is not None:
        sys.exit(exit)
    if run is None:
        sys.stdout.buffer.write(bytes.fromhex(output))
        return sys.stdout.buffer.flush()
    done = subprocess.run(run, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return done.returncode, done.stdout, done.stderr


if __name__ == "__main__":
    main(f"{sys.argv[1]}/{os.environ['FLOCKDECK_PANE']}")
