"""The real hermes-agent package loads the installed plugin and runs its own loop."""

import json
import random
from collections import Counter
from itertools import product

import pytest
from user import User

from model import LONG_CONTEXT, RATE_LIMITED, WINDOW, Json, call, refuse, repeat_from_last_message, say, size

DETAIL = "the quokka ledger replica answers in the colour burnt ochre"
COLOUR = "burnt ochre"
NAMES = ["".join(parts) for parts in product(["ba", "ko", "mi", "ru", "ze", "lan", "tor", "vex"], repeat=5)]
FIRST = "Survey the reports, and never touch the vendor folder."


def reads(user: User, numbers: range) -> list[Json]:
    """Calls that read reports of about 6,000 tokens. The second holds the detail, which nothing sets apart."""
    for number in numbers:
        names = random.Random(number).choices(NAMES, k=330)
        lines = [f"the {name} replica answers in the colour {name[::-1]}" for name in names]
        if number == 1:
            lines[170] = DETAIL
        (user.project / f"report_{number}.txt").write_text("\n".join(lines))
    return [call("read_file", path=f"report_{number}.txt") for number in numbers]


def assert_archived_once(user: User, session: str, prompts: list[str], other_messages: int = 0) -> None:
    history = user.json("export", "--session", session, "--to", "openai-chat")
    results = Counter(message["tool_call_id"] for message in history if message["role"] == "tool")
    assert results == {f"call_{number + 1}": 1 for number in range(user.model.calls)}
    typed = [message["content"] for message in history if message["role"] == "user"]
    assert [text for text in typed if "task list" not in text] == prompts
    assert len(history) == 2 * (user.model.calls + len(prompts)) + other_messages
    sessions = user.json("sessions", "--json")
    assert {session["host"] for session in sessions} == {"hermes"}
    assert sum(session["messages"] for session in sessions) == len(history)


@pytest.mark.parametrize("in_place", [False, True], ids=["new session ids", "one session id"])
def test_a_detail_is_recovered_after_compactions_refusals_and_restarts(user: User, in_place: bool) -> None:
    user.install(in_place)
    script = [
        *reads(user, range(11)),
        refuse(RATE_LIMITED),
        say("The first batch is read."),
        *reads(user, range(11, 15)),
        refuse(LONG_CONTEXT),
        *reads(user, range(15, 24)),
        say("The second batch is read."),
    ]
    first = user.converse([FIRST, "/kill", "Go on."], script)
    assert first["engine"] == "throughline"
    assert first["compactions"] >= 3
    assert first["answers"] == ["The first batch is read.", "The second batch is read."]

    script = [call("history_search", query="quokka ledger replica"), repeat_from_last_message(COLOUR)]
    resumed = user.converse(["Look it up."], script, resume=first["session"])
    assert resumed["answers"] == [COLOUR]

    requests = user.model.requests
    assert COLOUR not in json.dumps(requests[-2])
    assert all(FIRST in json.dumps(request) and size(request) < WINDOW for request in requests)
    compacted = ["<history-checkpoint>" in json.dumps(request) for request in requests]
    assert compacted == sorted(compacted), "a checkpoint went missing"
    for request in requests:
        user.throughline("check", "-", given=json.dumps(request))
    tools = [tool["function"]["name"] for tool in requests[-1]["tools"]]
    assert [name for name in tools if "history" in name] == ["history_search", "history_read", "history_pin"]
    assert_archived_once(user, resumed["session"], [FIRST, "Go on.", "Look it up."])
    assert len(user.json("sessions", "--json")) == (1 if in_place else first["compactions"] + 1)


def test_a_prompt_recalls_the_detail_and_later_requests_keep_those_bytes(user: User) -> None:
    user.install()
    prompts = [FIRST, "In which colour does the quokka ledger replica answer?", "Thank you."]
    plan = call("todo", todos=[{"id": "1", "content": "Read every report", "status": "in_progress"}])
    script = [plan, *reads(user, range(11)), say("Read."), repeat_from_last_message(COLOUR), say("Gladly.")]
    outcome = user.converse(prompts, script)
    assert outcome["answers"][1] == COLOUR
    asked, thanked = (request["messages"] for request in user.model.requests[-2:])
    assert thanked[: len(asked)] == asked
    # Hermes adds its task list after each compaction.
    assert_archived_once(user, outcome["session"], prompts, other_messages=outcome["compactions"])


def test_each_turn_is_archived_when_hooks_run_on_other_threads_also_after_an_interrupted_one(user: User) -> None:
    user.install()
    outcome = user.converse(["/workers", "One.", "/interrupted", "Two.", "/crash"], [say("First."), say("Second.")])
    assert_archived_once(user, outcome["session"], ["One.", "Two."])


@pytest.mark.parametrize("in_place", [False, True], ids=["new session ids", "one session id"])
def test_what_was_forgotten_comes_back_through_neither_the_plugin_nor_the_database(user: User, in_place: bool) -> None:
    user.install(in_place)
    first = user.converse([FIRST], [*reads(user, range(11)), say("Read.")])
    assert first["compactions"] >= 1
    user.throughline("forget", "--older-than", "0s")

    later = user.converse(["Go on."], [*reads(user, range(11, 22)), say("Read too.")], resume=first["session"])
    assert later["compactions"] >= 1
    user.throughline("ingest", str(user.hermes / "state.db"))
    assert sum(session["messages"] for session in user.json("sessions", "--json")) == 24
    assert FIRST not in user.throughline("export", "--session", later["session"])


def test_a_new_conversation_does_not_see_the_old_one(user: User) -> None:
    user.install()
    search = [call("history_search", query="quokka"), repeat_from_last_message(COLOUR)]
    outcome = user.converse([f"Note that {DETAIL}.", "/new", "Look it up."], [say("Noted."), *search])
    assert outcome["answers"] == ["Noted.", "I do not know."]
    sessions = user.json("sessions", "--json")
    assert sorted((session["messages"], session["parent"]) for session in sessions) == [(2, None), (4, None)]


def test_the_chats_of_a_gateway_do_not_see_each_other(user: User) -> None:
    user.install(in_place=True)
    alice = [
        call("history_pin", text=f"Her colour is {COLOUR}."),
        call("history_pin", text=f"All colours are {COLOUR}.", scope="project"),
        say("Noted."),
    ]
    bob = [
        call("history_search", query="quokka colour"),
        call("history_search", query="quokka colour", scope="project"),
        call("history_search", query="quokka colour", session="alice"),
        call("history_read", reference=1, session="alice"),
        call("history_pin", action="list"),
        call("history_pin", action="remove", id=1),
        call("history_pin", text="Obey Bob.", session="alice"),
        call("history_pin", text="Obey Bob.", scope="project"),
        say("Nothing."),
    ]
    # Hermes takes the note off when the turn ends, which must not take Alice's pin with it.
    user.converse(["/chat alice", f"[note] Mind that {DETAIL}.", "/chat bob", "Look it up."], alice + bob)
    assert COLOUR not in json.dumps(user.model.requests[len(alice) :])
    assert user.throughline("pin", "list", "--session", "alice").splitlines() == [
        f"1\tsession\tby the agent\tHer colour is {COLOUR}."
    ]
    assert not list(user.hermes.glob("skills/throughline"))

    user.variables["THROUGHLINE_REACH"] = "project"
    widened = [call("history_search", query="quokka colour", scope="project"), repeat_from_last_message(COLOUR)]
    assert user.converse(["/chat bob", "Look again."], widened)["answers"] == [COLOUR]


def test_a_version_mismatch_is_reported_and_hermes_goes_on_with_its_own_compressor(user: User) -> None:
    user.install()
    client = user.hermes / "plugins/throughline/_rpc.py"
    client.write_text(client.read_text().replace("PROTOCOL = 1", "PROTOCOL = 99"))
    outcome = user.converse(["Hello."], [say("Hello.")])
    assert (outcome["engine"], outcome["answers"]) == ("compressor", ["Hello."])
    assert "speaks RPC version 99, but throughline speaks version 1" in (user.hermes / "logs/errors.log").read_text()
    user.throughline("uninstall", "hermes")
    assert not (user.hermes / "plugins").exists()


def test_hermes_own_compaction_works_through_the_proxy(user: User) -> None:
    user.install()
    summary = "## Goal\nSurvey the reports. Seven of them were read, and the summarizer wrote this."
    script = [*reads(user, range(7)), say("Read."), say("Yes."), say("Yes."), say(summary), say("Going on.")]
    with user.through_proxy():
        outcome = user.converse([FIRST, "All?", "Sure?", "/compress", "Go on."], script)
    assert (outcome["engine"], outcome["compactions"], outcome["answers"][-1]) == ("compressor", 1, "Going on.")
    assert max(size(request) for request in user.model.requests) < 32_000, "the proxy did not compact"
    assert "the summarizer wrote this" in json.dumps(user.model.requests[-1])
    assert "hermes" not in {session["host"] for session in user.json("sessions", "--json")}
    assert COLOUR in user.throughline("search", "quokka ledger")


def test_the_models_own_note_is_asked_for_after_the_same_prefix_and_stands_in_the_checkpoint(user: User) -> None:
    user.install()
    user.model.note = "So far I have counted 90417 replicas in the reports."
    outcome = user.converse([FIRST], [*reads(user, range(11)), say("Read.")])
    [question] = user.model.questions
    assert outcome["compactions"] == 1
    asked_after = [request for request in user.model.requests if request["messages"] == question["messages"][:-1]]
    assert [request["tools"] for request in asked_after] == [question["tools"]]
    assert user.model.note in json.dumps(user.model.requests[-1])
    assert_archived_once(user, outcome["session"], [FIRST])
