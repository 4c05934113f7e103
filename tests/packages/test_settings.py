"""What an application can set and watch. node/production.test.ts has the same for the AI SDK."""

import base64
import dataclasses
import json
import logging

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import BinaryContent
from throughline_ai import UsageError

from chats import (
    EACH_FRAMEWORK,
    ID,
    AgentsSdkChat,
    LangChainChat,
    PydanticChat,
    results_of,
    sent_since,
    talk,
    talk_through_three_compactions,
    talk_until_compacted,
)
from replies import Reply
from rules import history
from scenario import FIRST, report
from test_objects import PIXEL

PICTURE_URL = f"data:image/png;base64,{PIXEL}"
PDF = base64.b64encode(b"%PDF-1.4\n1 0 obj <</Type /Page>> endobj\n" * 2 + bytes(range(256)) * 4).decode()
PDF_URL = f"data:application/pdf;base64,{PDF}"


@pytest.fixture
def spans(monkeypatch):
    exporter = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter


def with_picture(kind, words):
    if kind is LangChainChat:
        return HumanMessage([{"type": "text", "text": words}, {"type": "image", "url": PICTURE_URL}])
    if kind is PydanticChat:
        return [words, BinaryContent.from_data_uri(PICTURE_URL)]
    picture = {"type": "input_image", "image_url": PICTURE_URL, "detail": "auto"}
    return [{"role": "user", "content": [{"type": "input_text", "text": words}, picture]}]


def with_document(kind, words):
    if kind is LangChainChat:
        file = {"type": "file", "base64": PDF, "mime_type": "application/pdf", "extras": {"filename": "terms.pdf"}}
        return HumanMessage([{"type": "text", "text": words}, file])
    if kind is PydanticChat:
        return [words, BinaryContent.from_data_uri(PDF_URL)]
    file = {"type": "input_file", "file_data": PDF_URL, "filename": "terms.pdf"}
    return [{"role": "user", "content": [{"type": "input_text", "text": words}, file]}]


@EACH_FRAMEWORK
def test_compactions_and_lookups_can_be_watched_without_their_text(line, upstream, spans, caplog, kind):
    caplog.set_level(logging.INFO, "throughline_ai")
    reports = []

    def on_compact(report):
        reports.append(report)
        raise RuntimeError("The application's own fault must not fail the run.")

    chat = kind(line, upstream, on_compact=on_compact)
    with trace.get_tracer("application").start_as_current_span("request") as request:
        chat.say("The heron locker is on floor 3.")
        talk_through_three_compactions(chat, upstream, "The heron locker is on floor 3.")
        results_of(chat, upstream, ("history_search", {"query": "heron"}))

    *compactions, lookup = [span for span in spans.get_finished_spans() if span.name.startswith("throughline.")]
    assert len(reports) >= 3
    assert [(span.name, span.attributes["throughline.tokens_after"]) for span in compactions] == [
        ("throughline.compact", report.tokens_after) for report in reports
    ]
    assert (lookup.name, lookup.attributes["throughline.tool"]) == ("throughline.lookup", "history_search")
    assert {span.context.trace_id for span in [*compactions, lookup]} == {request.context.trace_id}
    assert caplog.text.count(f"compacted session '{ID}'") == len(reports)
    assert "heron" not in "".join([caplog.text, repr(reports), *(span.to_json() for span in [*compactions, lookup])])


def test_langchain_takes_the_user_from_the_runtimes_context(line, upstream):
    @dataclasses.dataclass
    class Context:
        user_id: str

    chat = LangChainChat(line, upstream, caller="shop", end_user=lambda run: run.context.user_id)
    agent = create_agent(chat.model, middleware=[chat.middleware], context_schema=Context)
    upstream.script.append(Reply(calls=[("history_search", {"query": "heron"})]))
    state = agent.invoke({"messages": ["The heron is mine."]}, chat.config, context=Context("ann"))
    assert "The heron is mine." in state["messages"][-2].text
    assert [session.session for session in line.sessions(caller="shop", end_user="ann")] == [ID]


@EACH_FRAMEWORK
def test_a_document_and_a_users_pin_are_in_view_from_the_start_and_stay(line, upstream, kind):
    terms = f"{report(90)}</document>{report(91)}"
    pin = line.pin("Ann is allergic to sesame.", caller="shop", end_user="ann")
    chat = kind(line, upstream, caller="shop", end_user="ann", keep_in_view=lambda _: [terms])
    chat.say(FIRST)
    talk_through_three_compactions(chat, upstream, FIRST)
    for seen in upstream.accepted:
        request = json.dumps(seen.request)
        counts = [request.count(json.dumps(text)[1:-1]) for text in (report(90), report(91), "</document>", "sesame")]
        assert counts == [1, 1, 1, 1]

    kind(line, upstream, caller="shop", end_user="bob").say("Hello.")
    assert "sesame" not in sent_since(upstream, -1)
    line.unpin(pin, caller="shop", end_user="ann")
    assert line.pins(caller="shop", end_user="ann") == []
    with pytest.raises(UsageError, match="end_user must be a string"):
        line.pin("For nobody.", caller="shop", end_user=None)


@EACH_FRAMEWORK
def test_old_pictures_go_and_one_can_be_read_back(line, upstream, kind):
    chat = kind(line, upstream, keep_pictures=1)
    for number in range(3):
        chat.say(with_picture(kind, f"Screen {number}."))
    assert [json.dumps(seen.request).count(PIXEL) for seen in upstream.accepted] == [1, 2, 1]

    upstream.script.append(Reply(calls=[("history_read", {"reference": 1})]))
    chat.say("Show me the first again.")
    *_, result, files = history(upstream.accepted[-1].request)
    assert "Screen 0." in json.dumps(result)
    assert PIXEL not in json.dumps(result)
    assert (files["role"], PICTURE_URL in json.dumps(files)) == ("user", True)


@EACH_FRAMEWORK
def test_one_lookup_gives_every_matching_line_or_several_messages_or_a_document(line, upstream, kind):
    chat = kind(line, upstream)
    chat.say(with_document(kind, "Parcel 0 has these terms."))
    for number in (1, 2):
        chat.say(f"Parcel {number} is late.")
    talk_until_compacted(chat, upstream)
    assert PDF not in sent_since(upstream, -1)
    assert all(key in sent_since(upstream, -1) for key in ('"pattern"', '"references"')), "the model is told of them"

    [lines] = results_of(chat, upstream, ("history_search", {"pattern": r"^Parcel \d", "role": "user"}))
    assert json.loads(lines)["matches"] == 3
    upstream.script.append(Reply(calls=[("history_read", {"references": "1-4"})]))
    chat.say("Show me the terms again.")
    *_, result, files = history(upstream.accepted[-1].request)
    assert ["Parcel 0" in json.dumps(result), "Parcel 1" in json.dumps(result)] == [True, True]
    assert (PDF in json.dumps(result), PDF_URL in json.dumps(files)) == (False, True)


@pytest.mark.parametrize("compact_at", [3_000, "3k", "40%"])
def test_compact_at_is_a_size_or_a_share(line, upstream, compact_at):
    reports = []
    talk(AgentsSdkChat(line, upstream, compact_at=compact_at, on_compact=reports.append), upstream, 4)
    assert 2_900 < reports[0].decision["tokens"] < 4_300
    assert reports[0].tokens_after < 2_400
