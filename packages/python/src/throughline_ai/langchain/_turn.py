"""One call of a LangChain model, as the engine sees it."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.tools import BaseTool

from .._adapter import BRANCH_KEY, Adapter
from .._calls import Operation, SessionCalls
from .._chat import Outgoing
from .._exchange import Exchange
from .._notes import allows_note
from ..types import Json, Usage
from ._messages import from_chat, to_chat
from ._threads import Run, Threads, calls_of

CUT_OFF = ("length", "max_tokens", "incomplete")


@dataclasses.dataclass
class Place:
    """Where a call is made."""

    threads: Threads
    run: Run
    state: Mapping[str, Any]
    agent: str | None

    def session(self) -> SessionCalls:
        return self.threads.session(self.run, self.state, self.agent)


class Turn:
    def __init__(
        self, adapter: Adapter[Any], place: Place, model: Any, messages: Sequence[BaseMessage], options: Json
    ) -> None:
        """`options` are those of the call. Their `tools` are the application's own, in any provider's form."""
        self._place = place
        self._entries = [to_chat(message) for message in messages]
        names = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
        request = {
            "model": next((name for name in names if isinstance(name, str)), None),
            "tools": options["tools"],
            "messages": [entry.message for entry in self._entries],
        }
        of_model = {key: getattr(model, key, None) for key in ("mcp_servers", "extra_body")}
        may_ask_for_note = allows_note(of_model | (getattr(model, "model_kwargs", None) or {}) | options)
        self.exchange = Exchange(adapter, place.session(), request, may_ask_for_note=may_ask_for_note)

    def messages(self, outgoing: Outgoing) -> list[Any]:
        return from_chat(outgoing, self._entries)

    def end(self, result: Sequence[BaseMessage]) -> Operation[Json]:
        """Records the reply, and gives what to add to its metadata."""
        exchange = self.exchange
        yield from exchange.report(usage_of(result))
        added = [to_chat(message).message for message in result]
        ours = [call for reply in result for call in calls_of(reply) if call["name"] in exchange.adapter.tool_names]
        if not ours:
            # A reply that calls tools comes back with the next request. The last one does not.
            if added and "tool_calls" not in added[-1]:
                yield from exchange.archive(added)
            return {}
        place = self._place
        branch = yield from exchange.branch_for([call["name"] for call in ours], added)
        mark: Json = {**branch, "agent": place.agent} if place.agent else {**branch}
        for call in ours:
            place.threads.expect(place.run, place.state, call, mark)
        # The tools may run in another process, as after an interrupt.
        return {BRANCH_KEY: mark}


def with_documents(instructions: BaseMessage | None, documents: str) -> SystemMessage:
    if instructions is None:
        return SystemMessage(documents)
    content = instructions.content
    if isinstance(content, str):
        return SystemMessage(f"{content}\n\n{documents}")
    return SystemMessage([*content, {"type": "text", "text": documents}])


def read_only_among(tools: Iterable[Any]) -> list[str]:
    return [tool.name for tool in tools if isinstance(tool, BaseTool) and _only_reads(tool.metadata or {})]


def read_note(result: Sequence[BaseMessage]) -> tuple[str | None, Usage | None]:
    reply = result[0]
    reasons = (reply.response_metadata.get(key) for key in ("finish_reason", "stop_reason", "status"))
    is_whole = not calls_of(reply) and not any(str(reason).lower() in CUT_OFF for reason in reasons)
    return (str(reply.text) if is_whole else None), usage_of(result)


def usage_of(result: Sequence[BaseMessage]) -> Usage | None:
    counts = next((message.usage_metadata for message in result if isinstance(message, AIMessage)), None)
    if counts is None:
        return None
    cache = counts.get("input_token_details", {})
    return Usage(
        input=counts["input_tokens"],
        output=counts["output_tokens"],
        cache_read=cache.get("cache_read") or 0,
        cache_write=cache.get("cache_creation") or 0,
    )


def _only_reads(metadata: Json) -> bool:
    """MCP's hint, where `langchain.mcp` puts it and where `langchain-mcp-adapters` does."""
    of_mcp = metadata.get("mcp")
    hints = of_mcp.get("tool", {}).get("annotations", {}) if isinstance(of_mcp, dict) else metadata
    return any(hints.get(key) is True for key in ("read_only_hint", "readOnlyHint"))
