"""Writes a state.db with Hermes' own SessionDB and compressor, and prints each session's true history as JSON.

It keeps the database open until its stdin closes. Set HERMES_HOME to a scratch folder.
"""

import copy
import json
import random
import sys
from pathlib import Path
from typing import Any

from agent.context_compressor import SUMMARY_PREFIX, ContextCompressor  # type: ignore[import-not-found]
from hermes_state import SessionDB  # type: ignore[import-not-found]

Message = dict[str, Any]

db = SessionDB(Path(sys.argv[1]))
truth: dict[str, list[Message]] = {}


class Conversation:
    def __init__(self, name: str, seed: int, parent: str | None = None, **config: str) -> None:
        self.id = name
        self.config = config
        self.random = random.Random(seed)
        self.context: list[Message] = []
        self.compressor = self.new_compressor()
        db.create_session(name, "cli", model="m", model_config=config, parent_session_id=parent, system_prompt="Rules")
        truth[name] = []

    @staticmethod
    def new_compressor() -> Any:
        compressor = ContextCompressor("m", config_context_length=64_000, quiet_mode=True)
        compressor.tail_token_budget = 1500
        compressor._generate_summary = lambda *_, **__: f"{SUMMARY_PREFIX}\nWhat happened."
        return compressor

    def say(self, **message: Any) -> None:
        db.append_message(self.id, **message)
        self.context.append(message)
        truth[self.id].append(copy.deepcopy(message))

    def work(self, turns: int) -> None:
        for _ in range(turns):
            self.say(role="user", content=self.random.choice(["continue", f"task {self.random.random()}"]))
            for _ in range(self.random.randrange(4)):
                call = self.random.choice(["call_0", f"call_{self.random.getrandbits(40)}"])
                function = {"name": "terminal", "arguments": json.dumps({"command": "make " * 150})}
                self.say(
                    role="assistant", content="", tool_calls=[{"id": call, "type": "function", "function": function}]
                )
                self.say(role="tool", content=f"output {self.random.randrange(3)}\n" * 80, tool_call_id=call)
            self.say(role="assistant", content=self.random.choice(["Done.", f"found {self.random.random()}"]))

    def compact(self, in_place: bool) -> None:
        before = len(self.context)
        self.context = self.compressor.compress(self.context, force=True)
        assert len(self.context) < before
        if self.random.random() < 0.3:
            tasks = "[Your active task list was preserved across context compression]\n- [ ] 1. Ship (pending)"
            self.context.append({"role": "user", "content": tasks})
        if in_place:
            db.archive_and_compact(self.id, self.context)
            return
        parent, self.id = self.id, f"{self.id}+"
        db.end_session(parent, "compression")
        db.create_session(self.id, "cli", model="m", model_config=self.config, parent_session_id=parent)
        db.replace_messages(self.id, self.context)
        truth[self.id] = list(truth[parent])

    def resume(self) -> None:
        self.context = db.get_messages_as_conversation(self.id)
        self.compressor = self.new_compressor()

    def branch(self) -> "Conversation":
        child = Conversation(f"{self.id}/branch", 0, self.id, _branched_from=self.id)
        for message in self.context:
            fields = ("role", "content", "tool_calls", "tool_call_id")
            db.append_message(child.id, **{field: message.get(field) for field in fields})
        child.context = copy.deepcopy(self.context)
        truth[child.id] = list(truth[self.id])
        return child

    def live(self) -> None:
        for _ in range(4):
            self.work(10)
            if self.random.random() < 0.4:
                self.resume()
            self.compact(in_place=self.random.random() < 0.6)
            self.work(self.random.randrange(2))


for seed in range(12):
    main = Conversation(f"s{seed}", seed)
    main.live()
    others = [main.branch(), Conversation(f"{main.id}/subagent", seed, main.id, _delegate_from=main.id)]
    for conversation in [main, *others]:
        conversation.live()

print(json.dumps(truth), flush=True)
sys.stdin.read()
db.close()
