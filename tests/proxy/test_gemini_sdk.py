"""Google's official SDK, unchanged, through the real binary. Its chat keeps the history and runs the tool."""

import itertools
import json
import re

import pytest
from google import genai
from google.genai import errors, types

import gemini_api
from gemini_api import MODEL, Gemini, Seen
from replies import Reply
from rules import RejectedError
from upstream import WINDOW

SEARCH = ("history_search", {"query": "replica port", "max_tokens": 300})


@pytest.fixture
def upstream():
    with Gemini(WINDOW) as server:
        yield server
    assert server.rejections == []


class Agent:
    def __init__(self, url, *, streamed):
        self.streamed = streamed
        self.shown = []

        def show(table: int) -> str:
            """Prints a table of about 600 tokens. The second one names a port."""
            self.shown.append(table)
            rows = [f"row {row} of table {table} is in order" for row in range(50)]
            if table == 1:
                rows[25] = "the replica listens on port 54917"
            return "\n".join(rows)

        self.client = genai.Client(api_key="dummy-key", vertexai=False, http_options=types.HttpOptions(base_url=url))
        calling = types.AutomaticFunctionCallingConfig(maximum_remote_calls=100)
        config = types.GenerateContentConfig(
            system_instruction="Be brief.", tools=[show], automatic_function_calling=calling
        )
        self.chat = self.client.chats.create(model=MODEL, config=config)

    def ask(self, question):
        """The words of the last reply."""
        replies = list(self.chat.send_message_stream(question)) if self.streamed else [self.chat.send_message(question)]
        parts = [part for reply in replies for part in reply.candidates[0].content.parts]
        return "".join(part.text or "" for part in parts if not part.thought)


def show(*tables):
    return [("show", {"table": table}) for table in tables]


def name_the_port(seen: Seen) -> Reply:
    """Answers from the newest results alone."""
    found = re.search(r"port (\d+)", json.dumps(seen.request["contents"][-1]))
    return Reply(f"It is {found[1] if found else 'unknown'}.")


def rewrites(upstream):
    pairs = itertools.pairwise(seen.request["contents"] for seen in upstream.accepted)
    return sum(after[: len(before)] != before for before, after in pairs)


@pytest.mark.parametrize("gives_ids", [False, True], ids=["without-ids", "with-ids"])
@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
def test_a_long_tool_conversation_recovers_a_detail(start, upstream, streamed, gives_ids):
    upstream.gives_ids = gives_ids
    proxy = start("--window", str(WINDOW))
    agent = Agent(proxy.url, streamed=streamed)
    upstream.script.extend(Reply("", show(table, table + 1)) for table in range(0, 24, 2))
    assert agent.ask("Audit every table, and never drop one.") == "Done."

    upstream.script.extend([Reply("Looking.", [SEARCH]), name_the_port])
    assert re.fullmatch(r"Looking\.\s*It is 54917\.", agent.ask("Where was it again?"))
    upstream.script.extend([Reply("", [SEARCH, *show(24)]), name_the_port])
    assert agent.ask("Check it, and show the next table.") == "It is 54917."

    assert (upstream.rejections, upstream.overflows, agent.shown) == ([], 0, list(range(25)))
    assert rewrites(upstream) == proxy.metric("compactions_total") >= 2
    assert "never drop one" in upstream.accepted[-1].text
    assert upstream.accepted[-1].headers["x-goog-api-key"] == "dummy-key"
    assert "history_search" not in str(agent.chat.get_history())


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
def test_an_overflow_teaches_the_window(start, upstream, streamed):
    agent = Agent(start().url, streamed=streamed)
    upstream.script.extend(Reply("", show(table)) for table in range(24))
    assert agent.ask("Audit every table.") == "Done."
    assert (upstream.rejections, upstream.overflows) == ([], 1)


def test_gemini_can_be_the_summarizer(start, upstream):
    summary = "## Goal\nThe user asked for an audit of every table, and the first ones were found in order."
    with Gemini(window=1_000_000) as summarizer:
        summarizer.aside = lambda _path, seen: Reply(summary) if seen.headers["x-goog-api-key"] == "own-key" else None
        flags = ("--summarizer", "gemini", "--summarizer-url", summarizer.url, "--summarizer-model", MODEL)
        proxy = start("--window", str(WINDOW), "--budget", "4000", *flags, GEMINI_API_KEY="own-key")
        upstream.script.extend(Reply("", show(table)) for table in range(14))
        Agent(proxy.url, streamed=False).ask("Audit every table.")
    assert summarizer.rejections == []
    assert "the first ones were found in order" in upstream.accepted[-1].text


def test_the_upstreams_error_is_the_sdks_to_raise(start, upstream):
    client = Agent(start().url, streamed=False).client
    with pytest.raises(errors.ClientError, match="starts and ends with a user turn"):
        client.models.generate_content(model=MODEL, contents=[{"role": "model", "parts": [{"text": "Hello."}]}])
    upstream.rejections.clear()


@pytest.mark.parametrize(
    ("call", "responses", "rule"),
    [
        ({}, ["show"], "missing a thought_signature"),
        ({"thoughtSignature": "c2ln"}, ["show"], "Corrupted"),
        ({}, ["show", "show"], "number of function responses"),
        ({}, ["other"], "order of their calls"),
    ],
)
def test_the_upstream_enforces_its_rules(call, responses, rule):
    contents = [
        {"role": "user", "parts": [{"text": "Go."}]},
        {"role": "model", "parts": [{"functionCall": {"name": "show", "args": {}}, **call}]},
        {"role": "user", "parts": [{"functionResponse": {"name": name, "response": {}}} for name in responses]},
    ]
    with pytest.raises(RejectedError, match=rule):
        gemini_api.check({"contents": contents})
