"""Writes a growing history as JSON without writing its old messages again."""

import dataclasses
from typing import Any, NamedTuple

from ._rpc import Encoded, encode

LIST_KEYS = ("messages", "input", "contents")


class _Written(NamedTuple):
    snapshot: Any
    json: str


class HistoryWriter:
    """Remembers the messages of the last history. One that was changed in place since is written anew."""

    def __init__(self) -> None:
        self._last: list[_Written] = []

    def write(self, history: Any) -> Any:
        """A shape that it does not know stays as it is."""
        if type(history) is list:
            return Encoded(self._list(history))
        if type(history) is not dict:
            return history
        key = next((key for key in LIST_KEYS if type(history.get(key)) is list), None)
        fields = [
            f"{encode(str(name))}:{self._list(value) if name == key else encode(value)}"
            for name, value in history.items()
        ]
        return Encoded(f"{{{','.join(fields)}}}")

    def _list(self, messages: list[Any]) -> str:
        last = self._last
        written = []
        for at, message in enumerate(messages):
            if at < len(last) and last[at].snapshot == message:
                written.append(last[at])
            else:
                json = encode(message)
                written.append(_Written(_snapshot(message), json))
        self._last = written
        return f"[{','.join(message.json for message in written)}]"


@dataclasses.dataclass(eq=False)
class _Number:
    """To Python, 1, 1.0 and True are equal. In JSON they differ."""

    value: float

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self.value) and other == self.value


def _snapshot(value: Any) -> Any:
    """A copy that shares the strings, so that comparing it with the original reads none of them."""
    if value is None or type(value) is str:
        return value
    if type(value) is dict:
        return {key: _snapshot(inner) for key, inner in value.items()}
    if type(value) is list:
        return [_snapshot(inner) for inner in value]
    # An SDK's object gets a stand-in that equals nothing.
    return _Number(value) if type(value) in (bool, int, float) else object()
