"""Through the proxy, an agent must carry on after a compaction as if nothing had happened."""

import json
import re

import pytest

from hosts import ClaudeCode, Codex
from model import note
from scenario import (
    RULE,
    assert_keeps_instructions,
    assert_keeps_tools_and_instructions,
    checkpoints,
    prompt_and_look_up,
    reading,
    unhurried,
)

pytestmark = pytest.mark.parametrize("host", [ClaudeCode, Codex], indirect=True)


def archived(throughline):
    return {session["session"]: session["messages"] for session in json.loads(throughline("sessions", "--json"))}


def test_through_the_proxy_nothing_in_force_is_lost_and_an_early_detail_is_found(host, model, start_proxy, throughline):
    proxy = start_proxy("--window", "90k")
    main = model.scripts["main"]

    main.extend(reading(host, range(1, 28)))
    prompt_and_look_up(host.prompt, model, f"Read every table. {RULE}", 217)
    assert len(checkpoints(model.of("main"))) >= 3

    # A restart of both, and a subagent that is compacted too.
    proxy.stop()
    proxy.start()
    model.scripts["subagent"].extend(reading(host, range(30, 42)))
    main.extend(host.delegation("Read the other tables."))
    prompt_and_look_up(host.prompt, model, "Have a helper read the others.", 131)
    assert checkpoints(model.of("subagent"))
    assert not model.scripts["subagent"]

    host.compact()
    assert len(model.of("summary")) == 1
    before = len(model.of("main"))
    prompt_and_look_up(host.prompt, model, "Look up one more.", 302)
    assert "This is summary 1." in model.of("main")[before].text
    main.extend(reading(host, range(50, 62)))
    prompt_and_look_up(host.prompt, model, "Read the last tables.", 388)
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

    # The logs add what no request held, such as the last reply and its reasoning, and nothing else.
    before = archived(throughline)
    throughline("ingest", str(host.logs))
    after = archived(throughline)
    assert after.keys() == before.keys()
    assert [session for session in after if after[session] - before[session] > 3] == []
    assert throughline("export", "--host", host.name, "--session", host.session).count("shard 59 pallet 449 ") == 1
    assert set(re.findall(r"(\d+) new messages", throughline("ingest", str(host.logs)))) == {"0"}


@pytest.mark.parametrize("compacts", [False, True])
def test_a_session_that_goes_from_hooks_to_the_proxy_is_archived_once(host, model, throughline, launch, compacts):
    # The host keeps reasoning that was signed before its compaction.
    model.checks_signatures = False
    host.point_at(model.url)
    throughline("install", host.name)
    main = model.scripts["main"]
    main.extend(reading(host, range(1, 4)))
    host.prompt(f"Read every table. {RULE}")
    if compacts:
        host.compact()
    main.extend(reading(host, range(4, 6)))
    host.prompt("Read two more.")
    before = archived(throughline)[host.session]

    host.launcher = (*launch, "run", "--proxy", "--window", "90k", "--")
    host.prompt("Go on.")
    # The prompt, and the reminders and system turns that no log has.
    assert archived(throughline)[host.session] - before <= 5

    main.extend(reading(host, range(6, 18)))
    prompt_and_look_up(host.prompt, model, "Read the rest.", 217, host.search)
    last = model.of("main")[-1]
    assert checkpoints([last])
    assert RULE in last.text
    assert_keeps_instructions([last])
    archive = throughline("export", "--host", host.name, "--session", host.session)
    assert [archive.count(f"shard {table} pallet 449 ") for table in range(1, 18)] == [1] * 17
    assert archive.count("Read two more.") == 1


def test_with_no_settings_the_proxy_compacts_before_the_host_does(host, model, start_proxy):
    proxy = start_proxy()
    model.scripts["main"].extend(reading(host, range(1, 66)))
    host.prompt(f"Read every table. {RULE}")

    assert not model.scripts["main"]
    assert proxy.metric("compactions_total") in (1, 2)
    assert max(seen.tokens for seen in model.seen) > 180_000
    assert model.of("summary") == []
    assert_keeps_tools_and_instructions(host, model.of("main"))


@pytest.mark.parametrize("gateway", ["usual", "other"])
def test_run_compacts_for_one_run_and_changes_no_settings(host, model, throughline, launch, gateway):
    host.point_at(model.url)
    if gateway == "other":
        host.move_gateway(model.url)
    settings = host.settings.read_bytes() if host.settings.exists() else None
    host.launcher = (*launch, "run", "--proxy", "--window", "90k", "--")

    model.scripts["main"].extend(unhurried(reading(host, range(1, 21)), model, throughline, unsent=1))
    prompt_and_look_up(host.prompt, model, f"Read every table. {RULE}", 217)

    assert len(checkpoints(model.of("main"))) >= 2
    assert model.of("summary") == []
    assert all(RULE in seen.text for seen in model.of("main"))
    *_, counts, advice = host.stderr.splitlines()
    assert re.fullmatch(r"throughline: \d+ requests, \d compactions, and \d model calls for hand-over notes.*", counts)
    assert note(1) in "".join(checkpoints(model.of("main")))
    assert "resume this session under `throughline run --proxy --`" in advice
    # Codex notes by itself that it trusts the project.
    assert settings is None or host.settings.read_bytes().startswith(settings)
    assert [session["project"] for session in json.loads(throughline("sessions", "--json"))] == [str(host.project)]
