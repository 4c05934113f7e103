"""What the upstream takes from a client, it also takes through the proxy."""

import json

import anthropic
import openai
import pytest

from agents import KEY
from conftest import Start
from replies import Reply
from rules import Json, tool_names
from upstream import WINDOW, Upstream

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="


def dialogue(turns: int) -> list[Json]:
    """About 300 tokens a turn. It ends on the user."""
    history: list[Json] = []
    for turn in range(turns):
        rows = "\n".join(f"row {row} of table {turn} is in order" for row in range(30))
        history += [{"role": "user", "content": f"Show table {turn}."}, {"role": "assistant", "content": rows}]
    return [*history, {"role": "user", "content": "Go on."}]


def ask_claude(url: str, messages: list[Json], **fields: object) -> None:
    client = anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0)
    client.messages.create(model="m", max_tokens=9, messages=messages, extra_body=fields)


def test_a_citation_goes_with_its_document(start: Start, upstream: Upstream) -> None:
    source = {"type": "text", "media_type": "text/plain", "data": "Dues are 9 pounds."}
    citation = {"type": "char_location", "cited_text": "Dues are 9 pounds.", "document_index": 0}
    history = dialogue(30)
    history[0]["content"] = [{"type": "document", "source": source}]
    history[-2]["content"] = [{"type": "text", "text": "It is 9 pounds.", "citations": [citation]}]
    ask_claude(start("--window", str(WINDOW)).url, history)
    assert "It is 9 pounds." in json.dumps(upstream.accepted[-1].request)

    with pytest.raises(anthropic.BadRequestError, match="Invalid document index"):
        ask_claude(upstream.url, history[-3:])
    assert len(upstream.rejections) == 1
    upstream.rejections.clear()


def test_the_101st_picture_folds_the_old_ones(start: Start, upstream: Upstream) -> None:
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    history = dialogue(1)
    history[0]["content"] = [picture] * 100
    history[-1]["content"] = [picture]
    ask_claude(start().url, history)
    assert json.dumps(upstream.accepted[-1].request).count(PIXEL) == 5

    with pytest.raises(anthropic.BadRequestError, match="Too much media"):
        ask_claude(upstream.url, history)
    assert len(upstream.rejections) == 1
    upstream.rejections.clear()


def test_a_client_with_127_tools_gets_no_more(start: Start, upstream: Upstream) -> None:
    tools = [{"type": "function", "function": {"name": f"t{number}"}} for number in range(127)]
    client = openai.OpenAI(base_url=f"{start('--window', str(WINDOW)).url}/v1", api_key=KEY, max_retries=0)
    client.chat.completions.create(model="m", messages=dialogue(30), tools=tools)
    request = upstream.accepted[-1].request
    assert len(tool_names(request)) == 127
    assert "are archived" in json.dumps(request)
    assert "history_" not in json.dumps(request)


def test_a_retry_with_a_credit_token_goes_as_the_refused_request_did(start: Start, upstream: Upstream) -> None:
    url = start("--window", str(WINDOW)).url
    ask_claude(url, dialogue(30))
    ask_claude(url, dialogue(30), fallback_credit_token="credit")
    assert upstream.accepted[0].prompt == upstream.accepted[1].prompt
    assert "history-checkpoint" in json.dumps(upstream.accepted[1].request)


def test_the_last_defence_is_logged_once_and_without_the_upstreams_words(start: Start, upstream: Upstream) -> None:
    proxy = start("--window", "7000")
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key=KEY, max_retries=0)
    tools = [{"type": "function", "function": {"name": "bash"}}]
    for _ in range(2):
        upstream.script.extend([422, Reply("Done.")])
        client.chat.completions.create(model="m", messages=dialogue(18), tools=tools)
        assert upstream.accepted[-1].request["messages"] == dialogue(18)
    log = proxy.log.read_text()
    assert log.count("gets the client's own") == 1
    assert "Rule 7" not in log
