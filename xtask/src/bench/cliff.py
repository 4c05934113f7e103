"""Compacts a Chat Completions list with CliffCompaction: `cliff.py HISTORY BUDGET > context.json`."""

import json
import sys
from pathlib import Path

from cliffcompaction.config import Config
from cliffcompaction.dialects.openai_chat import DIALECT
from cliffcompaction.engine import Engine

if __name__ == "__main__":
    history, budget = sys.argv[1:]
    messages = json.loads(Path(history).read_text(encoding="utf-8"))
    prepared = Engine(Config(threshold_tokens=int(budget))).prepare({"messages": messages}, DIALECT)
    context = prepared.outgoing_body()["messages"]
    if len(context) >= len(messages):
        sys.exit("nothing was compacted")
    json.dump(context, sys.stdout)
