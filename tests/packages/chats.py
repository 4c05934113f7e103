"""One chat in each Python framework, with that framework's own ways to take messages out. All have the same id."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import RemoveMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from throughline_ai.langchain import ThroughlineMiddleware
from throughline_ai.openai_agents import ThroughlineRunner
from throughline_ai.pydantic_ai import ThroughlineCapability

from agents import Agent as SdkAgent
from agents import OpenAIResponsesModel, SQLiteSession
from drivers.openai_agents_sdk import client_of
from replies import Reply
from rules import history
from scenario import assert_three_compactions_kept, report, requests_to
from upstream import WINDOW

ID = "chat-1"


class LangChainChat:
    def __init__(self, line, upstream, **settings):
        self.config = {"configurable": {"thread_id": ID}}
        self.checkpointer = InMemorySaver()
        options = {"api_key": "none", "max_retries": 0, "use_responses_api": True}
        self.model = ChatOpenAI(model="scripted", base_url=f"{upstream.url}/v1", **options)
        self.middleware = ThroughlineMiddleware(line, window=WINDOW, **settings)
        self.agent = self.agent_with()

    def agent_with(self, *others, before=()):
        return create_agent(self.model, middleware=[*before, self.middleware, *others], checkpointer=self.checkpointer)

    def say(self, prompt):
        return self.agent.invoke({"messages": [prompt]}, self.config)["messages"][-1].text

    def remove(self, words):
        messages = self.agent.get_state(self.config).values["messages"]
        removals = [RemoveMessage(message.id) for message in messages if words in message.text]
        self.agent.update_state(self.config, {"messages": removals})

    def clear(self):
        self.checkpointer.delete_thread(ID)


class AgentsSdkChat:
    def __init__(self, line, upstream, **settings):
        self.url = upstream.url
        self.runner = ThroughlineRunner(line, window=WINDOW, **settings)
        self.session = SQLiteSession(ID)
        self.agent = SdkAgent("clerk")

    def run(self, input, **options):
        async def run():
            async with client_of(self.url) as client:
                config = {"model": OpenAIResponsesModel("scripted", client)}
                return await self.runner.run(self.agent, input, session=self.session, run_config=config, **options)

        return asyncio.run(run())

    def say(self, prompt):
        return self.run(prompt).final_output

    def remove(self, words):
        items = asyncio.run(self.session.get_items(limit=1_000))
        # Reasoning goes with the reply that follows it.
        pairs = zip(items, [*items[1:], None], strict=True)
        kept = [item for item, after in pairs if words not in str(after if item.get("type") == "reasoning" else item)]
        self.clear()
        asyncio.run(self.session.add_items(kept))

    def clear(self):
        asyncio.run(self.session.clear_session())


class PydanticChat:
    def __init__(self, line, upstream, **settings):
        self.url = upstream.url
        self.capability = ThroughlineCapability(line, window=WINDOW, **settings)
        self.agent = Agent(capabilities=[self.capability])
        self.history = []

    def say(self, prompt):
        async def run():
            async with client_of(self.url) as client:
                model = OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client))
                return await self.agent.run(prompt, model=model, message_history=self.history, conversation_id=ID)

        result = asyncio.run(run())
        self.history = result.all_messages()
        return result.output

    def remove(self, words):
        self.history = [message for message in self.history if words not in repr(message)]

    def clear(self):
        self.history = []


CHATS = [LangChainChat, AgentsSdkChat, PydanticChat]
EACH_FRAMEWORK = pytest.mark.parametrize("kind", CHATS)


def sent_since(upstream, start):
    return json.dumps([seen.request for seen in upstream.accepted[start:]])


def talk(chat, upstream, turns, lines=48):
    start = len(upstream.accepted)
    for number in range(start, start + turns):
        upstream.script.append(Reply(f"Report {number} is filed."))
        chat.say(report(number + 2, lines))
    return sent_since(upstream, start)


def talk_until_compacted(chat, upstream):
    assert "<history-checkpoint>" in talk(chat, upstream, 4, lines=105)


def talk_through_three_compactions(chat, upstream, rule):
    """`rule` is in the chat's first message."""
    talk(chat, upstream, 10, lines=105)
    assert_three_compactions_kept(rule, requests_to(upstream))


def results_of(chat, upstream, *calls):
    upstream.script.extend([Reply(calls=list(calls)), Reply("I have looked.")])
    chat.say("Look it up.")
    items = history(upstream.accepted[-1].request)
    return [str(item.get("content") or item["output"]) for item in items[-len(calls) :]]
