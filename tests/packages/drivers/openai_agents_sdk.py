import asyncio

from openai import AsyncOpenAI, DefaultAsyncHttpxClient
from throughline_ai import Throughline
from throughline_ai.openai_agents import ThroughlineRunner

from agents import (
    Agent,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OpenAIProvider,
    RunConfig,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)

set_tracing_disabled(True)


def client_of(url):
    # Loading the root certificates takes longer than a request on loopback.
    plain = DefaultAsyncHttpxClient(verify=False)
    return AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0, http_client=plain)


def converse(plan):
    @function_tool
    async def read_report(number: int) -> str:
        """Reads a report."""
        return plan.reports[number]

    # One API gets its model as an object, and the other by name.
    client = client_of(plan.url)
    # By the name, it knows to send Gemini's signatures back.
    model = OpenAIChatCompletionsModel("gemini-scripted", client) if plan.api == "chat" else "scripted"
    settings = ModelSettings(include_usage=True)
    agent = Agent("surveyor", instructions="Be brief.", model=model, tools=[read_report], model_settings=settings)
    config = RunConfig(model_provider=OpenAIProvider(openai_client=client))

    async def talk(runner, thread, prompts):
        options = {"session": SQLiteSession(thread), "run_config": config, "max_turns": 100}
        answers = []
        for prompt in prompts:
            if plan.stream:
                events = runner.run_streamed(agent, prompt, **options).stream_events()
                raw = [event.data async for event in events if event.type == "raw_response_event"]
                answers.append("".join(event.delta for event in raw if event.type == "response.output_text.delta"))
            else:
                answers.append((await runner.run(agent, prompt, **options)).final_output)
        return {"answers": answers, "history": repr(await options["session"].get_items())}

    async def all_at_once(runner):
        async with client:
            return await asyncio.gather(*(talk(runner, *conversation) for conversation in plan.conversations.items()))

    with Throughline(plan.home, program=plan.program) as line:
        return asyncio.run(all_at_once(ThroughlineRunner(line, **plan.settings)))
