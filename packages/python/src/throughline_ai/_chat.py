"""A framework's messages as Chat Completions messages, and the way back.

The engine only reads these copies. What it keeps whole goes to the model as the framework's own object, and a message
that it shortens is a copy of that object with other text. So the archive holds what a model reads, and lacks a
framework's own fields, such as a tool's `artifact`.
"""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .types import Json

# The messages to send, each with the index of the one that it is or was made from.
Outgoing = list[tuple[int | None, Json]]

PDF = "application/pdf"


class Part(NamedTuple):
    """A part of a framework's message, and the block that stands for it. One without a block is always kept."""

    native: Any
    block: Json | None


@dataclasses.dataclass
class Entry:
    """One Chat message, and what it was made from."""

    native: Any
    parts: list[Part]
    message: Json

    @classmethod
    def of(cls, native: Any, role: str, parts: list[Part], **fields: Any) -> "Entry":
        blocks = [part.block for part in parts if part.block is not None]
        content: Any = blocks
        if len(blocks) == 1 and blocks[0].keys() == {"type", "text"}:
            content = blocks[0]["text"]
        elif not blocks:
            content = None if role == "assistant" else ""
        given = {key: value for key, value in fields.items() if value}
        return cls(native, parts, {"role": role, "content": content, **given})


def text(words: str, citations: list[Json] | None = None) -> Json | None:
    """Providers refuse a blank block, so the engine would repair it. It removes citations whose sources may be gone."""
    if not words.strip():
        return None
    block = {"type": "text", "text": words}
    return {**block, "citations": citations} if citations else block


def image(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def pdf(data_url: str) -> Json:
    return {"type": "file", "file": {"file_data": data_url}}


def thinking(words: str, claudes_signature: str | None) -> Json:
    """Claude's signature binds all that came before, so the engine removes such thinking once that has changed."""
    block = {"type": "thinking", "thinking": words}
    return block | {"signature": claudes_signature} if claudes_signature else block


def attachment(data: Any) -> Json:
    """Anything else. The engine archives it, and counts and searches its text."""
    return {"type": "attachment", "data": data}


def call(id: str, name: str, arguments: Any) -> Json:
    as_object = arguments if isinstance(arguments, dict) else {"input": arguments}
    function = {"name": name, "arguments": json.dumps(as_object, ensure_ascii=False, default=str)}
    return {"id": id, "type": "function", "function": function}


def tool(name: str, description: str | None, parameters: Json) -> Json:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def text_of(message: Json) -> str:
    return "\n\n".join(block["text"] for block in _blocks(message) if block["type"] == "text")


def outputs(outgoing: Outgoing, entries: Sequence[Entry]) -> Iterator[tuple[Entry | None, Json]]:
    """Each message to send, and the entry that it comes from. One that was kept is that entry's own."""
    for source, message in outgoing:
        yield (None if source is None else entries[source]), message


def edited_parts(
    edited: Json, source: Entry | None, entries: Sequence[Entry], write_text: Callable[[Any, str], Any]
) -> list[Any]:
    """The framework's parts for a message that the engine has changed or made.

    `write_text` gives a text part: a copy of its first argument, or a new one if that is None.
    """
    blocks = _blocks(edited)
    left = list(source.parts) if source else []
    parts: list[Any] = []

    def take(at: int) -> Any:
        parts.extend(part.native for part in left[:at] if part.block is None)
        native = left[at].native
        del left[: at + 1]
        return native

    for block in blocks:
        same = next((at for at, part in enumerate(left) if part.block == block), None)
        if same is not None:
            kept = take(same)
        elif block["type"] == "text":
            shortened = _first_lost_text(left, blocks)
            kept = write_text(None if shortened is None else take(shortened), block["text"])
        else:
            # It came with a message that was joined to this one.
            elsewhere = (part.native for entry in entries for part in entry.parts if part.block == block)
            kept = next(elsewhere, None) or write_text(None, f"[throughline: {block['type']} left out]")
        parts.append(kept)
    return parts + [part.native for part in left if part.block is None]


def _first_lost_text(parts: list[Part], blocks: list[Json]) -> int | None:
    """The text that a new block stands for, unless a part that was kept comes first."""
    for at, (_, block) in enumerate(parts):
        if block in blocks:
            return None
        if block is not None and block["type"] == "text":
            return at
    return None


def _blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content
