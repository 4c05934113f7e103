import asyncio

from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from throughline_ai import Throughline
from throughline_ai.langchain import ThroughlineMiddleware


def model_of(plan):
    common = {"model": "scripted", "api_key": "none", "max_retries": 0, "stream_usage": True}
    if plan.api == "anthropic":
        return ChatAnthropic(base_url=plan.url, **common)
    return ChatOpenAI(base_url=f"{plan.url}/v1", use_responses_api=plan.api == "responses", **common)


def tool_of(plan):
    @tool
    def read_report(number: int) -> str:
        """Reads a report."""
        return plan.reports[number]

    return read_report


def converse(plan):
    with Throughline(plan.home, program=plan.program) as line:
        middleware = ThroughlineMiddleware(line, **plan.settings)
        agent = create_agent(
            model_of(plan),
            [tool_of(plan)],
            system_prompt="Be brief.",
            middleware=[middleware],
            checkpointer=InMemorySaver(),
        )
        return run(plan, agent)


def run(plan, agent):
    """Streamed runs are async, and the others sync."""

    async def talk(thread, prompts):
        config = {"configurable": {"thread_id": thread}, "recursion_limit": 200}
        answers = []
        for prompt in prompts:
            question = {"messages": [{"role": "user", "content": prompt}]}
            if plan.stream:
                chunks = [chunk async for chunk, _ in agent.astream(question, config, stream_mode="messages")]
                answers.append("".join(chunk.text for chunk in chunks if chunk.type == "AIMessageChunk"))
            else:
                answers.append((await asyncio.to_thread(agent.invoke, question, config))["messages"][-1].text)
        return {"answers": answers, "history": repr(agent.get_state(config).values["messages"])}

    async def all_at_once():
        return await asyncio.gather(*(talk(*conversation) for conversation in plan.conversations.items()))

    return asyncio.run(all_at_once())
