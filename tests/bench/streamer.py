"""An agent in the middle of a turn, for ever: a recording's writes, thirty a second."""

import itertools
import json
import os
import sys
import time
import tty

tty.setraw(0)
with open(sys.argv[1]) as file:
    writes = [text.encode() for text in json.load(file)]
for data in itertools.cycle(writes):
    os.write(1, data)
    time.sleep(1 / 30)
