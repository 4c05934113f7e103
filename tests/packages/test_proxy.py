"""Frameworks that have no adapter, with their default settings, through the proxy in a named session."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from google.adk.agents import LlmAgent
from google.adk.models.google_llm import Gemini as AdkGemini
from google.adk.runners import InMemoryRunner
from google.genai import types
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from throughline_ai import Throughline

from gemini_api import MODEL, Gemini
from process import Proxy
from replies import Reply
from scenario import COLOUR, FIRST, assert_three_compactions_kept, look_up, reads, report, requests_to
from upstream import WINDOW

HEADERS = {"x-throughline-session": "chat-1"}
# Each turn has four messages, so that this is well beyond Strands' window of 40 and Mastra's of 10.
TURNS = 20
PROMPTS = [FIRST, *(f"Read report {number}." for number in range(1, TURNS)), "Look it up."]


def read_report(number: int) -> str:
    """Reads a report."""
    return report(number)


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("THROUGHLINE_BIN", shutil.which("throughline"))
    started = []

    def start_for(provider):
        for number in range(TURNS):
            provider.script.extend([*reads([[number]]), Reply(f"Report {number} is read.")])
        search, answer = look_up()
        provider.script.extend([search, lambda seen: answer(getattr(seen, "request", seen))])
        started.append(Proxy(tmp_path, provider.url, ("--window", str(WINDOW)), {}))
        return started[-1]

    yield start_for
    assert [proxy.stop() for proxy in started] == [0]


def assert_the_rule_stayed(provider, proxy, answer):
    requests = requests_to(provider)
    assert_three_compactions_kept(FIRST, requests)
    assert (answer, COLOUR in json.dumps(requests[-2])) == (COLOUR, False)
    assert (provider.overflows, provider.rejections) == (0, [])
    with Throughline(proxy.home) as line:
        [session] = line.sessions()
        exported = line.session(session.session).export("openai-chat")
    prompts = [message["content"] for message in exported if message["role"] == "user"]
    assert [prompt if isinstance(prompt, str) else prompt[0]["text"] for prompt in prompts] == PROMPTS
    assert session.messages <= 4 * len(PROMPTS), "a window was archived again"


def test_strands(upstream, start):
    upstream.unsent = {"reasoning_content", "thought_signature"}
    proxy = start(upstream)
    client = {"base_url": f"{proxy.url}/v1", "api_key": "none", "default_headers": HEADERS}
    agent = Agent(
        OpenAIModel(client_args=client, model_id="scripted"), tools=[tool(read_report)], callback_handler=None
    )
    answers = [str(agent(prompt)).strip() for prompt in PROMPTS]
    assert FIRST not in json.dumps(agent.messages), "its window has not slid"
    assert_the_rule_stayed(upstream, proxy, answers[-1])


def test_mastra(upstream, start):
    upstream.unsent = {"reasoning_content", "thought_signature"}
    proxy = start(upstream)
    plan = {"url": proxy.url, "headers": HEADERS, "prompts": PROMPTS, "reports": [report(n) for n in range(TURNS)]}
    command = ["node", Path(__file__).parent / "node/mastra.ts"]
    variables = os.environ | {"MASTRA_TELEMETRY_DISABLED": "1"}
    done = subprocess.run(command, input=json.dumps(plan), env=variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert_the_rule_stayed(upstream, proxy, done.stdout.splitlines()[-1])


def test_google_adk(start):
    async def converse(url):
        options = types.HttpOptions(base_url=url, headers=HEADERS)
        model = AdkGemini(model=MODEL, client_kwargs={"api_key": "none", "http_options": options})
        runner = InMemoryRunner(LlmAgent(name="surveyor", model=model, instruction="Be brief.", tools=[read_report]))
        events = await runner.run_debug(PROMPTS, quiet=True)
        return "".join(part.text for part in events[-1].content.parts if not part.thought)

    with Gemini(WINDOW) as gemini:
        proxy = start(gemini)
        assert_the_rule_stayed(gemini, proxy, asyncio.run(converse(proxy.url)))
