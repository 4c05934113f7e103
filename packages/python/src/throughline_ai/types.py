"""What the client takes and gives. docs/reference/rpc.md describes each field."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypedDict, TypeVar

Json = dict[str, Any]
Format = Literal["openai-chat", "anthropic", "responses", "gemini"]
Failure = Literal["overflow", "too_large", "billing", "retryable", "other"]
History = TypeVar("History")


class Settings(TypedDict, total=False):
    """How to compact. Sizes are in tokens, but `result_cap` is in characters."""

    window: int
    compact_at: int | str
    budget: int
    policy: str
    trigger: Literal["rot", "threshold", "economy", "now"]
    result_cap: int
    recall: bool
    focus: str
    reserved: int
    keep_reasoning: bool
    keep_pictures: int
    read_only_tools: Sequence[str]
    show_pins: bool
    notes: bool


@dataclass(frozen=True)
class Report:
    """What `prepare` did. It holds no conversation text."""

    session: str
    view: int
    compacted: bool
    policy: str
    budget: int
    decision: Json
    messages_before: int
    messages_after: int
    tokens_before: int
    tokens_after: int
    archived: int
    capped: int
    recalled: int
    sections: list[Json]
    summary: Json | None
    repairs: list[Json]
    notes: list[str]
    milliseconds: int


@dataclass(frozen=True)
class NoteRequest:
    """A compaction is near. Add `prompt` to the request as a user's message, to get the model's hand-over note."""

    id: str
    prompt: str
    max_tokens: int


@dataclass(frozen=True)
class Prepared(Generic[History]):
    """What to send. A message that was kept whole is the very object that you passed."""

    request: History
    unchanged: bool
    report: Report
    # For each message of `request`, the index of yours that it is or was made from. None if nothing changed.
    sources: list[int | None] | None
    # Whether part of the history is out of view, so that the model needs the recovery tools.
    leaves_out: bool = False
    note: NoteRequest | None = None


@dataclass(frozen=True)
class Usage:
    """What the provider counted. `input` is the whole prompt, cached or not."""

    input: int
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Overflow:
    """The provider refused a request as too long. Give the figures that it named."""

    window: int | None = None
    tokens: int | None = None


@dataclass(frozen=True)
class Status:
    """What `prepare` would decide."""

    verdict: Literal["healthy", "advise", "compact"]
    tokens: int
    window: int
    reason: str


@dataclass(frozen=True)
class Ingested:
    """How many messages were new, how many the session has, and the number of the history's last."""

    archived: int
    messages: int
    leaf: int
    notes: list[str]


@dataclass(frozen=True)
class Hit:
    """A passage, and the number of the message that it is in. A `rewound` one is not on the current branch."""

    reference: int
    origin: str
    rewound: bool
    text: str


@dataclass(frozen=True)
class Found:
    """`text` is what a model gets. `hits` are its passages, best first."""

    text: str
    hits: list[Hit]


@dataclass(frozen=True)
class Page:
    """A part of one message. `next_offset` is where the next begins."""

    reference: int
    origin: str
    rewound: bool
    text: str
    offset: int
    next_offset: int | None
    lines: int
    # On the first page of a result, the start of the call that it answers.
    call: str | None = None


@dataclass(frozen=True)
class Answer:
    """A recovery tool's result: JSON for the model, and the pictures and documents to show it after that.

    An attachment has a `url`, or a `media_type` and `data` in base64.
    """

    text: str
    attachments: Sequence[Json] = ()

    @classmethod
    def of(cls, reply: Json) -> "Answer":
        """From the result of the RPC's `tool`."""
        words = {key: value for key, value in reply.items() if key != "attachments"}
        return cls(json.dumps(words, ensure_ascii=False), reply.get("attachments", ()))


@dataclass(frozen=True)
class Pin:
    """A fact or rule that stands word for word in every checkpoint."""

    id: int
    scope: str
    author: str
    text: str


@dataclass(frozen=True)
class Tool:
    """A recovery tool. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class SessionInfo:
    """An archived session. Times are in seconds since 1970."""

    host: str
    session: str
    parent: str | None
    project: str | None
    messages: int
    created: int
    updated: int
