"""The agent's own model writes a hand-over note in the background. node/production.test.ts has the AI SDK's."""

import asyncio
import dataclasses
import json
import threading

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ExtendedModelResponse, ModelRetryMiddleware, wrap_model_call
from langchain.agents.structured_output import ProviderStrategy
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel
from pydantic_ai import Agent, NativeOutput
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from agents import Agent as SdkAgent
from agents import OpenAIResponsesModel, WebSearchTool, function_tool
from chats import ID, AgentsSdkChat, LangChainChat, PydanticChat
from drivers.openai_agents_sdk import client_of
from replies import Reply
from rules import history, tool_names
from scenario import FIRST, report

NOTE = "The next step is to compare the reports."
ROUNDS = 12


def asks_for_note(request):
    last = json.dumps(history(request)[-1])
    return "hand-over note" in last and "<history-checkpoint>" not in last


class Surveyor:
    """A model that reads reports, and the tool for that. `write_note` answers the request for a note."""

    def __init__(self, upstream, write_note):
        self.upstream = upstream
        self.write_note = write_note
        self.read = []
        upstream.script.extend([self.reply] * 100)

    def reply(self, request):
        if asks_for_note(request):
            return self.write_note()
        number = len(self.read)
        return Reply(calls=[("read_report", {"number": number})]) if number < ROUNDS else Reply("All are read.")

    def requests(self):
        return [seen.request for seen in self.upstream.accepted]


async def in_langchain(line, upstream, read_report, **settings):
    chat = LangChainChat(line, upstream, **settings)
    agent = create_agent(chat.model, [read_report], middleware=[chat.middleware])
    stream = agent.astream({"messages": [FIRST]}, chat.config, stream_mode="messages")
    return "".join([chunk.text async for chunk, _ in stream if chunk.type == "AIMessageChunk"])


async def in_a_thread_of_langchain(line, upstream, read_report, **settings):
    chat = LangChainChat(line, upstream, **settings)
    loop = asyncio.get_running_loop()

    def read(number: int) -> str:
        """Reads a report."""
        return asyncio.run_coroutine_threadsafe(read_report(number), loop).result()

    read.__name__ = "read_report"
    chat.agent = create_agent(chat.model, [read], middleware=[chat.middleware])
    return await asyncio.to_thread(chat.say, FIRST)


async def in_agents_sdk(line, upstream, read_report, **settings):
    chat = AgentsSdkChat(line, upstream, **settings)
    model = OpenAIResponsesModel("scripted", client_of(upstream.url))
    agent = SdkAgent("surveyor", model=model, tools=[function_tool(read_report)])
    return (await chat.runner.run(agent, FIRST, session=chat.session, max_turns=50)).final_output


async def in_pydantic_ai(line, upstream, read_report, later=(), **settings):
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client_of(upstream.url)))
    capabilities = [PydanticChat(line, upstream, **settings).capability, *later]
    agent = Agent(model, tools=[read_report], capabilities=capabilities)
    return (await agent.run(FIRST, conversation_id=ID)).output


def survey(run, line, surveyor, *, waits, **settings):
    """With `waits`, the tool takes as long as a note that is being written."""

    async def read_report(number: int) -> str:
        """Reads a report."""
        if waits:
            await asyncio.gather(*(it for it in asyncio.all_tasks() if it.get_name() == "throughline-note"))
            for thread in [it for it in threading.enumerate() if it.name == "throughline-note"]:
                await asyncio.to_thread(thread.join)
        surveyor.read.append(number)
        return report(number, lines=30)

    assert asyncio.run(run(line, surveyor.upstream, read_report, **settings)) == "All are read."
    assert surveyor.read == list(range(ROUNDS))


EACH_WAY = pytest.mark.parametrize("run", [in_langchain, in_a_thread_of_langchain, in_agents_sdk, in_pydantic_ai])


@EACH_WAY
def test_a_note_is_asked_for_with_the_same_prefix_and_stands_in_the_next_checkpoint(line, upstream, run):
    surveyor = Surveyor(upstream, lambda: Reply(NOTE))
    survey(run, line, surveyor, waits=True, notes=True)

    requests = surveyor.requests()
    at = next(at for at, request in enumerate(requests) if asks_for_note(request))
    before, asking = requests[at - 1 : at + 1]
    assert (history(asking)[:-1], tool_names(asking)) == (history(before), tool_names(before))
    assert NOTE in next(text for text in map(json.dumps, requests) if "<history-checkpoint>" in text)
    assert "hand-over note" not in json.dumps(line.session(ID).export())


@EACH_WAY
def test_a_compaction_does_not_wait_for_a_note(line, upstream, run):
    is_over = threading.Event()
    surveyor = Surveyor(upstream, lambda: is_over.wait(120) and Reply(NOTE))
    try:
        survey(run, line, surveyor, waits=False, notes=True)
    finally:
        is_over.set()
    assert any(map(asks_for_note, surveyor.requests()))
    assert "<history-checkpoint>" in json.dumps(surveyor.requests())
    assert NOTE not in json.dumps(surveyor.requests())


@EACH_WAY
def test_a_note_that_calls_a_tool_has_no_effect(line, upstream, run):
    surveyor = Surveyor(upstream, lambda: Reply(NOTE, calls=[("read_report", {"number": 99})]))
    survey(run, line, surveyor, waits=True, notes=True)
    assert any(map(asks_for_note, surveyor.requests()))
    assert NOTE not in json.dumps(surveyor.requests())


def chat_through_a_compaction(chat, upstream, answer="Filed."):
    """The requests for a note. A blocking run's note is waited for, as a user's pause would."""
    upstream.script.extend([lambda request: Reply(NOTE if asks_for_note(request) else answer)] * 100)
    for number in range(ROUNDS):
        chat.say(report(number + 2, lines=30))
        for thread in [it for it in threading.enumerate() if it.name == "throughline-note"]:
            thread.join()
    assert "<history-checkpoint>" in json.dumps(upstream.accepted[-1].request)
    return [seen.request for seen in upstream.accepted if asks_for_note(seen.request)]


@pytest.mark.parametrize("shape", ["agent", "graph"])
def test_claude_writes_a_note_in_langchain(line, upstream, shape):
    chat = LangChainChat(line, upstream, notes=True)
    chat.model = ChatAnthropic(model="scripted", base_url=upstream.url, api_key="none", max_retries=0)
    chat.agent = chat.agent_with()
    if shape == "graph":
        model = chat.middleware.wrap(chat.model)
        graph = StateGraph(MessagesState).add_node(
            "model", lambda state: {"messages": [model.invoke(state["messages"])]}
        )
        chat.agent = graph.add_edge(START, "model").compile(chat.checkpointer)
    assert len(chat_through_a_compaction(chat, upstream)) == 1
    assert NOTE in json.dumps(upstream.accepted[-1].request)


def test_a_note_leaves_alone_what_later_middleware_writes_to_the_state(line, upstream):
    @wrap_model_call
    def sign(request, handler):
        return ExtendedModelResponse(handler(request), Command(update={"messages": [HumanMessage("Signed.")]}))

    chat = LangChainChat(line, upstream, notes=True)
    chat.agent = chat.agent_with(sign)
    assert chat_through_a_compaction(chat, upstream)
    texts = [message.text for message in chat.agent.get_state(chat.config).values["messages"]]
    assert (texts.count("Signed."), NOTE in texts) == (ROUNDS, False)


def test_no_note_is_asked_for_with_a_providers_tool_that_later_middleware_adds(line, upstream):
    @wrap_model_call
    def add_search(request, handler):
        return handler(request.override(tools=[*request.tools, {"type": "web_search"}]))

    chat = LangChainChat(line, upstream, notes=True)
    chat.agent = chat.agent_with(ModelRetryMiddleware(max_retries=0, on_failure=lambda _: NOTE), add_search)
    assert chat_through_a_compaction(chat, upstream) == []
    assert NOTE not in json.dumps(upstream.accepted[-1].request), "the words for a failure became the note"


def test_a_note_gets_the_messages_as_a_later_capability_left_them(line, upstream):
    class Hide(AbstractCapability):
        async def prepare_model_request(self, ctx, request_context):
            first, *rest = request_context.messages
            parts = [
                dataclasses.replace(part, content=part.content.replace("vendor", "secret")) for part in first.parts
            ]
            return dataclasses.replace(request_context, messages=[dataclasses.replace(first, parts=parts), *rest])

    surveyor = Surveyor(upstream, lambda: Reply(NOTE))
    survey(in_pydantic_ai, line, surveyor, waits=True, notes=True, later=[Hide()])
    assert any(map(asks_for_note, surveyor.requests()))
    assert "vendor" not in json.dumps(surveyor.requests())


class Verdict(BaseModel):
    alike: bool


@pytest.mark.parametrize("way", ["langchain", "agents", "agents with a hosted tool", "pydantic"])
def test_no_note_is_asked_for_where_the_reply_must_be_json_or_the_provider_has_a_tool(line, upstream, way):
    reports = []
    kind = {"langchain": LangChainChat, "pydantic": PydanticChat}.get(way, AgentsSdkChat)
    chat = kind(line, upstream, notes=True, on_compact=reports.append)
    if kind is LangChainChat:
        options = {"response_format": ProviderStrategy(Verdict), "checkpointer": chat.checkpointer}
        chat.agent = create_agent(chat.model, middleware=[chat.middleware], **options)
    elif kind is PydanticChat:
        chat.agent = Agent(output_type=NativeOutput(Verdict), capabilities=[chat.capability])
    else:
        chat.agent = SdkAgent(
            "clerk", **({"output_type": Verdict} if way == "agents" else {"tools": [WebSearchTool()]})
        )
    assert chat_through_a_compaction(chat, upstream, '{"alike": true}') == []
    assert reports[0].summary is None


def test_no_note_is_asked_for_by_default(line, upstream):
    surveyor = Surveyor(upstream, lambda: Reply(NOTE))
    survey(in_pydantic_ai, line, surveyor, waits=True)
    assert not any(map(asks_for_note, surveyor.requests()))
