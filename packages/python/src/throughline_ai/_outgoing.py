"""Last changes to a list of Chat messages or Responses items, before a model gets it."""

from ._adapter import READ
from ._chat import Outgoing
from .types import Json

TEXT_BLOCKS = ("text", "input_text")
FILES_FOLLOW = f"These came with the results of {READ} above. The user did not send them now."


def without_signed_thinking(outgoing: Outgoing) -> Outgoing:
    def unsigned(message: Json) -> Json:
        content = message.get("content")
        if not isinstance(content, list) or not any("signature" in block for block in content):
            return message
        return message | {"content": [block for block in content if "signature" not in block]}

    return [(source, unsigned(message)) for source, message in outgoing]


def with_files_after_results(outgoing: Outgoing) -> Outgoing:
    """Moves what our tools read back into a user's message, since Chat Completions takes only text as a result."""
    moved: Outgoing = []
    our_calls: set[str] = set()
    files: list[Json] = []
    for at, (source, message) in enumerate(outgoing):
        our_calls.update(call["id"] for call in message.get("tool_calls", []) if call["function"]["name"] == READ)
        if message.get("name") == READ and "call_id" in message:
            our_calls.add(message["call_id"])
        key = "output" if "output" in message else "content"
        if _answered_call(message) in our_calls and isinstance(blocks := message[key], list):
            files += [block for block in blocks if block["type"] not in TEXT_BLOCKS]
            message = message | {key: [block for block in blocks if block["type"] in TEXT_BLOCKS]}
        moved.append((source, message))
        if files and not any(_answered_call(following) for _, following in outgoing[at + 1 : at + 2]):
            words = {"type": "input_text" if key == "output" else "text", "text": FILES_FOLLOW}
            moved.append((None, {"role": "user", "content": [words, *files]}))
            files = []
    return moved


def _answered_call(message: Json) -> str | None:
    return message.get("call_id") if "output" in message else message.get("tool_call_id")
