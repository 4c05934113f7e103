"""The official SDKs, unchanged, through the real binary."""

import contextlib
import itertools
import json
import re
import sqlite3
from collections.abc import Callable

import anthropic
import openai
import pytest

import rules
from agents import KEY, Agent, AnthropicAgent, ChatAgent, ResponsesAgent
from conftest import Start
from replies import Reply
from rules import Json
from upstream import WINDOW, Upstream

Make = Callable[..., Agent]
BASH = ("bash", {"command": "show the next table"})
SEARCH = ("history_search", {"query": "replica port", "max_tokens": 300})
BAD_REQUEST = (openai.BadRequestError, anthropic.BadRequestError)


@pytest.fixture(
    params=itertools.product([ChatAgent, ResponsesAgent, AnthropicAgent], [False, True]),
    ids=lambda way: f"{way[0].__name__}-{'streamed' if way[1] else 'whole'}",
)
def make(request: pytest.FixtureRequest) -> Make:
    kind, streamed = request.param
    return lambda url, **options: kind(url, streamed=streamed, **options)


def audit(agent: Agent, upstream: Upstream, rounds: int) -> None:
    """Rounds of about 600 tokens. The second one's output names a port."""
    tables = itertools.count(len(agent.called))

    def show() -> str:
        table = next(tables)
        rows = [f"row {row} of table {table} is in order" for row in range(50)]
        if table == 1:
            rows[25] = "the replica listens on port 54917"
        return "\n".join(rows)

    upstream.script.extend(Reply("Next." if at % 2 else "", [BASH]) for at in range(rounds))
    assert agent.ask("Audit every table.", show) == "Done."


def name_the_port(request: Json) -> Reply:
    """Answers from the newest results alone."""
    found = re.search(r"port (\d+)", json.dumps(rules.history(request)[-2:]))
    return Reply(f"It is {found[1] if found else 'unknown'}.")


def rewrites(upstream: Upstream) -> int:
    return sum(
        after.prompt[: len(before.prompt)] != before.prompt for before, after in itertools.pairwise(upstream.accepted)
    )


def test_a_long_tool_conversation_recovers_a_detail(make: Make, start: Start, upstream: Upstream) -> None:
    proxy = start("--window", str(WINDOW))
    agent = make(proxy.url)
    audit(agent, upstream, 30)

    upstream.script.extend([Reply("Looking.", [SEARCH], searches_the_web=True), name_the_port])
    assert re.fullmatch(r"Looking\.\s*It is 54917\.", agent.ask("Where was it again?"))
    upstream.script.extend([Reply("", [SEARCH, BASH]), name_the_port])
    assert agent.ask("Check it, and run the next table.") == "It is 54917."
    audit(agent, upstream, 8)

    assert (upstream.rejections, upstream.overflows, set(agent.called)) == ([], 0, {"bash"})
    assert rewrites(upstream) == proxy.metric("compactions_total") >= 3
    if isinstance(agent, AnthropicAgent):
        assert all(list(rules.markers(seen.request["messages"][-1])) for seen in upstream.accepted)


def test_a_reply_that_the_client_rewrote_does_not_end_the_conversation(
    make: Make, start: Start, upstream: Upstream
) -> None:
    agent = make(start("--window", str(WINDOW)).url)
    audit(agent, upstream, 12)
    upstream.script.extend([Reply("", [SEARCH]), name_the_port])
    agent.ask("Where was it again?")
    reply = json.dumps(agent.history[-1], default=lambda block: block.model_dump(exclude_none=True))
    agent.history[-1] = json.loads(reply.replace("54917", "a port"))
    assert agent.ask("Thanks.") == "Done."
    assert len(upstream.rejections) == (0 if isinstance(agent, ChatAgent) else 1)
    upstream.rejections.clear()


def test_an_unknown_window_is_learned_from_one_overflow(make: Make, start: Start, upstream: Upstream) -> None:
    audit(make(start().url), upstream, 30)
    assert (upstream.rejections, upstream.overflows) == ([], 1)


def test_a_restart_keeps_hidden_rounds_and_signatures(make: Make, start: Start, upstream: Upstream) -> None:
    proxy = start("--window", str(WINDOW))
    agent = make(proxy.url, headers={"x-throughline-session": "audit"})
    audit(agent, upstream, 12)
    upstream.script.extend([Reply("", [SEARCH]), name_the_port])
    assert agent.ask("Where was it again?") == "It is 54917."
    before = rewrites(upstream)
    assert proxy.stop() == 0
    proxy.start()
    assert agent.ask("Thanks.") == "Done."
    assert (upstream.rejections, rewrites(upstream)) == ([], before)


def test_a_locked_archive_does_not_stop_the_agent(start: Start, upstream: Upstream) -> None:
    proxy = start("--window", str(WINDOW), "--store-timeout", "3s")
    agent = AnthropicAgent(proxy.url, streamed=True)
    audit(agent, upstream, 12)
    before = rewrites(upstream)
    with contextlib.closing(sqlite3.connect(proxy.home / "archive.db", timeout=60)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        assert agent.ask("Go on.") == "Done."
    assert "the store did not answer" in proxy.log.read_text()
    assert rewrites(upstream) == before
    audit(agent, upstream, 12)
    assert (upstream.rejections, upstream.overflows) == ([], 0)


def test_an_error_is_the_upstream_s_own(make: Make, start: Start, upstream: Upstream) -> None:
    upstream.script.append(429)
    with pytest.raises((openai.RateLimitError, anthropic.RateLimitError), match="this minute") as raised:
        make(start().url).ask("Hello.")
    assert isinstance(raised.value, openai.APIStatusError | anthropic.APIStatusError)
    assert raised.value.response.headers["x-upstream"] == "strict"


def test_keys_and_tokens_are_neither_stored_nor_logged(start: Start, upstream: Upstream) -> None:
    token = "access-token-of-the-test"
    proxy = start("--window", str(WINDOW), THROUGHLINE_TOKENS=f"ada={token}", HTTP_PROXY=upstream.url)
    with pytest.raises(anthropic.AuthenticationError, match="x-throughline-token"):
        AnthropicAgent(proxy.url, streamed=False).ask("Hello.")
    agent = AnthropicAgent(proxy.url, streamed=True, headers={"x-throughline-token": token})
    audit(agent, upstream, 12)
    upstream.script.extend([Reply("", [SEARCH]), name_the_port])
    agent.ask("Where was it again?")
    proxy.stop()

    assert all(KEY in str(seen.headers) and token not in str(seen.headers) for seen in upstream.accepted)
    log = proxy.log.read_text()
    assert "compacted" in log
    assert "answered a lookup" in log
    assert not [text for text in (KEY, token, "Audit every", "is in order", "replica") if text in log]
    stored = b"".join(file.read_bytes() for file in proxy.home.rglob("*") if file.is_file())
    assert b"ada" in stored
    assert KEY.encode() not in stored
    assert token.encode() not in stored


@pytest.mark.parametrize("tokens", ["", "a-token-without-its-caller"])
def test_tokens_that_cannot_be_read_stop_the_start(start: Start, tokens: str) -> None:
    with pytest.raises(RuntimeError, match="exit code 2: error: THROUGHLINE_TOKENS"):
        start(THROUGHLINE_TOKENS=tokens)


def test_without_the_proxy_the_same_conversation_overflows(upstream: Upstream) -> None:
    with pytest.raises(BAD_REQUEST, match="prompt is too long"):
        audit(AnthropicAgent(upstream.url, streamed=True), upstream, 30)


def test_the_upstream_refuses_a_round_that_was_cut_in_two(make: Make, upstream: Upstream) -> None:
    agent = make(upstream.url)
    audit(agent, upstream, 2)
    del agent.history[1]
    with pytest.raises(BAD_REQUEST):
        agent.ask("Go on.")
    upstream.rejections.clear()


def test_the_upstream_refuses_thinking_after_an_edit(upstream: Upstream) -> None:
    agent = AnthropicAgent(upstream.url, streamed=False)
    audit(agent, upstream, 2)
    agent.history[2]["content"][0]["content"] = "shortened"
    with pytest.raises(BAD_REQUEST, match="signature"):
        agent.ask("Go on.")
    upstream.rejections.clear()
