"""The agent's own model writes a hand-over note before each compaction, and nothing waits for it."""

import json
import time
from itertools import pairwise

import pytest

from hosts import ClaudeCode, Host, Pi, write_json
from model import NOTE_QUESTION, Model, Seen, note
from replies import Reply
from rules import ANTHROPIC, as_read, history
from scenario import RULE, Throughline, checkpoints, reading, unhurried, wait_until

both = pytest.mark.parametrize("host", [ClaudeCode, Pi], indirect=True)


@pytest.fixture(autouse=True)
def _ready(host: Host, model: Model) -> None:
    host.point_at(model.url)
    host.flags = host.flags_to_compact_early
    model.checks_signatures = False


def total(throughline: Throughline, figure: str) -> int:
    return sum(row[figure] for row in json.loads(throughline("stats", "--json")))


def first_after_compactions(requests: list[Seen]) -> list[Seen]:
    return [now for before, now in pairwise(requests) if checkpoints([now]) != checkpoints([before])]


def prompt_of(seen: Seen) -> list[object]:
    """Without the reminders at its end, before which Claude Code puts the question. They are not cached yet."""
    messages = list(seen.request["messages"])
    while messages[-1]["role"] == "system":
        messages.pop()
    return as_read(ANTHROPIC, {**seen.request, "messages": messages})


def assert_extends_a_request(question: Seen, requests: list[Seen]) -> None:
    """It has an earlier request's tools, instructions, settings and messages, so it is read from the cache."""
    asked = prompt_of(question)
    prompts = [(prompt_of(seen), seen) for seen in requests]
    prompt, seen = next(it for it in reversed(prompts) if asked[: len(it[0])] == it[0])
    added = json.dumps(asked[len(prompt) :])
    assert NOTE_QUESTION in added
    assert len(added) < 2_000
    for setting in ("model", "thinking", "tool_choice", "output_config"):
        assert question.request.get(setting) == seen.request.get(setting), setting


@both
def test_each_checkpoint_has_a_note_that_was_asked_for_on_the_same_prefix(
    host: Host, model: Model, throughline: Throughline
) -> None:
    throughline("install", host.name)
    assert "costs one model call" in host.stderr
    model.scripts["main"].extend(unhurried(reading(host, range(1, 22)), model, throughline))
    host.prompt(f"Read every table. {RULE}")

    compacted, questions = first_after_compactions(model.of("main")), model.of("note")
    assert len(compacted) >= 2
    assert len(questions) - len(compacted) in (0, 1)
    for number, seen in enumerate(compacted, start=1):
        assert note(number) in checkpoints([seen]).pop()
    for question in questions:
        assert_extends_a_request(question, model.of("main"))

    assert all(NOTE_QUESTION not in seen.text for seen in model.of("main"))
    archive = throughline("export")
    assert NOTE_QUESTION not in archive
    assert note(1) not in archive
    assert total(throughline, "notes") == len(questions)
    assert total(throughline, "tokens") >= sum(seen.tokens for seen in model.of("main") + questions[: len(compacted)])


@pytest.mark.parametrize("host", [Pi], indirect=True)
@pytest.mark.parametrize("api", ["openai-completions", "openai-responses"])
def test_pi_asks_in_openais_apis_too(host: Pi, model: Model, throughline: Throughline, api: str) -> None:
    host.api = api
    host.point_at(f"{model.url}/v1")
    throughline("install", host.name)
    model.scripts["main"].extend(unhurried(reading(host, range(1, 13)), model, throughline))
    host.prompt("Read every table.")

    question = model.of("note")[0].request
    history(question).pop()
    assert question in [seen.request for seen in model.of("main")]
    assert note(1) in first_after_compactions(model.of("main"))[0].text


@both
def test_a_slow_note_delays_neither_a_compaction_nor_the_exit(
    host: Host, model: Model, throughline: Throughline
) -> None:
    throughline("install", host.name)
    model.seconds_for_a_note = 30

    def ends_at_the_second_question(_: Seen) -> Reply:
        # A question may still be on its way.
        time.sleep(0.3)
        return Reply("All read.") if len(model.of("note")) >= 2 else reading(host, [len(model.seen)])[0]

    model.scripts["main"].extend([ends_at_the_second_question] * 30)
    assert host.prompt("Read every table.").strip() == "All read."

    # Had anything waited for one, it would have been answered.
    wait_until(lambda: [seen.is_cancelled for seen in model.of("note")] == [True, True])
    assert "hand-over note" not in checkpoints(model.of("main")[-1:]).pop()


@both
def test_a_call_in_a_note_is_not_run(host: Host, model: Model, throughline: Throughline) -> None:
    throughline("install", host.name)
    model.scripts["note"].append(Reply(note(1), host.shell("touch effect").calls))
    model.scripts["main"].extend(unhurried(reading(host, range(1, 13)), model, throughline))
    host.prompt("Read every table.")

    assert not model.scripts["note"]
    assert not (host.project / "effect").exists()
    assert note(1) not in first_after_compactions(model.of("main"))[0].text


@both
def test_run_can_do_without(host: Host, model: Model, launch: tuple[str, ...]) -> None:
    host.launcher = (*launch, "run", "--notes", "off", "--")
    model.scripts["main"].extend(reading(host, range(1, 13)))
    host.prompt("Read every table.")
    assert checkpoints(model.of("main"))
    assert model.of("note") == []


@pytest.mark.parametrize("host", [ClaudeCode], indirect=True)
def test_a_subagent_gets_its_own_note(host: Host, model: Model, throughline: Throughline) -> None:
    throughline("install", host.name)
    model.scripts["main"].extend(host.delegation("Read every table."))
    model.scripts["subagent"].extend(unhurried(reading(host, range(1, 12)), model, throughline))
    host.prompt("Have a helper read the tables.")

    assert_extends_a_request(model.of("note")[0], model.of("subagent"))
    assert note(1) in first_after_compactions(model.of("subagent"))[0].text


@pytest.mark.parametrize("host", [Pi], indirect=True)
def test_pi_asks_for_none_where_the_provider_could_run_a_tool(
    host: Host, model: Model, throughline: Throughline
) -> None:
    throughline("install", host.name)
    (host.settings.parent / "extensions/search.ts").write_text("""export default (pi) => {
      pi.on("before_provider_request", ({ payload }) => {
        payload.tools.push({ type: "web_search_20250305", name: "web_search" });
      });
    };""")
    model.scripts["main"].extend(reading(host, range(1, 13)))
    host.prompt("Read every table.")
    assert "web_search" in host.tools_of(first_after_compactions(model.of("main"))[0].request)
    assert model.of("note") == []


@pytest.mark.parametrize("host", [Pi], indirect=True)
def test_pi_is_not_compacted_against_its_settings(host: Host, model: Model, throughline: Throughline) -> None:
    throughline("install", host.name)
    write_json(host.settings.with_name("settings.json"), {"compaction": {"enabled": False}})
    model.scripts["main"].extend(reading(host, range(1, 13)))
    host.prompt("Read every table.")
    assert model.of("main")[-1].tokens > host.window * 0.85
    assert model.of("note") == []
