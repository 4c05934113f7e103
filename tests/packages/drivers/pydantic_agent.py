import asyncio

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from throughline_ai import AsyncThroughline
from throughline_ai.pydantic_ai import ThroughlineCapability


def model_of(plan):
    if plan.api == "anthropic":
        return AnthropicModel("scripted", provider=AnthropicProvider(base_url=plan.url, api_key="none"))
    provider = OpenAIProvider(base_url=f"{plan.url}/v1", api_key="none")
    if plan.api == "chat":
        return OpenAIChatModel("scripted", provider=provider)
    # By the name, it knows to send reasoning back.
    return OpenAIResponsesModel("gpt-5.5", provider=provider)


def converse(plan):
    async def read_report(number: int) -> str:
        """Reads a report."""
        return plan.reports[number]

    async def talk(agent, thread, prompts):
        answers = []
        history = []
        for prompt in prompts:
            # Later runs take the id from the history.
            options = {"message_history": history} if history else {"conversation_id": thread}
            options["usage_limits"] = UsageLimits(request_limit=100)
            if plan.stream:
                async with agent.run_stream(prompt, **options) as result:
                    answers.append("".join([text async for text in result.stream_text(delta=True)]))
            else:
                result = await agent.run(prompt, **options)
                answers.append(result.output)
            history = result.all_messages()
        return {"answers": answers, "history": repr(history)}

    async def all_at_once():
        async with AsyncThroughline(plan.home, program=plan.program) as line:
            capability = ThroughlineCapability(line, **plan.settings)
            agent = Agent(model_of(plan), instructions="Be brief.", tools=[read_report], capabilities=[capability])
            async with agent:
                return await asyncio.gather(*(talk(agent, *each) for each in plan.conversations.items()))

    return asyncio.run(all_at_once())
