"""One chat in each Python framework, with that framework's own ways to take messages out. All have the same id."""

import asyncio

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
from upstream import WINDOW

ID = "chat-1"


class LangChainChat:
    def __init__(self, line, url, **settings):
        self.config = {"configurable": {"thread_id": ID}}
        self.checkpointer = InMemorySaver()
        self.model = ChatOpenAI(model="scripted", base_url=f"{url}/v1", api_key="none", max_retries=0)
        self.middleware = ThroughlineMiddleware(line, window=WINDOW, **settings)
        self.agent = self.agent_with()

    def agent_with(self, *others):
        return create_agent(self.model, middleware=[self.middleware, *others], checkpointer=self.checkpointer)

    def say(self, prompt):
        return self.agent.invoke({"messages": [prompt]}, self.config)["messages"][-1].text

    def remove(self, words):
        messages = self.agent.get_state(self.config).values["messages"]
        removals = [RemoveMessage(message.id) for message in messages if words in message.text]
        self.agent.update_state(self.config, {"messages": removals})

    def clear(self):
        self.checkpointer.delete_thread(ID)


class AgentsSdkChat:
    def __init__(self, line, url, **settings):
        self.url = url
        self.runner = ThroughlineRunner(line, window=WINDOW, **settings)
        self.session = SQLiteSession(ID)
        self.agent = SdkAgent("clerk")

    def say(self, prompt):
        async def run():
            async with client_of(self.url) as client:
                config = {"model": OpenAIResponsesModel("scripted", client)}
                return await self.runner.run(self.agent, prompt, session=self.session, run_config=config)

        return asyncio.run(run()).final_output

    def remove(self, words):
        items = asyncio.run(self.session.get_items())
        # Reasoning goes with the reply that follows it.
        pairs = zip(items, [*items[1:], None], strict=True)
        kept = [item for item, after in pairs if words not in str(after if item.get("type") == "reasoning" else item)]
        self.clear()
        asyncio.run(self.session.add_items(kept))

    def clear(self):
        asyncio.run(self.session.clear_session())


class PydanticChat:
    def __init__(self, line, url, **settings):
        self.url = url
        self.agent = Agent(capabilities=[ThroughlineCapability(line, window=WINDOW, **settings)])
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
