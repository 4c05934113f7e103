"""The plugin's use of the Python package's client, whose files it carries so that Hermes need install nothing."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._rpc import ANSWER_SECONDS, PROTOCOL, Connection
from .errors import ProcessError, ThroughlineError, VersionError, error_of

__all__ = ["PROTOCOL", "VERSION", "Client", "ThroughlineError", "configured_command"]

VERSION = "0.1.0"
REINSTALL = "run `throughline install hermes` again"


def configured_command() -> list[str]:
    """The command that `throughline install hermes` recorded, else THROUGHLINE_BIN, else the one on PATH."""
    recorded = Path(__file__).with_name("command.json")
    if recorded.exists():
        return [str(word) for word in json.loads(recorded.read_text(encoding="utf-8"))]
    return [os.environ.get("THROUGHLINE_BIN") or "throughline", "rpc"]


class Client(Connection):
    """One child for all the agents of a process."""

    def __init__(self, command: Sequence[str], answer_seconds: float = ANSWER_SECONDS) -> None:
        # Hermes keeps paths and the like in its messages.
        super().__init__(command, answer_seconds, to_json=str)

    def call(self, method: str, **params: Any) -> Any:
        """The method's result."""
        try:
            return self.request(method, params)
        except (ProcessError, VersionError) as error:
            if isinstance(error, VersionError) or isinstance(error.__cause__, OSError):
                raise error_of(error.kind, f"{error}; {REINSTALL}") from error
            raise
