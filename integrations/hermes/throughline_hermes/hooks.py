"""Hermes shows an engine the messages only when it compacts. Its plugin hooks show them at every request."""

from __future__ import annotations

import threading
import weakref
from typing import TYPE_CHECKING, Any

from .messages import Message

if TYPE_CHECKING:
    from .engine import ThroughlineEngine


class Turns:
    """Pairs hooks, which name only a session, with the engine of the agent that runs on the same thread.

    The session alone will not do: Hermes' background review borrows its parent's id, and must stay out of its archive.
    """

    def __init__(self) -> None:
        self._thread = threading.local()
        self._engines: weakref.WeakSet[ThroughlineEngine] = weakref.WeakSet()
        self._guard = threading.Lock()

    def add(self, engine: ThroughlineEngine) -> None:
        """Notes an engine that an agent uses."""
        with self._guard:
            self._engines.add(engine)

    def before_turn(self, session_id: str = "", user_message: object = None, **_: Any) -> dict[str, str] | None:
        """Automatic recall. Hermes keeps the text with the message, so later requests carry the same bytes."""
        self._thread.answered = None
        with self._guard:
            engine = next((engine for engine in self._engines if engine.session_id == session_id), None)
        text = engine.recall(user_message) if engine is not None and isinstance(user_message, str) else None
        return {"context": text} if text else None

    def before_request(self, session_id: str = "", conversation_history: list[Message] | None = None, **_: Any) -> None:
        """Keeps the messages until their usage is reported."""
        self._thread.request = (session_id, conversation_history or [])

    def answered(self, engine: ThroughlineEngine) -> list[Message]:
        """The messages of the request that this engine was just given the usage of, if they are its session's."""
        session_id, messages = getattr(self._thread, "request", ("", []))
        self._thread.request = ("", [])
        self._thread.answered = weakref.ref(engine)
        return messages if session_id == engine.session_id else []

    def after_turn(self, session_id: str = "", conversation_history: list[Message] | None = None, **_: Any) -> None:
        """Archives the turn, now that Hermes has stopped editing it."""
        answered = getattr(self._thread, "answered", None)
        engine = answered() if answered else None
        if engine is not None and engine.session_id == session_id:
            engine.archive(session_id, conversation_history or [])
