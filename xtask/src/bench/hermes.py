"""Times Hermes' own compressor on a Chat Completions list, with its model call stubbed out.

Prints the median in milliseconds.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from agent import context_compressor

RUNS = 7


def answer_at_once(**_request: object) -> SimpleNamespace:
    message = SimpleNamespace(content="## Goal\nFinish the work.\n\n## Progress\nMuch was done.")
    return SimpleNamespace(choices=[SimpleNamespace(message=message, finish_reason="stop")])


def milliseconds(history: str) -> float:
    messages = json.loads(history)
    compressor = context_compressor.ContextCompressor("stub", quiet_mode=True, config_context_length=1_000_000)
    start = time.perf_counter()
    compressed = compressor.compress(messages)
    elapsed = time.perf_counter() - start
    if not any("Much was done" in str(message.get("content")) for message in compressed):
        sys.exit("the compressor did not use the stub's summary")
    return elapsed * 1000


if __name__ == "__main__":
    vars(context_compressor)["call_llm"] = answer_at_once
    text = Path(sys.argv[1]).read_text(encoding="utf-8")
    print(statistics.median(milliseconds(text) for _ in range(RUNS)))
