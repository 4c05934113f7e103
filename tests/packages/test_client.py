"""The sync and the async client."""

import asyncio
import json
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import throughline_ai as tl
from openai.types.chat import ChatCompletionMessage
from throughline_ai import AsyncThroughline, Overflow, Throughline, Usage

from scenario import COLOUR, history


def test_a_loop_compacts_after_an_overflow_and_the_detail_comes_back(line):
    session = line.session("demo")
    messages = history(12)
    first = session.prepare(messages)
    assert first.request is messages

    session.observe(first, Overflow(window=8_000))
    assert session.status(messages).verdict == "compact"
    second = session.prepare(messages)
    assert (second.report.compacted, second.report.archived) == (True, 0)
    assert second.request[0] is messages[0]
    assert second.request[-2] is messages[-2]
    assert COLOUR not in json.dumps(second.request)
    session.observe(second, Usage(input=2_345, output=9))
    assert session.status(second.request).tokens == 2_345

    found = session.search("quokka ledger replica")
    assert COLOUR in found.text
    assert COLOUR in session.read(found.hits[0].reference).text
    assert COLOUR in session.tool("history_search", '{"query": "quokka"}')
    assert session.export() == messages
    assert session.ingest([*messages, {"role": "assistant", "content": "Done."}]).archived == 1
    session.forget()
    assert line.sessions() == []


def test_a_whole_request_keeps_its_fields_and_an_sdks_object_stays_itself(line):
    reply = ChatCompletionMessage(role="assistant", content="All are read.")
    messages = [*history(12), reply, {"role": "user", "content": "Half an emoji \ud83d\u2028and more."}]
    prepared = line.session("demo").prepare({"model": "m", "messages": messages, "seed": 7}, window=8_000, recall=False)
    assert prepared.report.compacted
    assert (prepared.request["model"], prepared.request["seed"]) == ("m", 7)
    assert prepared.request["messages"][-2] is reply


def test_pins_and_callers_stay_apart(line):
    ours, theirs = (line.session("demo", caller=caller) for caller in ("acme", "globex"))
    pin = ours.pin("Be brief.")
    theirs.ingest([{"role": "user", "content": "The quokka is ours."}])
    neighbour = line.session("other", caller="acme")
    neighbour.pin("Be kind.")
    assert ours.search("quokka").hits == theirs.pins() == line.sessions() == []
    with pytest.raises(tl.NotFoundError):
        neighbour.unpin(pin)
    ours.unpin(pin)
    assert ours.pins() == []


def test_a_client_that_names_its_application_reaches_its_own_users_and_no_others(line, tmp_path):
    line.session("demo", caller="bank", end_user="ann").pin("Be formal.")
    with Throughline(tmp_path / "archive", caller="shop") as shop:
        shop.session("demo", end_user="ann").pin("Be brief.")
        assert [pin.text for pin in line.session("demo", caller="shop", end_user="ann").pins()] == ["Be brief."]
        for wrong in (lambda: shop.sessions(caller="bank"), lambda: shop.forget_end_user(None)):
            with pytest.raises(tl.UsageError):
                wrong()
        assert shop.forget_end_user("ann") == ["demo"]
    assert [len(line.sessions(caller=caller, end_user="ann")) for caller in ("shop", "bank")] == [0, 1]


def test_a_loop_of_ones_own_can_get_a_picture_back(line):
    url = "https://shop.example/screen.png"
    session = line.session("chat-1")
    session.ingest([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}])
    answer = session.look_up("history_read", '{"reference": 1}')
    assert [attachment["url"] for attachment in answer.attachments] == [url]
    assert "follows" in answer.text
    assert "cannot be shown here" in session.tool("history_read", {"reference": 1})


def test_a_tool_reads_the_history_that_its_own_session_object_was_given(line):
    ours, theirs = line.session("demo"), line.session("demo")
    ours.prepare([{"role": "user", "content": "My locker is L-1."}])
    theirs.ingest([{"role": "user", "content": "My locker is L-2."}])
    found = [session.tool("history_search", {"query": "locker"}) for session in (ours, theirs)]
    assert [re.findall(r"L-\d", text) for text in found] == [["L-1"], ["L-2"]]
    assert [ours.read(reference).rewound for reference in (1, 2)] == [True, False]
    assert [hit.rewound for hit in ours.search("L-1").hits if "L-1" in hit.text] == [True]


@pytest.mark.parametrize("arguments", ["{", "[1]", '{"query": NaN}', {"query": "x", "session": "bob"}, {}])
def test_a_models_bad_arguments_are_answered_with_what_the_tool_takes(line, arguments):
    session = line.session("demo")
    session.pin("Be brief.")
    assert "takes query (string), pattern (string)" in session.tool("history_search", arguments)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda line: line.session("gone").search("x"), tl.NotFoundError, "no session"),
        (lambda line: line.session(None), tl.UsageError, "not blank"),
        (lambda line: line.session("s", caller="").pins(), tl.UsageError, "caller cannot be blank"),
        (lambda line: line.session("s").prepare(history(1), windw=1), tl.UsageError, "window"),
        (lambda line: line.session("s").prepare(7), tl.InputError, "request"),
        (
            lambda line: line.session("s").prepare([{"role": "user", "content": {1}}]),
            tl.InputError,
            "a set has no JSON",
        ),
        (lambda line: line.session("s").prepare(history(3), budget=5, trigger="now"), tl.CannotFitError, "budget"),
        (lambda _: Throughline(program="/no/such/file").sessions(), tl.ProcessError, "cannot start"),
        (lambda _: Throughline(flags=["--no-such-flag"]).sessions(), tl.ProcessError, "--no-such-flag"),
    ],
)
def test_errors_are_typed_and_cross_processes(line, call, kind, words):
    with pytest.raises(kind, match=words) as raised:
        call(line)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy)) == (type(raised.value), str(raised.value))


def test_the_stores_url_is_not_in_the_list_of_processes(tmp_path):
    with Throughline(tmp_path, store=f"sqlite:{tmp_path}/hunter2.db") as line:
        line.session("demo").pin("Be brief.")
        assert (tmp_path / "hunter2.db").exists()
        assert "hunter2" not in Path(f"/proc/{line.pid}/cmdline").read_text()


def test_a_session_can_be_sent_to_a_worker_process(line):
    line.session("demo").pin("Be brief.")
    assert [pin.text for pin in pickle.loads(pickle.dumps(line.session("demo"))).pins()] == ["Be brief."]


def test_fifty_threads_get_their_own_answers(line):
    def talk(number):
        session = line.session(f"user-{number}")
        session.prepare([{"role": "user", "content": f"My locker is L-{number}."}])
        return [hit.text for hit in session.search("locker").hits]

    with ThreadPoolExecutor(50) as threads:
        assert list(threads.map(talk, range(50))) == [[f"My locker is L-{number}."] for number in range(50)]


def test_a_slow_compaction_holds_up_no_other_session_and_can_be_cancelled(tmp_path):
    asked, released = tmp_path / "asked", tmp_path / "released"
    summarizer = tmp_path / "summarizer.py"
    summarizer.write_text(
        f"import os, time\nopen({str(asked)!r}, 'w')\n"
        f"while not os.path.exists({str(released)!r}): time.sleep(0.01)\nprint('The reports were read.')"
    )

    async def main():
        flags = ["--summarizer", "command", "--summarizer-command", f"{sys.executable} {summarizer}"]
        async with AsyncThroughline(tmp_path / "archive", flags=flags, timeout=120) as line:
            slow, dropped = (asyncio.create_task(line.session(id).prepare(history(12), window=12_000)) for id in "ab")
            while not asked.exists() and not slow.done():
                await asyncio.sleep(0.01)
            pid = line.pid
            assert (await line.session("quick").prepare(history(1))).unchanged
            assert not slow.done()
            dropped.cancel()
            released.touch()
            assert (await slow).report.compacted
            assert COLOUR in (await line.session("a").search("quokka")).text
            assert line.pid == pid

    try:
        asyncio.run(main())
    finally:
        released.touch()


def test_the_async_client_has_every_method_of_the_sync_one():
    def public(kind):
        return {name for name in dir(kind) if not name.startswith("_")}

    assert public(tl.AsyncSession) == public(tl.Session)
    assert public(tl.AsyncThroughline) == public(tl.Throughline)
