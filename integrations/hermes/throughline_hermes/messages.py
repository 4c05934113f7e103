"""Messages on their way between Hermes and the engine."""

from typing import Any

Message = dict[str, Any]

# Hermes skips a message with this mark when it saves a compacted history.
SAVED_MARK = "_db_persisted"
# The bytes that Hermes sends in place of `content`.
SENT_CONTENT = "api_content"
CHECKPOINT = "<history-checkpoint>"


def unmarked(messages: list[Message]) -> list[Message]:
    """Copies without Hermes' note that it has saved them."""
    return [{key: value for key, value in message.items() if key != SAVED_MARK} for message in messages]


def before_open_round(messages: list[Message]) -> list[Message]:
    """Without the reply whose calls are being run, where a search would find its own query."""
    for at in reversed(range(len(messages))):
        if messages[at].get("role") != "tool":
            return messages[:at] if messages[at].get("tool_calls") else messages
    return messages


def for_hermes(compacted: list[Message], before: list[Message]) -> list[Message]:
    """The engine's output, in the shape that Hermes keeps intact."""
    intact = [(message.get("content"), message[SENT_CONTENT]) for message in before if SENT_CONTENT in message]
    result: list[Message] = []
    for message in unmarked(compacted):
        if SENT_CONTENT in message and (message.get("content"), message[SENT_CONTENT]) not in intact:
            del message[SENT_CONTENT]
        if result and _is_checkpoint(result[-1]) and message.get("role") == "user":
            # Some chat templates refuse two user messages in a row.
            result[-1]["content"] += _parts(message)
        elif _is_checkpoint(message):
            # When a turn ends, Hermes may write the turn's prompt over the string at the index where that prompt once
            # stood, which in a first turn is the checkpoint's. It leaves a list of parts alone.
            result.append({"role": "user", "content": _parts(message)})
        else:
            result.append(message)
    return result


def _parts(message: Message) -> list[dict[str, Any]]:
    content = message.get("content")
    return list(content) if isinstance(content, list) else [{"type": "text", "text": content or ""}]


def _is_checkpoint(message: Message) -> bool:
    return message.get("role") == "user" and any(
        str(part.get("text")).startswith(CHECKPOINT) for part in _parts(message)[:1]
    )


def with_attachments(text: str, attachments: list[dict[str, str]]) -> dict[str, Any]:
    """A tool's result as Hermes takes one that has pictures. It can hold no documents."""
    content: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for attachment in attachments:
        if attachment.get("media_type") == "application/pdf":
            content.append({"type": "text", "text": "[Hermes shows no PDF]"})
        else:
            url = attachment.get("url") or f"data:{attachment['media_type']};base64,{attachment['data']}"
            content.append({"type": "image_url", "image_url": {"url": url}})
    return {"_multimodal": True, "content": content, "text_summary": text}
