"""Asks the agent's own model for a hand-over note, in the background."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

DEADLINE_SECONDS = 180

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Endpoint:
    """Where the agent's model is served, and how Hermes signs in there."""

    base_url: str = ""
    api_key: object = field(default="", repr=False)
    api_mode: str = ""

    def takes_notes(self) -> bool:
        """Hermes also drives programs that act by themselves, such as Copilot's, under other kinds of address."""
        return self.api_mode == "chat_completions" and self.base_url.startswith(("http://", "https://"))


def envelope_of(request: Json) -> Json:
    """What a request says beside its messages, by which the engine tells whether the provider could run a tool."""
    fields = {key: value for key, value in request.items() if key not in ("messages", "extra_headers", "timeout")}
    return dict(fields.pop("extra_body", None) or {}) | fields


def ask(endpoint: Endpoint, request: Json, prompt: str, take: Callable[[str | None, Json | None], None]) -> None:
    """Sends a request again with the prompt at its end, and gives the answer and its usage to `take`."""
    question = request | {"messages": [*request["messages"], {"role": "user", "content": prompt}]}
    # As a daemon it holds up no exit.
    threading.Thread(target=lambda: take(*_answer(endpoint, question)), name="throughline-note", daemon=True).start()


def _answer(endpoint: Endpoint, question: Json) -> tuple[str | None, Json | None]:
    from openai import OpenAI, OpenAIError

    options: Json = {"base_url": endpoint.base_url, "api_key": endpoint.api_key or "none", "max_retries": 0}
    question = question | {"timeout": DEADLINE_SECONDS}
    try:
        with OpenAI(**options) as client:
            reply = client.chat.completions.create(**question)
    except OpenAIError as error:
        logger.info("The model wrote no hand-over note: %s", type(error).__name__)
        return None, None
    usage = None
    if reply.usage:
        details = reply.usage.prompt_tokens_details
        cached = (details.cached_tokens or 0) if details else 0
        usage = {"input": reply.usage.prompt_tokens, "cache_read": cached, "output": reply.usage.completion_tokens}
    choice = reply.choices[0] if reply.choices else None
    if choice is None or choice.finish_reason != "stop" or choice.message.tool_calls:
        return None, usage
    return choice.message.content, usage
