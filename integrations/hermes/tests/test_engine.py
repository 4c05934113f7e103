"""The engine by itself, where the agent's loop does not reach."""

import copy
import json
import sys
from pathlib import Path

import pytest
from agent.tool_dispatch_helpers import _is_multimodal_tool_result
from user import program

from throughline_hermes.client import Client, ThroughlineError
from throughline_hermes.engine import ThroughlineEngine
from throughline_hermes.hooks import Turns
from throughline_hermes.messages import Message, for_hermes

WINDOW = 64_000


def started(client: Client, turns: Turns, session: str) -> ThroughlineEngine:
    engine = copy.deepcopy(ThroughlineEngine(client, turns))
    engine.update_model("scripted", WINDOW)
    engine.on_session_start(session)
    return engine


def rpc(home: Path, *flags: str) -> Client:
    return Client([program(), "--home", str(home), "rpc", *flags])


def conversation(turns: int) -> list[Message]:
    roles = ("user", "assistant")
    return [{"role": role, "content": f"{role} says {turn}. " * 100} for turn in range(turns) for role in roles]


@pytest.mark.parametrize(("trigger", "due"), [("rot", False), ("threshold", True)])
def test_the_engines_trigger_decides_from_reported_usage(tmp_path: Path, trigger: str, due: bool) -> None:
    turns = Turns()
    engine = started(rpc(tmp_path, "--trigger", trigger), turns, "one")
    turns.before_request(session_id="one", conversation_history=conversation(42))
    engine.update_from_response({"prompt_tokens": int(WINDOW * 0.77)})
    assert engine.should_compress() is due


def test_a_failure_drops_nothing_is_shown_and_is_not_retried_at_once(tmp_path: Path) -> None:
    engine, messages = started(rpc(tmp_path, "--budget", "5"), Turns(), "one"), conversation(60)
    assert engine.should_compress(60_000)
    assert engine.compress(messages, current_tokens=60_000) is messages
    assert engine._last_compress_aborted
    assert "budget" in str(engine._last_summary_error)
    assert [engine.should_compress(tokens) for tokens in (60_500, 63_500)] == [False, True]


@pytest.mark.parametrize("was_compacted", [False, True])
def test_what_was_forgotten_is_neither_archived_nor_compacted_again(tmp_path: Path, was_compacted: bool) -> None:
    client = rpc(tmp_path, "--budget", "3000")
    engine, said = started(client, Turns(), "one"), conversation(70)
    held = (engine.compress(said[:60]) if was_compacted else said[:60]) + said[60:64]
    engine.archive("one", held)
    client.call("forget", session="one")
    engine.archive("one", held)
    assert client.call("sessions") == []
    assert engine.compress(held) is held

    engine.archive("one", held + said[64:66])
    compacted = engine.compress(held + said[64:])
    engine.archive("one", compacted)
    assert client.call("export", session="one")["request"] == said[64:]
    assert "says 69." in json.dumps(compacted)
    assert not any(f"says {turn}." in json.dumps(compacted) for turn in range(32))


def test_a_background_review_stays_out_of_its_parents_archive(tmp_path: Path) -> None:
    client, turns = rpc(tmp_path), Turns()
    parent, review = started(client, turns, "parent"), started(client, turns, "its own id")
    for engine, messages in ((parent, conversation(1)), (review, conversation(2))):
        turns.before_request(session_id="parent", conversation_history=messages[:-1])
        engine.update_from_response({"prompt_tokens": 500})
        turns.after_turn(session_id="parent", conversation_history=messages)
        engine.on_session_end("parent", messages)
    assert [(session["session"], session["messages"]) for session in client.call("sessions")] == [("parent", 2)]


def test_a_review_that_runs_beside_its_parents_next_turn_stays_out_too(tmp_path: Path) -> None:
    client, turns = rpc(tmp_path), Turns()
    parent, review = started(client, turns, "parent"), started(client, turns, "its own id")
    running = [("next", parent, conversation(1), 500), ("review", review, conversation(2), 900)]
    for turn, _, messages, _ in running:
        turns.before_request(session_id="parent", turn_id=turn, conversation_history=messages[:-1])
    for _, engine, _, tokens in running:
        engine.update_from_response({"prompt_tokens": tokens})
    for turn, _, messages, tokens in reversed(running):
        turns.after_request(session_id="parent", turn_id=turn, usage={"prompt_tokens": tokens})
        turns.after_turn(session_id="parent", turn_id=turn, conversation_history=messages)
    assert [(session["session"], session["messages"]) for session in client.call("sessions")] == [("parent", 2)]


def test_a_tool_answers_with_json_whatever_it_is_given(tmp_path: Path) -> None:
    engine = started(rpc(tmp_path), Turns(), "one")
    assert "query (string)" in json.loads(engine.handle_tool_call("history_search", {"q": 1}))["error"]
    messages = [{"role": "user", "content": "half an emoji \ud83d and a quokka", "sent": Path("odd")}]
    assert json.loads(engine.handle_tool_call("history_search", {"query": "quokka"}, messages=messages))["matches"] == 1


def test_a_picture_is_read_back_in_the_form_that_hermes_shows_to_its_model(tmp_path: Path) -> None:
    engine = started(rpc(tmp_path), Turns(), "one")
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    result = engine.handle_tool_call(
        "history_read", {"reference": 1}, messages=[{"role": "user", "content": [picture]}]
    )
    assert _is_multimodal_tool_result(result)
    assert result["content"][1:] == [picture]


def test_output_has_no_saved_marks_no_stale_copies_and_no_two_user_messages_in_a_row() -> None:
    checkpoint = {"role": "user", "content": "<history-checkpoint>...</history-checkpoint>"}
    answer = {"role": "assistant", "content": "Hi.", "_db_persisted": True}
    kept = {"role": "user", "content": "kept", "api_content": "kept, with recall"}
    long = {"role": "user", "content": "very long", "api_content": "very long, with recall"}
    compacted: list[Message] = [
        checkpoint,
        {"role": "user", "content": "Hello."},
        answer,
        kept,
        long | {"content": "v"},
    ]
    parts = [{"type": "text", "text": checkpoint["content"]}, {"type": "text", "text": "Hello."}]
    assert for_hermes(compacted, [kept, long]) == [
        {"role": "user", "content": parts},
        {"role": "assistant", "content": "Hi."},
        kept,
        {"role": "user", "content": "v"},
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["/no/such/throughline"], "cannot start"),
        ([sys.executable, "-c", "raise SystemExit('the disk is full')"], "the disk is full"),
        ([sys.executable, "-c", "input(); print('Usage: something else')"], "does not speak"),
        ([sys.executable, "-c", "import time; time.sleep(60)"], "did not answer within 3 s"),
    ],
)
def test_a_child_that_fails_is_reported_with_the_cause(command: list[str], cause: str) -> None:
    with pytest.raises(ThroughlineError, match=cause):
        Client(command, answer_seconds=3).call("tools")
