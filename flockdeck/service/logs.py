"""The deck's log. It is bounded, and holds tracebacks without their variables."""

import logging
import os

MAX_LOG = 1 << 20


class _BoundedLog(logging.Handler):
    """Writes to standard error, which the keeper shares: so the file is emptied, not renamed."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if os.fstat(2).st_size > MAX_LOG:
                os.ftruncate(2, 0)
            os.write(2, f"{self.format(record)}\n".encode(errors="replace"))
        except OSError:
            pass  # a full disk is no reason to stop


def start_logging() -> None:
    logging.basicConfig(
        handlers=[_BoundedLog()], format="%(asctime)s %(process)d %(levelname)s %(message)s"
    )
