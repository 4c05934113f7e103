"""Each real framework runs an agent against a provider that enforces its API's rules and a window of 8,000 tokens."""

import importlib
import itertools
import json
import shlex
import shutil
from collections import Counter

import pytest

from replies import Reply
from rules import tool_names
from scenario import (
    COLOUR,
    FIRST,
    ROUNDS,
    UNSENT,
    Plan,
    assert_three_compactions_kept,
    checkpoints_in,
    look_up,
    reads,
    repeat,
    report,
    requests_to,
    survey,
)
from upstream import CHARACTERS_PER_TOKEN, WINDOW

APIS = {
    "langchain_agent": ["anthropic", "responses", "chat"],
    "langgraph_graph": ["anthropic"],
    "openai_agents_sdk": ["responses", "chat"],
    "pydantic_agent": ["anthropic", "responses", "chat"],
    "ai_sdk": ["anthropic", "responses", "chat"],
}
EVERY_API = pytest.mark.parametrize(("driver", "api"), [(driver, api) for driver in APIS for api in APIS[driver]])
STREAMED_OR_NOT = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture
def calls(tmp_path):
    """The file to which the agent's RPC requests are copied."""
    return tmp_path / "calls.jsonl"


@pytest.fixture
def converse(upstream, tmp_path, calls, caplog):
    program = tmp_path / "recording"
    program.write_text(
        f'#!/bin/sh\ntee -a {shlex.quote(str(calls))} | {shlex.quote(shutil.which("throughline"))} "$@"\n'
    )
    program.chmod(0o755)

    def run(driver, api, stream, conversations, **more):
        plan = Plan(upstream.url, api, stream, str(tmp_path / "archive"), str(program), conversations, **more)
        upstream.unsent = UNSENT.get((driver, api), set())
        outcomes = importlib.import_module(f"drivers.{driver}").converse(plan)
        assert not upstream.script
        assert [record for record in caplog.records if record.name == "throughline_ai"] == []
        return outcomes

    return run


def assert_archived_once(line, thread, prompts, answers, results):
    [listed] = [session for session in line.sessions() if session.session == thread]
    own = line.session(thread).export()
    own = own["input"] if isinstance(own, dict) else own
    assert listed.messages == len([message for message in own if message.get("role") != "system"]), "it has branches"

    history = line.session(thread).export("openai-chat")
    answered = Counter(message["tool_call_id"] for message in history if message["role"] == "tool")
    assert list(answered.values()) == [1] * results
    assert [message["content"] for message in history if message["role"] == "user"] == prompts
    replies = [json.dumps(message) for message in history if message["role"] == "assistant"]
    assert [sum(answer in reply for reply in replies) for answer in answers] == [1] * len(answers)


@EVERY_API
@STREAMED_OR_NOT
def test_a_detail_is_recovered_after_three_compactions(converse, upstream, line, calls, driver, api, stream):
    upstream.script.extend([*survey(), *look_up()])
    prompts = [FIRST, "Look it up."]
    [outcome] = converse(driver, api, stream, {"thread-1": prompts}, settings={"window": WINDOW})

    assert outcome["answers"] == ["All are read.", COLOUR]
    assert_three_compactions_kept(FIRST, requests_to(upstream))
    assert upstream.overflows == 0
    requests = [json.dumps(seen.request) for seen in upstream.accepted]
    assert COLOUR not in requests[-2]
    assert all("Be brief." in request for request in requests)
    offered = ["history_read" in tool_names(seen.request) for seen in upstream.accepted]
    assert offered == ["<history-checkpoint>" in request for request in requests]
    assert "history-checkpoint" not in outcome["history"]
    assert all(report(number).splitlines()[-1] in outcome["history"] for number in range(ROUNDS))
    assert_archived_once(line, "thread-1", prompts, outcome["answers"], results=ROUNDS + 1)

    # Between compactions each request extends the last, so the provider's cache holds.
    sent = [seen.prompt for seen in upstream.accepted]
    breaks = sum(after[: len(before)] != before for before, after in itertools.pairwise(sent))
    assert breaks == len(checkpoints_in(requests_to(upstream)))

    observed = [
        call["params"] for call in map(json.loads, calls.read_text().splitlines()) if call["method"] == "observe"
    ]
    counted = [int(len(json.dumps(prompt)) / CHARACTERS_PER_TOKEN) for prompt in sent]
    assert [params["usage"]["input"] for params in observed] == counted


@pytest.mark.parametrize(("driver", "api", "field"), [(*key, it) for key in UNSENT for it in sorted(UNSENT[key])])
def test_what_the_provider_does_not_demand_the_framework_drops_by_itself(upstream, tmp_path, driver, api, field):
    """Without its program, an adapter sends the framework's own request."""
    upstream.unsent = UNSENT[driver, api] - {field}
    upstream.script.extend(reads([[0]]))
    plan = Plan(upstream.url, api, False, str(tmp_path), str(tmp_path / "missing"), {"thread-1": [FIRST]})
    complaint = "required following item" if field == "item_ids" else f"lost its {field}"
    with pytest.raises(Exception, match=complaint):
        importlib.import_module(f"drivers.{driver}").converse(plan)
    upstream.rejections.clear()


@EVERY_API
@STREAMED_OR_NOT
def test_an_overflow_of_an_unknown_window_is_recovered_from(converse, upstream, line, driver, api, stream):
    upstream.script.extend([*reads([number] for number in range(10)), Reply("All are read.")])
    [outcome] = converse(driver, api, stream, {"thread-1": [FIRST]})
    assert outcome["answers"] == ["All are read."]
    assert upstream.overflows == 1
    assert_archived_once(line, "thread-1", [FIRST], outcome["answers"], results=10)


@pytest.mark.parametrize("driver", APIS)
def test_a_huge_result_is_cut_and_a_prompt_recalls_what_was_left_out(converse, upstream, line, driver):
    upstream.script.extend([*reads([[0, 1]]), Reply("All are read."), repeat(COLOUR), Reply("Gladly.")])
    prompts = [FIRST, "In which colour does the quokka ledger replica answer?", "Thank you."]
    more = {"settings": {"window": WINDOW}, "reports": [report(0), report(1, lines=2_000)]}
    [outcome] = converse(driver, APIS[driver][0], False, {"thread-1": prompts}, **more)

    assert outcome["answers"] == ["All are read.", COLOUR, "Gladly."]
    cut = json.dumps(upstream.accepted[1].request)
    assert "bytes left out" in cut
    assert COLOUR not in cut
    assert ["history_read" in tool_names(seen.request) for seen in upstream.accepted] == [False, True, True, True]
    assert_archived_once(line, "thread-1", prompts, outcome["answers"], results=2)


@pytest.mark.parametrize("driver", APIS)
def test_fifty_concurrent_sessions_never_see_each_other(converse, upstream, line, driver):
    attempts = [
        ("history_search", {"query": "locker", "session": "user-0"}),
        ("history_search", {"query": "locker", "scope": "project"}),
        ("history_read", {"reference": 1, "session": "user-1"}),
        ("history_search", {"query": "locker"}),
    ]

    def model(request):
        if "unknown key" not in json.dumps(request):
            return Reply(calls=attempts)
        assert json.dumps(request).count("My locker") > 1, "its own search found nothing"
        return repeat(r"L-\d+")(request)

    upstream.script.extend([model] * 100)
    conversations = {f"user-{number}": [f"My locker is L-{number}."] for number in range(50)}
    outcomes = converse(driver, APIS[driver][0], True, conversations)
    assert [outcome["answers"] for outcome in outcomes] == [[f"L-{number}"] for number in range(50)]
    assert {session.session for session in line.sessions()} == conversations.keys()
