"""Agents within agents, models that are wrapped, and lookups that must not end a run."""

import asyncio
import json
import re

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import create_react_agent
from pydantic import BaseModel
from pydantic_ai import Agent, RunContext
from throughline_ai.langchain import ThroughlineMiddleware

import upstream as provider
from agents import Agent as SdkAgent
from agents import ModelSettings, ToolsToFinalOutputResult, function_tool
from chats import ID, AgentsSdkChat, LangChainChat, PydanticChat, sent_since, talk_through_three_compactions
from replies import Reply
from rules import tool_names
from scenario import COLOUR, FIRST, assert_three_compactions_kept, history, look_up, reads, report, requests_to

# More than the window holds.
ROUNDS = 10
# With this, those rounds bring three compactions.
OFTEN = {"compact_at": 3_500}
LONG_TASK = [*reads([number] for number in range(ROUNDS)), *look_up()]


def read_report(number: int) -> str:
    """Reads a report."""
    return report(number)


def results_in(line, session):
    return sum(message["role"] == "tool" for message in line.session(session).export("openai-chat"))


def assert_inner_agent_had_a_session_of_its_own(line, upstream):
    assert upstream.overflows == 0
    assert_three_compactions_kept(FIRST, requests_to(upstream)[1:-1])
    assert COLOUR in sent_since(upstream, -1)
    outer, inner = sorted(session.session for session in line.sessions())
    assert (outer, inner.startswith(f"{ID}/@")) == (ID, True)
    assert (results_in(line, outer), results_in(line, inner)) == (1, ROUNDS + 1)
    line.session(ID).forget()
    assert line.sessions() == []


def test_an_agent_that_is_a_tool_in_langchain(line, upstream):
    chat = LangChainChat(line, upstream, **OFTEN)
    inner = create_agent(chat.model, [read_report], middleware=[chat.middleware])

    @tool
    def survey() -> str:
        """Surveys."""
        return inner.invoke({"messages": [FIRST]})["messages"][-1].text

    chat.agent = create_agent(chat.model, [survey], middleware=[chat.middleware])
    upstream.script.extend([Reply(calls=[("survey", {})]), *LONG_TASK])
    chat.say("Ask the surveyor.")
    assert_inner_agent_had_a_session_of_its_own(line, upstream)


def test_an_agent_that_is_a_tool_in_the_agents_sdk(line, upstream):
    chat = AgentsSdkChat(line, upstream, **OFTEN)
    inner = SdkAgent("surveyor", tools=[function_tool(read_report)])
    chat.agent = SdkAgent("boss", tools=[inner.as_tool("survey", "Surveys.", max_turns=20)])
    upstream.script.extend([Reply(calls=[("survey", {"input": FIRST})]), *LONG_TASK])
    chat.say("Ask the surveyor.")
    assert_inner_agent_had_a_session_of_its_own(line, upstream)


def test_an_agent_that_is_a_tool_in_pydantic_ai(line, upstream):
    chat = PydanticChat(line, upstream, **OFTEN)
    inner = Agent(tools=[read_report], capabilities=[chat.capability])

    @chat.agent.tool
    async def survey(ctx: RunContext) -> str:
        return (await inner.run(FIRST, model=ctx.model, conversation_id=ctx.conversation_id)).output

    upstream.script.extend([Reply(calls=[("survey", {})]), *LONG_TASK])
    chat.say("Ask the surveyor.")
    assert_inner_agent_had_a_session_of_its_own(line, upstream)


def test_deepagents_runs_no_summarizer_and_its_subagent_is_compacted(line, upstream, monkeypatch):
    # Its instructions and tools alone take most of the usual window.
    window = 14_000
    monkeypatch.setattr(provider, "WINDOW", window)
    model = LangChainChat(line, upstream).model
    # By this profile its own summarizer would run, and take a step of the script.
    model.profile = {"max_input_tokens": 8_000}
    middleware = ThroughlineMiddleware(line, window=window, compact_at=6_000)
    agent = create_deep_agent(model, [read_report], middleware=[middleware])
    task = ("task", {"description": FIRST, "subagent_type": "general-purpose"})
    upstream.script.extend([Reply(calls=[task]), *LONG_TASK])
    agent.invoke({"messages": ["Ask a subagent."]}, {"configurable": {"thread_id": ID}})
    assert len(upstream.accepted) == len(LONG_TASK) + 2
    assert_inner_agent_had_a_session_of_its_own(line, upstream)


def test_parallel_agents_each_keep_one_session_from_turn_to_turn(line, upstream):
    chat = LangChainChat(line, upstream, **OFTEN)
    graph = StateGraph(MessagesState)
    for name in ("legal", "sales"):
        graph.add_node(name, create_agent(chat.model, [read_report], system_prompt=name, middleware=[chat.middleware]))
        graph.add_edge(START, name)
    chat.agent = graph.compile(chat.checkpointer)

    unread = {name: list(range(ROUNDS)) for name in ("legal", "sales")}

    def agent_of(request):
        return request["input"][0]["content"]

    def model(request):
        numbers = unread[agent_of(request)]
        return Reply(calls=[("read_report", {"number": numbers.pop()})]) if numbers else Reply("All are read.")

    upstream.script.extend([model] * 50)
    chat.say(FIRST)
    for name in unread:
        assert_three_compactions_kept(FIRST, [it for it in requests_to(upstream) if agent_of(it) == name])
    sessions = sorted(session.session for session in line.sessions())
    assert [re.sub(r"\.\w+$", "", id) for id in sessions] == [f"{ID}/@legal", f"{ID}/@sales"]
    assert [len(line.session(id).export("openai-chat")) for id in sessions] == [2 * ROUNDS + 3] * 2
    chat.say("Once more.")
    assert sorted(session.session for session in line.sessions()) == sessions


def test_a_nested_agent_can_be_given_the_threads_own_session(line, upstream):
    chat = LangChainChat(line, upstream, session=lambda run: run["configurable"]["thread_id"])
    inner = create_agent(chat.model, middleware=[chat.middleware])
    chat.agent = StateGraph(MessagesState).add_node("clerk", inner).add_edge(START, "clerk").compile()
    chat.say("Hello.")
    assert [session.session for session in line.sessions()] == [ID]


class Verdict(BaseModel):
    alike: bool


@pytest.fixture
def wrapping(line, upstream):
    """The middleware, a model on Chat Completions, a long history, and the compactions so far."""
    upstream.unsent = {"reasoning_content", "thought_signature"}
    reports = []
    middleware = ThroughlineMiddleware(line, compact_at=4_000, session=ID, on_compact=reports.append)
    model = ChatOpenAI(model="gpt-4o", base_url=f"{upstream.url}/v1", api_key="none", max_retries=0)
    return middleware, model, history(ROUNDS), reports


@pytest.mark.parametrize("order", ["wrapped first", "wrapped last"])
def test_a_wrapped_model_gives_structured_output(wrapping, upstream, order):
    middleware, model, messages, reports = wrapping
    if order == "wrapped first":
        structured = middleware.wrap(model).with_structured_output(Verdict)
    else:
        structured = middleware.wrap(model.with_structured_output(Verdict))
    upstream.script.append(Reply('{"alike": true}'))
    assert structured.invoke(messages) == Verdict(alike=True)
    assert len(reports) == 1


@pytest.mark.parametrize(
    "chain",
    [
        lambda model: model,
        lambda model: model.with_retry(),
        lambda model: model.bind(seed=1).with_retry().with_fallbacks([model]),
        lambda model: (lambda messages: {"all": messages}) | ChatPromptTemplate([("placeholder", "{all}")]) | model,
    ],
    ids=["bare", "retry", "fallbacks", "prompt"],
)
def test_a_wrapped_model_keeps_its_name_and_takes_options(wrapping, upstream, chain):
    middleware, model, messages, reports = wrapping
    middleware.wrap(chain(model.bind(stop=["END"]))).invoke(messages)
    middleware.wrap(model).invoke(messages, stop=["END"])
    assert [seen.request["stop"] for seen in upstream.accepted] == [["END"], ["END"]]
    assert [report.decision["window"] for report in reports] == [128_000]
    assert upstream.overflows == 0


@pytest.mark.parametrize("is_async", [False, True])
def test_a_wrapped_model_streams_and_retries_an_overflow(line, wrapping, upstream, is_async):
    _, model, messages, _ = wrapping
    wrapped = ThroughlineMiddleware(line, session=ID).wrap(model)
    upstream.script.append(Reply("These words come in several pieces."))

    async def collect():
        return [chunk async for chunk in wrapped.astream(messages)]

    texts = [chunk.text for chunk in (asyncio.run(collect()) if is_async else wrapped.stream(messages)) if chunk.text]
    assert (len(texts), "".join(texts), upstream.overflows) == (4, "These words come in several pieces.", 1)
    assert "several pieces" in line.session(ID).search("pieces").text


@pytest.mark.filterwarnings("ignore:create_react_agent")
@pytest.mark.parametrize("is_bound", [False, True])
def test_a_wrapped_model_runs_in_create_react_agent(line, upstream, is_bound):
    chat = LangChainChat(line, upstream, **OFTEN)
    tools = [tool(read_report), *chat.middleware.tools]
    chat.agent = create_react_agent(
        chat.middleware.wrap(chat.model.bind_tools(tools) if is_bound else chat.model), tools
    )
    upstream.script.extend(LONG_TASK)
    assert chat.say(FIRST) == COLOUR
    assert_three_compactions_kept(FIRST, requests_to(upstream))
    first, last = (tool_names(upstream.accepted[at].request) for at in (0, -1))
    assert (first, last) == (["read_report"], ["read_report", "history_search", "history_read"])


def stop_at_once(_context, results):
    return ToolsToFinalOutputResult(is_final_output=True, final_output=results[0].output)


@pytest.mark.parametrize("behavior", ["stop_on_first_tool", stop_at_once])
def test_a_lookup_is_never_the_answer_in_the_agents_sdk(line, upstream, behavior):
    chat = AgentsSdkChat(line, upstream)
    chat.say(FIRST)
    talk_through_three_compactions(chat, upstream, FIRST)
    ticket = function_tool(lambda: "Ticket T-7.", name_override="file")
    forced = ModelSettings(tool_choice="required")
    chat.agent = SdkAgent("clerk", tools=[ticket], tool_use_behavior=behavior, model_settings=forced)
    search = ("history_search", {"query": "ticket"})
    upstream.script.extend([Reply(calls=[search]), Reply(calls=[search, ("file", {})])])
    assert chat.say("File a ticket.") == "Ticket T-7."
    assert [seen.request.get("tool_choice") for seen in upstream.accepted[-2:]] == ["required", "required"]
    assert "matches" in json.dumps(upstream.accepted[-1].request)
