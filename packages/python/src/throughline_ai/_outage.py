"""What an adapter remembers of its failures, so that it logs each once and does not wait for it again and again.

While the store fails, the model is sent the last request that the program remembers and all that came since. While the
program cannot start or does not answer, it is sent the whole history, which may exceed its window.
"""

import time

from ._rpc import logger
from .errors import ThroughlineError

# These are about one history, and say nothing of the store or the program.
OF_ONE_HISTORY = ("input", "cannot_fit", "not_found", "ambiguous")
# A call that failed slowly is not repeated for so many times as long.
PAUSE_FACTOR = 5
SLOW_SECONDS = 2
LONGEST_PAUSE_SECONDS = 60


class Outage:
    def __init__(self) -> None:
        # The failure of the store or the program that has not ended yet.
        self.error: ThroughlineError | None = None
        self._paused_until = 0.0
        self._logged: set[str] = set()

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def note(self, error: ThroughlineError, seconds: float) -> None:
        if error.kind in OF_ONE_HISTORY:
            if error.kind not in self._logged:
                logger.warning("Throughline left a history as it is: %s", error)
            self._logged.add(error.kind)
            return
        if self.error is None:
            logger.warning("Throughline has failed, so nothing new is archived or left out until it is back: %s", error)
        self.error = error
        if seconds >= SLOW_SECONDS:
            self._paused_until = time.monotonic() + min(seconds * PAUSE_FACTOR, LONGEST_PAUSE_SECONDS)

    def end(self) -> None:
        if self.error is not None:
            logger.info("Throughline is back, and archives what came meanwhile")
        self.error = None
