"""What a framework knows of a tool reaches the engine: that a call failed or was denied, and that it only reads.

node/production.test.ts has the same for the AI SDK.
"""

import asyncio
import dataclasses

import pytest
from agents.mcp import MCPServerStdio, MCPUtil
from fastmcp import Client, FastMCP
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.mcp import MCPAdapter
from langchain_core.tools import StructuredTool, ToolException
from langgraph.types import Command
from pydantic_ai import Agent, DeferredToolResults, ModelRetry, Tool, ToolDenied
from pydantic_ai.capabilities import HandleDeferredToolCalls
from pydantic_ai.mcp import MCPToolset

from agents import Agent as SdkAgent
from agents import function_tool
from chats import ID, AgentsSdkChat, LangChainChat, PydanticChat, sent_since, talk_until_compacted
from replies import Reply

# The application's own words, by which no outcome can be told.
REASON = "It is over the limit."
CALLS = Reply(calls=[("refund", {"amount": 900}), ("look_up_order", {})])


def refund(amount: int) -> str:
    """Refunds an order."""
    raise AssertionError("A call that was denied has run.")


def look_up_order() -> str:
    """Looks up an order."""
    return "It has shipped."


def failing(error):
    def refund(amount: int) -> str:
        """Refunds an order."""
        raise error(REASON)

    return refund


def error_in_langchain(chat):
    refund = StructuredTool.from_function(failing(ToolException), handle_tool_error=True)
    chat.agent = create_agent(
        chat.model, [refund, look_up_order], middleware=[chat.middleware], checkpointer=chat.checkpointer
    )
    chat.say("Refund it.")


def denial_in_langchain(chat):
    middleware = [chat.middleware, HumanInTheLoopMiddleware({"refund": True})]
    chat.agent = create_agent(
        chat.model, [refund, look_up_order], middleware=middleware, checkpointer=chat.checkpointer
    )
    chat.say("Refund it.")
    chat.agent.invoke(Command(resume={"decisions": [{"type": "reject", "message": REASON}]}), chat.config)


def error_in_pydantic_ai(chat):
    chat.agent = Agent(tools=[failing(ModelRetry), look_up_order], capabilities=[chat.capability])
    chat.say("Refund it.")


def denial_in_pydantic_ai(chat):
    def deny(_context, requests):
        return DeferredToolResults(approvals={call.tool_call_id: ToolDenied(REASON) for call in requests.approvals})

    tools = [Tool(refund, requires_approval=True), look_up_order]
    chat.agent = Agent(tools=tools, capabilities=[chat.capability, HandleDeferredToolCalls(deny)])
    chat.say("Refund it.")


def denial_in_agents_sdk(chat, **options):
    chat.agent = SdkAgent("clerk", tools=[function_tool(refund, needs_approval=True), function_tool(look_up_order)])
    interrupted = chat.run("Refund it.", **options)
    state = interrupted.to_state()
    state.reject(interrupted.interruptions[0], rejection_message=REASON)
    chat.run(state)


@pytest.mark.parametrize(
    ("kind", "act"),
    [
        (LangChainChat, error_in_langchain),
        (LangChainChat, denial_in_langchain),
        (PydanticChat, error_in_pydantic_ai),
        (PydanticChat, denial_in_pydantic_ai),
        (AgentsSdkChat, denial_in_agents_sdk),
    ],
)
def test_a_call_that_failed_or_was_denied_is_archived_as_one(line, upstream, kind, act):
    chat = kind(line, upstream)
    upstream.script.append(CALLS)
    act(chat)
    talk_until_compacted(chat, upstream)

    messages = line.session(ID).export("anthropic")
    messages = messages["messages"] if isinstance(messages, dict) else messages
    blocks = [block for message in messages if isinstance(message["content"], list) for block in message["content"]]
    results = {REASON in str(block): block.get("is_error", False) for block in blocks if "tool_use_id" in block}
    assert results == {True: True, False: False}
    assert '"failed"' not in sent_since(upstream, 0), "the provider got our mark"


def test_a_run_of_the_agents_sdk_that_is_resumed_keeps_its_user(line, upstream):
    @dataclasses.dataclass
    class Context:
        user_id: str

    upstream.script.append(CALLS)
    chat = AgentsSdkChat(line, upstream, caller="shop", end_user=lambda context: context.user_id)
    denial_in_agents_sdk(chat, context=Context("ann"))
    assert REASON in str(line.session(ID, caller="shop", end_user="ann").export())


@pytest.fixture
def server():
    server = FastMCP("orders")
    server.tool(refund)
    server.tool(look_up_order, annotations={"readOnlyHint": True})
    return server


def mcp_in_langchain(chat, server):
    tools = asyncio.run(MCPAdapter(server).list_tools())
    chat.agent = create_agent(chat.model, tools, middleware=[chat.middleware])
    chat.say("Hello.")


def mcp_in_a_graph(chat, server):
    tools = asyncio.run(MCPAdapter(server).list_tools())
    chat.middleware.wrap(chat.model).bind_tools(tools).invoke("Hello.", chat.config)


def mcp_in_agents_sdk(chat, server):
    async def listed():
        async with Client(server) as client:
            return await client.list_tools()

    unstarted = MCPServerStdio({"command": "orders"})
    chat.agent = SdkAgent(
        "clerk", tools=[MCPUtil.to_function_tool(it, unstarted, False) for it in asyncio.run(listed())]
    )
    chat.say("Hello.")


def mcp_in_pydantic_ai(chat, server):
    chat.agent = Agent(toolsets=[MCPToolset(server)], capabilities=[chat.capability])
    chat.say("Hello.")


@pytest.mark.parametrize(
    ("kind", "act"),
    [
        (LangChainChat, mcp_in_langchain),
        (LangChainChat, mcp_in_a_graph),
        (AgentsSdkChat, mcp_in_agents_sdk),
        (PydanticChat, mcp_in_pydantic_ai),
    ],
)
def test_the_engine_is_told_which_tools_only_read(line, upstream, server, monkeypatch, kind, act):
    told = []
    encode = line._connection._encode

    def record(method, params):
        told.extend(params.get("read_only_tools", []))
        return encode(method, params)

    monkeypatch.setattr(line._connection, "_encode", record)
    act(kind(line, upstream, read_only_tools=["weather"]), server)
    assert told == ["weather", "look_up_order"]
