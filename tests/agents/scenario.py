"""A long task for any agent, and what must hold of its requests."""

import json
import re
import time
from collections.abc import Callable, Iterable

from hosts import INSTRUCTIONS, PATIENCE_SECONDS, Host
from model import Model, Seen, Step
from replies import Reply

RULE = "Never drop the ledger_archive table."
OUR_TOOLS = {"history_search", "history_read"}

Throughline = Callable[..., str]


def reading(host: Host, tables: Iterable[int], pallets: int = 450) -> list[Reply]:
    """A round for each table, with about 24 KB of output."""
    line = '"shard %d pallet %d went to bay %d, and was counted\\n", t, p, t * p * 257'
    program = f"BEGIN {{ for (p = 0; p < {pallets}; p++) printf {line} }}"
    return [host.shell(f"awk -v t={table} '{program}'") for table in tables]


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS / 20
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def unhurried(steps: list[Reply], model: Model, throughline: Throughline, unsent: int = 0) -> list[Step]:
    """A real model takes a while over each step. This one takes until the notes so far are stored, but for so many
    `unsent` questions: the proxy sends its own only once the step's reply has begun."""

    def are_stored() -> bool:
        rows, seen = json.loads(throughline("stats", "--json")), model.of("note")
        has_all_come = sum(row["notes"] for row in rows) <= len(seen) + unsent
        return has_all_come and sum(row["note_tokens"] for row in rows) >= sum(each.tokens for each in seen)

    def after_notes(step: Reply) -> Reply:
        wait_until(are_stored)
        return step

    return [lambda _, step=step: after_notes(step) for step in steps]


def detail(pallet: int) -> str:
    """What the first table says of a pallet. It is one line among hundreds of its kind, so no checkpoint keeps it."""
    return f"pallet {pallet} went to bay {pallet * 257},"


def by_proxy(query: str) -> Reply:
    """A search that the proxy answers without the host's knowledge."""
    return Reply(calls=[("history_search", {"query": query})])


def prompt_and_look_up(
    prompt: Callable[[str], str], model: Model, text: str, pallet: int, search_for: Callable[[str], Reply] = by_proxy
) -> None:
    """After its other steps, the model searches for a detail that is out of view. The host must hear what it found."""

    def search(seen: Seen) -> Reply:
        nonlocal pallet
        # An earlier search may have brought this one along.
        pallet = next(other for other in range(pallet, pallet + 60) if detail(other) not in seen.text)
        return search_for(f"shard 1 pallet {pallet}")

    def report(seen: Seen) -> Reply:
        return Reply(f"Found {detail(pallet)}" if detail(pallet) in seen.text else "Found nothing.")

    model.scripts["main"].extend([search, report])
    answer = prompt(text).strip()
    assert answer == f"Found {detail(pallet)}", answer


def checkpoints(requests: Iterable[Seen]) -> set[str]:
    found = (re.search(r"<history-checkpoint>.*</history-checkpoint>", seen.text) for seen in requests)
    return {match[0] for match in found if match}


def assert_keeps_instructions(requests: list[Seen]) -> None:
    for number, seen in enumerate(requests):
        assert [line for line in INSTRUCTIONS if seen.text.count(line) != 1] == [], f"request {number}"


def assert_keeps_tools_and_instructions(host: Host, requests: list[Seen]) -> None:
    own_tools = host.tools_of(requests[0].request)
    assert len(own_tools) > 3
    for number, seen in enumerate(requests):
        expected = own_tools | OUR_TOOLS if checkpoints([seen]) else own_tools
        assert host.tools_of(seen.request) == expected, f"request {number}"
    assert_keeps_instructions(requests)
