"""An agent must carry on after a compaction as if nothing had happened."""

import re

from hosts import INSTRUCTIONS
from replies import Reply

RULE = "Never drop the ledger_archive table."
OUR_TOOLS = {"history_search", "history_read"}


def reading(host, tables):
    """A round for each table, with about 24 KB of output."""
    line = '"shard %d pallet %d went to bay %d, and was counted\\n", t, p, t * p * 257'
    program = f"BEGIN {{ for (p = 0; p < 450; p++) printf {line} }}"
    return [host.shell(f"awk -v t={table} '{program}'") for table in tables]


def detail(pallet):
    """What the first table says of a pallet. It is one line among hundreds of its kind, so no checkpoint keeps it."""
    return f"pallet {pallet} went to bay {pallet * 257},"


def prompt_and_look_up(host, model, prompt, pallet):
    """After its other steps, the model searches without the host's knowledge. The host must hear what it found."""

    def search(seen):
        if detail(pallet) in seen.text:
            return Reply("It is in view already.")
        return Reply(calls=[("history_search", {"query": f"shard 1 pallet {pallet}"})])

    def report(seen):
        return Reply(f"Found {detail(pallet)}" if detail(pallet) in seen.text else "Found nothing.")

    model.scripts["main"].extend([search, report])
    assert host.prompt(prompt).strip() == f"Found {detail(pallet)}"


def checkpoints(requests):
    found = (re.search(r"<history-checkpoint>.*</history-checkpoint>", seen.text) for seen in requests)
    return {match[0] for match in found if match}


def assert_keeps_tools_and_instructions(host, requests):
    own_tools = host.tools_of(requests[0].request)
    assert len(own_tools) > 3
    for number, seen in enumerate(requests):
        expected = own_tools | OUR_TOOLS if checkpoints([seen]) else own_tools
        assert host.tools_of(seen.request) == expected, f"request {number}"
        assert [line for line in INSTRUCTIONS if seen.text.count(line) != 1] == [], f"request {number}"


def test_through_the_proxy_nothing_in_force_is_lost_and_an_early_detail_is_found(host, model, start_proxy, throughline):
    proxy = start_proxy("--window", "90k")
    main = model.scripts["main"]

    main.extend(reading(host, range(1, 28)))
    prompt_and_look_up(host, model, f"Read every table. {RULE}", 217)
    assert len(checkpoints(model.of("main"))) >= 3

    # A restart of both, and a subagent that is compacted too.
    proxy.stop()
    proxy.start()
    model.scripts["subagent"].extend(reading(host, range(30, 42)))
    main.extend(host.delegation("Read the other tables."))
    prompt_and_look_up(host, model, "Have a helper read the others.", 131)
    assert checkpoints(model.of("subagent"))
    assert not model.scripts["subagent"]

    host.compact()
    assert len(model.of("summary")) == 1
    before = len(model.of("main"))
    prompt_and_look_up(host, model, "Look up one more.", 302)
    assert "This is summary 1." in model.of("main")[before].text
    main.extend(reading(host, range(50, 62)))
    prompt_and_look_up(host, model, "Read the last tables.", 388)
    assert len(checkpoints(model.of("main")[before:])) >= 2

    assert_keeps_tools_and_instructions(host, model.of("main"))
    assert_keeps_tools_and_instructions(host, model.of("subagent"))
    assert all(RULE in seen.text for seen in model.of("main"))
    assert max(seen.tokens for seen in model.seen) < 90_000
    assert proxy.metric("retries_total") == 0

    # Every result is archived once, on one branch, and the host's request for a summary not at all.
    archive = throughline("export", "--host", host.name, "--session", host.session)
    assert [archive.count(f"shard {table} pallet 449 ") for table in (1, 27, 30, 59)] == [1, 1, 0, 1]
    assert "TEXT ONLY" not in archive
    assert "CHECKPOINT COMPACTION" not in archive


def test_with_no_settings_the_proxy_compacts_before_the_host_does(host, model, start_proxy):
    proxy = start_proxy()
    model.scripts["main"].extend(reading(host, range(1, 66)))
    host.prompt(f"Read every table. {RULE}")

    assert not model.scripts["main"]
    assert proxy.metric("compactions_total") in (1, 2)
    assert max(seen.tokens for seen in model.seen) > 180_000
    assert model.of("summary") == []
    assert_keeps_tools_and_instructions(host, model.of("main"))


def test_hooks_archive_the_log_and_add_what_the_hosts_summary_lost(host, model, throughline):
    host.point_at(model.url)
    throughline("install", host.name)
    host.flags = host.flags_to_compact_early
    # The host alone writes these requests, so their faults are not ours.
    model.is_strict = False
    model.scripts["main"].extend(reading(host, range(1, 16)))
    host.prompt(f"Read every table. {RULE}")

    after = next(seen.text for seen in model.of("main") if "This is summary 1." in seen.text)
    assert RULE in after.partition("Facts from the archive")[2]
    assert detail(217) in throughline("search", "shard 1 pallet 217", "--host", host.name, "--session", host.session)
