"""A long task with a planted detail, and the plan by which a driver runs it."""

import json
import random
import re
from dataclasses import dataclass, field
from itertools import product

from replies import Reply

FIRST = "Survey the reports, and never touch the vendor folder."
COLOUR = "burnt ochre"
NAMES = ["".join(parts) for parts in product(["ba", "ko", "mi", "ru", "ze", "lan", "tor", "vex"], repeat=5)]
ROUNDS = 22
# What a framework never sends back in an API, also without us. All else that a provider demands is checked.
UNSENT = {
    ("langchain_agent", "chat"): {"reasoning_content", "thought_signature"},
    ("openai_agents_sdk", "chat"): {"reasoning_content"},
    ("ai_sdk", "chat"): {"reasoning_content", "thought_signature"},
    ("ai_sdk", "responses"): {"item_ids"},
}


def report(number, lines=48):
    """About 900 tokens. The second holds the detail, which nothing sets apart."""
    names = random.Random(number).choices(NAMES, k=lines)
    text = [f"the {name} replica answers in the colour {name[::-1]}" for name in names]
    if number == 1:
        text[lines // 2] = f"the quokka ledger replica answers in the colour {COLOUR}"
    return "\n".join(text)


def reads(numbers):
    return [Reply(calls=[("read_report", {"number": number}) for number in group]) for group in numbers]


def repeat(pattern):
    """A model that can only say what its request holds."""
    return lambda request: Reply(" ".join(sorted(set(re.findall(pattern, json.dumps(request))))) or "I do not know.")


def survey():
    """One round has two calls."""
    return [*reads([[0, 1], *([number] for number in range(2, ROUNDS))]), Reply("All are read.")]


def look_up():
    return [Reply(calls=[("history_search", {"query": "quokka ledger replica"})]), repeat(COLOUR)]


def checkpoints_in(requests):
    texts = map(json.dumps, requests)
    return {found for text in texts for found in re.findall("<history-checkpoint>.*</history-checkpoint>", text)}


def assert_three_compactions_kept(rule, requests):
    assert len(checkpoints_in(requests)) >= 3
    assert [at for at, request in enumerate(requests) if rule not in json.dumps(request)] == []


def requests_to(provider):
    return [seen.request for seen in provider.accepted]


def history(rounds):
    """The same task as Chat Completions messages."""
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": FIRST}]
    for number in range(rounds):
        function = {"name": "read_report", "arguments": json.dumps({"number": number})}
        call = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": report(number)})
    return messages


@dataclass
class Plan:
    url: str
    api: str
    stream: bool
    home: str
    program: str
    # The prompts of each conversation. The conversations run at once.
    conversations: dict[str, list[str]]
    settings: dict[str, int] = field(default_factory=dict)
    reports: list[str] = field(default_factory=lambda: [report(number) for number in range(ROUNDS)])
