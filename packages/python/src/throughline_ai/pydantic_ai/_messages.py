"""pydantic-ai's messages, to Chat and back. A response is one Chat message, and so is each part of a request."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    CapabilityPart,
    ImageUrl,
    InstructionCapabilityPart,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_core import to_jsonable_python

from .. import _chat
from .._chat import PDF, Entry, Outgoing, Part
from ..types import Json

CLAUDES_PROVIDERS = ("anthropic", "bedrock")


class Carried(NamedTuple):
    """A part that sets up tools, instructions or state. It stays in force, so the engine never sees it."""

    entries_before: int
    owner: ModelRequest
    part: Any


class History:
    """The messages of one request to a model."""

    def __init__(self, messages: Sequence[ModelMessage], instructions: str = "") -> None:
        self._entries = [Entry.of(None, "system", _parts(instructions))] if instructions else []
        # For each entry, the message that it is in.
        self._owners: dict[int, ModelMessage] = {}
        self._carried: list[Carried] = []
        for message in messages:
            self._add(message)

    @property
    def chat(self) -> list[Json]:
        return [entry.message for entry in self._entries]

    def to_send(self, outgoing: Outgoing) -> list[ModelMessage]:
        positions = {id(entry): at for at, entry in enumerate(self._entries)}
        waiting = self._carried
        pieces: list[tuple[ModelMessage | None, Any]] = []
        for source, message in _chat.outputs(outgoing, self._entries):
            if source is None:
                pieces.append((None, self._written(None, message)))
            elif source.native is not None:
                due = [carried for carried in waiting if carried.entries_before <= positions[id(source)]]
                waiting = waiting[len(due) :]
                pieces += [(owner, part) for _, owner, part in _without_superseded(due)]
                piece = source.native if message is source.message else self._written(source, message)
                pieces.append((self._owners[id(source)], piece))
        return _assembled(pieces + [(owner, part) for _, owner, part in waiting])

    def _add(self, message: ModelMessage) -> None:
        if isinstance(message, ModelResponse):
            self._add_entry(message, _response(message))
            return
        for part in message.parts:
            if entry := _request_part(part):
                self._add_entry(message, entry)
            else:
                self._carried.append(Carried(len(self._entries), message, part))

    def _add_entry(self, owner: ModelMessage, entry: Entry) -> None:
        self._entries.append(entry)
        self._owners[id(entry)] = owner

    def _written(self, source: Entry | None, message: Json) -> Any:
        """The response, or the part of a request, for a message that the engine has changed or made."""
        original = source.native if source else None
        if message["role"] == "assistant":
            parts = _with_call_ids(_chat.edited_parts(message, source, self._entries, _text_part), message)
            return dataclasses.replace(original, parts=parts) if original else ModelResponse(parts=parts)

        content: Any = _chat.edited_parts(message, source, self._entries, lambda _, words: words)
        if all(isinstance(item, str) for item in content):
            content = "\n\n".join(content)
        if message["role"] == "tool":
            call_id = message["tool_call_id"]
            if isinstance(original, ToolReturnPart):
                return dataclasses.replace(original, content=content, tool_call_id=call_id)
            return ToolReturnPart(self._name_of_call(call_id), content, call_id)
        if isinstance(original, UserPromptPart | SystemPromptPart):
            return dataclasses.replace(original, content=content)
        return UserPromptPart(content)

    def _name_of_call(self, call_id: str) -> str:
        calls = (call for entry in reversed(self._entries) for call in entry.message.get("tool_calls", []))
        return next((call["function"]["name"] for call in calls if call["id"] == call_id), "unnamed")


def _assembled(pieces: list[tuple[ModelMessage | None, Any]]) -> list[ModelMessage]:
    """Gathers neighbouring parts into their requests. One that has all its parts is the original."""
    groups: list[tuple[ModelMessage | None, list[Any]]] = []
    for owner, piece in pieces:
        if owner is None or not groups or groups[-1][0] is not owner:
            groups.append((owner, []))
        groups[-1][1].append(piece)

    messages: list[ModelMessage] = []
    for owner, parts in groups:
        if isinstance(parts[0], ModelResponse):
            messages.append(parts[0])
        elif not isinstance(owner, ModelRequest):
            messages.append(ModelRequest(parts=parts))
        else:
            is_whole = list(map(id, parts)) == list(map(id, owner.parts))
            messages.append(owner if is_whole else dataclasses.replace(owner, parts=parts))
    return messages


def _without_superseded(folded: list[Carried]) -> list[Carried]:
    """Some parts, such as a capability's state, say that only the latest of their kind must survive a compaction."""
    latest: dict[Any, Carried] = {}
    for carried in folded:
        part = carried.part
        key: Any = id(part)
        if survival := getattr(part, "compaction_survival", None):
            key = (part.kind, *(repr(getattr(part, field, None)) for field in survival.keep_latest_by))
        latest.pop(key, None)
        latest[key] = carried
    return list(latest.values())


def _response(response: ModelResponse) -> Entry:
    parts = [Part(part, _response_block(part)) for part in response.parts]
    calls = [_chat.call(call.tool_call_id, call.tool_name, call.args_as_dict()) for call in response.tool_calls]
    return Entry.of(response, "assistant", parts, tool_calls=calls)


def _response_block(part: Any) -> Json | None:
    if isinstance(part, ToolCallPart):
        return None
    if isinstance(part, TextPart):
        return _chat.text(part.content, to_jsonable_python(part.citations))
    if isinstance(part, ThinkingPart):
        return _chat.thinking(part.content, part.signature if part.provider_name in CLAUDES_PROVIDERS else None)
    return _attachment(part)


def _request_part(part: Any) -> Entry | None:
    """None for a part that is no conversation."""
    if isinstance(part, SystemPromptPart):
        return Entry.of(part, "system", _parts(part.content))
    if isinstance(part, UserPromptPart):
        return Entry.of(part, "user", _parts(part.content))
    if isinstance(part, ToolReturnPart):
        content = [part.model_response_str(wrap_if_error=False), *part.files]
        # A result is a success by default, also where its tool only returned the words of an error.
        status = None if part.outcome == "success" else "error"
        return Entry.of(part, "tool", _parts(content), tool_call_id=part.tool_call_id, status=status)
    if part.part_kind == "retry-prompt" and part.tool_name:
        return Entry.of(part, "tool", _parts(part.model_response()), tool_call_id=part.tool_call_id, status="error")
    if part.part_kind in ("retry-prompt", "retry-feedback"):
        return Entry.of(part, "user", _parts(part.model_response()))
    if part.part_kind == "speech":
        return Entry.of(part, "user", [Part(part, _attachment(part))])
    if isinstance(part, CapabilityPart) and not isinstance(part, InstructionCapabilityPart):
        is_conversation = part.scope == "conversation" and part.compaction_survival is None
        return Entry.of(part, "user", _parts(part.model_content())) if is_conversation else None
    return None


def _parts(content: Any) -> list[Part]:
    items = [content] if isinstance(content, str | TextContent) else content
    return [Part(item, _content_block(item)) for item in items]


def _content_block(item: Any) -> Json | None:
    if isinstance(item, str):
        return _chat.text(item)
    if isinstance(item, TextContent):
        return _chat.text(item.content)
    if isinstance(item, CachePoint):
        return None
    if isinstance(item, ImageUrl):
        return _chat.image(item.url)
    if isinstance(item, BinaryContent) and item.is_image:
        return _chat.image(item.data_uri)
    if isinstance(item, BinaryContent) and item.media_type == PDF:
        return _chat.pdf(item.data_uri)
    return _attachment(item)


def _attachment(item: Any) -> Json:
    return _chat.attachment(to_jsonable_python(item, bytes_mode="base64", exclude_none=True, fallback=str))


def _text_part(original: TextPart | None, words: str) -> TextPart:
    return dataclasses.replace(original, content=words, citations=None) if original else TextPart(words)


def _with_call_ids(parts: list[Any], message: Json) -> list[Any]:
    """A repair can rename a call."""
    ids = iter(call["id"] for call in message.get("tool_calls", []))
    return [
        dataclasses.replace(part, tool_call_id=next(ids, part.tool_call_id)) if isinstance(part, ToolCallPart) else part
        for part in parts
    ]
