"""The context engine. Every decision about what to keep is made by `throughline rpc`."""

from __future__ import annotations

import json
import logging
import os
from pathlib import Path
from typing import Any

from agent.context_engine import ContextEngine

from . import notes
from .client import Client, ThroughlineError
from .hooks import Turns
from .messages import Message, before_open_round, for_hermes, unmarked, with_attachments

HOST = "hermes"
# The engine's own safety net, for growth that it has not seen yet.
SAFETY_NET = 0.85
# After a compaction that freed nothing, the context must grow by this share of the window before the next try.
RETRY_GROWTH = 0.05

logger = logging.getLogger(__name__)


def _reach() -> str:
    """A gateway's chats share one folder, so only the person who runs Hermes can let the tools go beyond their chat."""
    return os.environ.get("THROUGHLINE_REACH") or "branch"


class ThroughlineEngine(ContextEngine):
    """Archives a Hermes conversation, compacts it, and gives the agent the recovery tools."""

    threshold_percent = SAFETY_NET
    # Hermes reads these three after `compress`, and shows the error to the user.
    _last_compress_aborted = False
    _last_summary_error: str | None = None
    _last_compression_made_progress = False

    # The trigger's verdict on the last request.
    _due: bool
    # The size at which a compaction last freed nothing.
    _stalled_at: int | None
    # The tokens of instructions, tools and the tokenizers' difference.
    _unseen: int
    # The least that this has been, which is about the instructions and tools alone.
    _fixed: int | None

    def __init__(self, client: Client, turns: Turns) -> None:
        self._client = client
        self._turns = turns
        self._model = ""
        self._endpoint = notes.Endpoint()
        self.session_id = ""
        self._forget_measurements()

    def __deepcopy__(self, memo: dict[int, Any]) -> ThroughlineEngine:
        """Hermes copies the engine for each agent. If that fails, it logs why and uses its own compressor."""
        self._client.call("hello")
        engine = ThroughlineEngine(self._client, self._turns)
        self._turns.add(engine)
        return engine

    @property
    def name(self) -> str:
        return "throughline"

    def update_model(
        self,
        model: str,
        context_length: int,
        base_url: str = "",
        api_key: str = "",
        provider: str = "",
        api_mode: str = "",
    ) -> None:
        super().update_model(model, context_length)
        self._model = model
        self._endpoint = notes.Endpoint(str(base_url), api_key, api_mode)
        self._stalled_at = None

    def on_session_start(self, session_id: str, **kwargs: Any) -> None:
        previous = kwargs.get("old_session_id")
        self.session_id = session_id
        if previous and previous != session_id and kwargs.get("boundary_reason") == "compression":
            self._try("ingest", session=session_id, parent=previous)

    def bind_session_state(self, session_db: object = None, session_id: str = "") -> None:
        """The only notice that Hermes gives of /new, /resume and /branch."""
        self.session_id = session_id

    def on_session_end(self, session_id: str, messages: list[Message]) -> None:
        # A background review ends under its parent's id.
        if session_id == self.session_id:
            self.archive(session_id, messages)

    def on_session_reset(self) -> None:
        super().on_session_reset()
        self._forget_measurements()

    def update_from_response(self, usage: dict[str, Any]) -> None:
        self.last_prompt_tokens = int(usage.get("prompt_tokens") or 0)
        self.last_completion_tokens = int(usage.get("completion_tokens") or 0)
        self.last_total_tokens = int(usage.get("total_tokens") or 0)
        self.assess(*self._turns.answered(self))

    def should_compress(self, prompt_tokens: int | None = None) -> bool:
        tokens = self.last_prompt_tokens if prompt_tokens is None else prompt_tokens
        if self._stalled_at is not None and tokens < self._stalled_at + self.context_length * RETRY_GROWTH:
            return False
        return self._due or tokens >= self.context_length * SAFETY_NET > 0

    def compress(
        self,
        messages: list[Message],
        current_tokens: int | None = None,
        focus_topic: str | None = None,
        force: bool = False,
        memory_context: str = "",
    ) -> list[Message]:
        self._due = self._last_compress_aborted = self._last_compression_made_progress = False
        self._stalled_at = max(current_tokens or 0, self.last_prompt_tokens)
        if not messages:
            return messages
        try:
            prepared = self._call(
                "prepare",
                **self._history(messages),
                window=self.context_length,
                reserved=self._fixed or 0,
                trigger="now",
                recall=False,
                focus=focus_topic or memory_context or None,
            )
        except ThroughlineError as error:
            logger.error("Throughline could not compact: %s", error)
            self._last_compress_aborted, self._last_summary_error = True, str(error)
            return messages
        if prepared["unchanged"]:
            return messages
        self.compression_count += 1
        self._last_compression_made_progress, self._stalled_at = True, None
        return for_hermes(prepared["request"]["messages"], messages)

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        return list(self._try("tools", reach=_reach()) or [])

    def handle_tool_call(self, name: str, args: dict[str, Any], **kwargs: Any) -> Any:
        try:
            messages = before_open_round(kwargs.get("messages") or [])
            self._call("ingest", **(self._history(messages) if messages else {"session": self.session_id}))
            asked = {"name": name, "arguments": args, "reach": _reach(), "attachments": True}
            reply = self._call("tool", session=self.session_id, **asked)
        except ThroughlineError as error:
            reply = {"error": str(error)}
        attachments = reply.pop("attachments", [])
        text = json.dumps(reply, ensure_ascii=False)
        return with_attachments(text, attachments) if attachments else text

    def archive(self, session_id: str, messages: list[Message]) -> None:
        """Archives what is new. After a failure the next call makes up for it."""
        if session_id and messages:
            self._try("ingest", **self._history(messages))

    def recall(self, prompt: str) -> str | None:
        """The archived passages that a new prompt clearly points to."""
        text = (self._try("recall", session=self.session_id, prompt=prompt) or {}).get("text")
        return str(text) if text else None

    def assess(self, messages: list[Message], request: dict[str, Any] | None = None) -> None:
        """Asks the trigger about the last request. What the provider counted beyond its messages is reserved."""
        reported = self.last_prompt_tokens
        if not messages or reported <= 0:
            return
        for _ in range(2):
            assumed = self._unseen
            status = {"window": self.context_length, "reserved": assumed, "result_cap": 0}
            decision = self._try("status", **self._history(messages), **status)
            if decision is None:
                return
            self._due = decision["verdict"] == "compact"
            self._unseen = max(0, reported - (decision["tokens"] - assumed))
            if abs(self._unseen - assumed) < self.context_length / 100:
                break
        self._fixed = self._unseen if self._fixed is None else min(self._fixed, self._unseen)
        if decision.get("is_near") and request and self._endpoint.takes_notes():
            self._ask_for_note(messages, request)

    def _ask_for_note(self, messages: list[Message], request: dict[str, Any]) -> None:
        """The engine gives one question for each compaction."""
        history = self._history(messages)
        history["request"] = notes.envelope_of(request) | history["request"]
        asked = (self._try("ask_note", **history, window=self.context_length) or {}).get("note")
        if asked:

            def take(text: str | None, usage: dict[str, Any] | None) -> None:
                self._try("note", session=history["session"], id=asked["id"], text=text, usage=usage)

            notes.ask(self._endpoint, request, asked["prompt"], take)

    def _forget_measurements(self) -> None:
        self._due, self._stalled_at, self._unseen, self._fixed = False, None, 0, None

    def _history(self, messages: list[Message]) -> dict[str, Any]:
        request = {"model": self._model, "messages": unmarked(messages)}
        return {"session": self.session_id or None, "request": request, "format": "openai-chat"}

    def _call(self, method: str, **params: Any) -> Any:
        if "session" in params:
            params |= {"host": HOST, "project": str(Path(os.environ.get("TERMINAL_CWD") or ".").expanduser().resolve())}
        if method in ("ingest", "prepare", "ask_note"):
            # Hermes still holds what `throughline forget` has erased.
            params["skip_forgotten"] = True
        return self._client.call(method, **params)

    def _try(self, method: str, **params: Any) -> Any:
        """For calls that the agent can go on without."""
        try:
            return self._call(method, **params)
        except ThroughlineError as error:
            if error.kind != "not_found":
                logger.warning("Throughline's %s failed: %s", method, error)
            return None
