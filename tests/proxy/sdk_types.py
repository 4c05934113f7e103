"""Prints, as JSON, the type of every item and block that the installed SDKs can put into a history."""

import json
import typing
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from anthropic import types as anthropic
from anthropic.types import beta as anthropic_beta
from google.genai import types as gemini
from openai.types import beta as openai_beta
from openai.types import chat, responses
from typing_extensions import get_type_hints, is_typeddict

LISTS = {
    "openai-chat": [chat.ChatCompletionMessageParam],
    "responses": [
        responses.ResponseInputItemParam,
        responses.ResponseOutputItem,
        openai_beta.BetaResponseInputItemParam,
        openai_beta.BetaResponseOutputItem,
    ],
    "anthropic": [
        anthropic.MessageParam,
        anthropic.ContentBlockParam,
        anthropic.ContentBlock,
        anthropic_beta.BetaMessageParam,
        anthropic_beta.BetaContentBlockParam,
        anthropic_beta.BetaContentBlock,
    ],
}
# What stands inside the provider's own items and blocks goes with them, unread.
OPENED = {"message", "agent_message", "function_call_output", "custom_tool_call_output", "tool_result"}
NESTED = ("content", "output", "tool_calls")


def leaves(annotation: Any) -> Iterator[Any]:
    """The classes and literal values behind unions, lists and annotations."""
    arguments = get_args(annotation)
    if get_origin(annotation) is typing.Annotated:
        arguments = arguments[:1]
    if not arguments:
        yield annotation
    for argument in arguments:
        yield from leaves(argument)


def fields(member: Any) -> dict[str, Any]:
    if is_typeddict(member):
        return get_type_hints(member)
    return {name: field.annotation for name, field in getattr(member, "model_fields", {}).items()}


def type_names(annotation: Any) -> Iterator[str]:
    for member in leaves(annotation):
        own = fields(member)
        names = [name for name in leaves(own.get("type")) if isinstance(name, str)]
        yield from names
        if not names or OPENED.intersection(names):
            for key in own.keys() & NESTED:
                yield from type_names(own[key])


def gemini_parts() -> Iterator[str]:
    """A part is known by the field that holds its data. The others say something about that data."""
    for field in gemini.Part.model_fields.values():
        if not field.alias.endswith(("Metadata", "Signature", "Resolution", "Processing")):
            yield field.alias


if __name__ == "__main__":
    found = {(api, name) for api, unions in LISTS.items() for union in unions for name in type_names(union)}
    found |= {("gemini", name) for name in gemini_parts()}
    print(json.dumps(sorted(found)))
