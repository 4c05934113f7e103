"""LangChain's messages, to Chat and back."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage, ToolMessage

from .. import _chat
from .._adapter import is_picture
from .._chat import PDF, Entry, Outgoing, Part
from ..types import Answer, Json

# These repeat what `tool_calls` holds.
CALL_BLOCKS = {"tool_use", "tool_call", "invalid_tool_call", "function_call", "custom_tool_call", "tool_call_chunk"}
REASONING_BLOCKS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}


def to_chat(message: BaseMessage) -> Entry:
    content = [message.content] if isinstance(message.content, str) else message.content
    parts = [Part(part, _block(part, message)) for part in content]
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        return Entry.of(
            message,
            "assistant",
            parts,
            tool_calls=[_chat.call(call["id"] or "", call["name"] or "", call["args"]) for call in calls],
            reasoning_content=message.additional_kwargs.get("reasoning_content"),
        )
    if isinstance(message, ToolMessage):
        return Entry.of(message, "tool", parts, tool_call_id=message.tool_call_id, status=_status(message))
    if isinstance(message, SystemMessage):
        return Entry.of(message, "system", parts)
    if isinstance(message, ChatMessage) and message.role in ("system", "developer", "assistant"):
        return Entry.of(message, message.role, parts)
    return Entry.of(message, "user", parts, name=message.name)


def from_chat(outgoing: Outgoing, entries: Sequence[Entry]) -> list[Any]:
    return [_message(source, message, entries) for source, message in _chat.outputs(outgoing, entries)]


def content_of(answer: Answer) -> str | list[Json]:
    """A recovery tool's result."""
    blocks: list[Json] = []
    for attachment in answer.attachments:
        if "url" in attachment:
            blocks.append({"type": "image", "url": attachment["url"]})
        elif is_picture(attachment):
            blocks.append({"type": "image", "base64": attachment["data"], "mime_type": attachment["media_type"]})
        else:
            file = {"type": "file", "base64": attachment["data"], "mime_type": attachment["media_type"]}
            blocks.append(file | {"extras": {"filename": attachment.get("name", "document")}})
    return [{"type": "text", "text": answer.text}, *blocks] if blocks else answer.text


def _status(result: ToolMessage) -> str | None:
    """A result is a success by default, also where its tool only returned the words of an error."""
    return "error" if result.status == "error" else None


def _message(source: Entry | None, message: Json, entries: Sequence[Entry]) -> BaseMessage:
    if source is not None and message is source.message:
        kept: BaseMessage = source.native
        return kept
    content: Any = _chat.edited_parts(message, source, entries, _write_text)
    if all(isinstance(part, str) for part in content):
        content = "\n\n".join(content)
    else:
        content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in content if part]
    calls = [_call(call) for call in message.get("tool_calls", [])]

    if source is None:
        if message["role"] == "tool":
            return ToolMessage(content, tool_call_id=message["tool_call_id"])
        if message["role"] == "assistant":
            return AIMessage(content, tool_calls=calls)
        return SystemMessage(content) if message["role"] == "system" else HumanMessage(content)

    changes = {"content": content}
    if message["role"] == "tool":
        changes["tool_call_id"] = message["tool_call_id"]
    if message.get("tool_calls") != source.message.get("tool_calls"):
        changes |= {"tool_calls": calls, "invalid_tool_calls": []}
    original: BaseMessage = source.native
    if "reasoning_content" in source.message and "reasoning_content" not in message:
        extras = original.additional_kwargs.items()
        changes["additional_kwargs"] = {key: value for key, value in extras if key != "reasoning_content"}
    return original.model_copy(update=changes)


def _call(call: Json) -> Any:
    function = call["function"]
    return {"type": "tool_call", "id": call["id"], "name": function["name"], "args": json.loads(function["arguments"])}


def _write_text(part: Any, words: str) -> Any:
    if not isinstance(part, dict):
        return words
    # These point into the old text.
    return {key: value for key, value in part.items() if key not in ("citations", "annotations")} | {"text": words}


def _block(part: str | Json, message: BaseMessage) -> Json | None:
    if isinstance(part, str):
        return _chat.text(part)
    kind = part.get("type")
    if kind == "text":
        return _chat.text(part.get("text", ""), part.get("citations") or part.get("annotations"))
    if not isinstance(message, AIMessage):
        url = _url(part) if kind in ("image", "image_url", "file", "document") else None
        if url and kind in ("image", "image_url"):
            return _chat.image(url)
        return _chat.pdf(url) if url and url.startswith(f"data:{PDF};") else _attachment(part)
    if kind in CALL_BLOCKS:
        return None
    if kind in REASONING_BLOCKS:
        return _thinking(part, message)
    return _attachment(part)


def _attachment(part: Json) -> Json:
    # Middleware moves cache markers from request to request.
    return _chat.attachment({key: value for key, value in part.items() if key not in ("cache_control", "index")})


def _url(part: Json) -> str | None:
    """LangChain takes its own spelling, OpenAI's and Anthropic's."""
    fields = part.get("image_url") or part.get("source") or part.get("file") or part
    if isinstance(fields, str):
        return fields
    if data := fields.get("base64") or fields.get("data"):
        return f"data:{fields.get('mime_type') or fields.get('media_type')};base64,{data}"
    url: str | None = fields.get("url") or fields.get("file_data")
    return url


def _thinking(part: Json, message: AIMessage) -> Json:
    # Bedrock nests it.
    fields = part["reasoning_content"] if isinstance(part.get("reasoning_content"), dict) else part
    summary = "\n".join(step.get("text", "") for step in fields.get("summary") or [])
    words = fields.get("thinking") or fields.get("reasoning") or fields.get("text") or summary
    signature = fields.get("signature") or fields.get("extras", {}).get("signature") or fields.get("data")
    is_geminis = str(message.response_metadata.get("model_provider")).startswith("google")
    return _chat.thinking(words, None if is_geminis else signature)
