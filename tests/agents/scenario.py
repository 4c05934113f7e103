"""A long task for any agent, and what must hold of its requests."""

import re
from collections.abc import Callable, Iterable

from hosts import INSTRUCTIONS, Host
from model import Model, Seen
from replies import Reply

RULE = "Never drop the ledger_archive table."
OUR_TOOLS = {"history_search", "history_read"}


def reading(host: Host, tables: Iterable[int], pallets: int = 450) -> list[Reply]:
    """A round for each table, with about 24 KB of output."""
    line = '"shard %d pallet %d went to bay %d, and was counted\\n", t, p, t * p * 257'
    program = f"BEGIN {{ for (p = 0; p < {pallets}; p++) printf {line} }}"
    return [host.shell(f"awk -v t={table} '{program}'") for table in tables]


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
