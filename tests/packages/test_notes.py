"""The agent's own model writes a hand-over note in the background. node/production.test.ts has the AI SDK's."""

import asyncio
import json
import threading

import pytest
from langchain.agents import create_agent
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from agents import Agent as SdkAgent
from agents import OpenAIResponsesModel, function_tool
from chats import ID, AgentsSdkChat, LangChainChat, PydanticChat
from drivers.openai_agents_sdk import client_of
from replies import Reply
from rules import history, tool_names
from scenario import FIRST, report

NOTE = "The next step is to compare the reports."
ROUNDS = 12


def asks_for_note(request):
    return "hand-over note" in json.dumps(history(request)[-1]) and "<history-checkpoint>" not in json.dumps(history(request)[-1])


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


async def in_pydantic_ai(line, upstream, read_report, **settings):
    model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client_of(upstream.url)))
    agent = Agent(model, tools=[read_report], capabilities=[PydanticChat(line, upstream, **settings).capability])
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


def test_no_note_is_asked_for_by_default(line, upstream):
    surveyor = Surveyor(upstream, lambda: Reply(NOTE))
    survey(in_pydantic_ai, line, surveyor, waits=True)
    assert not any(map(asks_for_note, surveyor.requests()))
