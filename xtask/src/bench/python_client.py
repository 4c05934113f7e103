"""Reads a growing request from each line, and prints the milliseconds that `prepare` and `observe` take on it."""

import json
import sys
import time
from typing import Any

from throughline_ai import Throughline, Usage


def main(home: str, window: int) -> None:
    messages: list[dict[str, Any]] = []
    with Throughline(home=home) as line:
        session = line.session("bench")
        for request in sys.stdin.buffer:
            messages += json.loads(request)["messages"][len(messages) :]
            start = time.perf_counter()
            prepared = session.prepare(messages, window=window)
            session.observe(prepared, Usage(input=900, output=2))
            print((time.perf_counter() - start) * 1000, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
