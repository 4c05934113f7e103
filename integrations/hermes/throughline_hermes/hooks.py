"""Hermes shows an engine the messages only when it compacts. Its plugin hooks show them at every request."""

from __future__ import annotations

import threading
import weakref
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .messages import Message

if TYPE_CHECKING:
    from .engine import ThroughlineEngine

# No hook tells of a turn that was interrupted, so the oldest are dropped.
MAX_OPEN_TURNS = 256


@dataclass
class _Turn:
    session_id: str
    # Those of its latest request.
    messages: list[Message]
    # That request as the provider gets it.
    request: dict[str, Any]
    # The engine whose agent runs it, once that is known.
    engine: weakref.ref[ThroughlineEngine] | None = None


class Turns:
    """Pairs hooks, which name a session and a turn and may run on any thread, with the engine of their agent.

    The session alone will not do: Hermes' background review borrows its parent's id, and must stay out of its archive.
    A turn is an engine's once that engine has been given the usage of one of its requests.
    """

    def __init__(self) -> None:
        self._engines: weakref.WeakSet[ThroughlineEngine] = weakref.WeakSet()
        self._open: dict[str, _Turn] = {}
        self._coming: dict[str, dict[str, Any]] = {}
        # Engines that were given a usage which could be that of several turns.
        self._unpaired: weakref.WeakSet[ThroughlineEngine] = weakref.WeakSet()
        self._guard = threading.Lock()

    def add(self, engine: ThroughlineEngine) -> None:
        """Notes an engine that an agent uses."""
        with self._guard:
            self._engines.add(engine)

    def before_turn(self, session_id: str = "", user_message: object = None, **_: Any) -> dict[str, str] | None:
        """Automatic recall. Hermes keeps the text with the message, so later requests carry the same bytes."""
        with self._guard:
            engine = next((engine for engine in self._engines if engine.session_id == session_id), None)
        text = engine.recall(user_message) if engine is not None and isinstance(user_message, str) else None
        return {"context": text} if text else None

    def see_request(self, request: dict[str, Any], session_id: str = "", turn_id: str = "", **_: Any) -> None:
        """Middleware that changes nothing. It runs just before `before_request`, whose own copy is abridged."""
        with self._guard:
            self._coming[turn_id or session_id] = request

    def before_request(
        self, session_id: str = "", turn_id: str = "", conversation_history: list[Message] | None = None, **_: Any
    ) -> None:
        """Keeps the messages until their usage is reported."""
        # A compaction can give a turn another session's id.
        key = turn_id or session_id
        with self._guard:
            known = self._open.pop(key, None)
            request = self._coming.pop(key, {})
            self._open[key] = _Turn(session_id, conversation_history or [], request, known.engine if known else None)
            if len(self._open) > MAX_OPEN_TURNS:
                del self._open[next(iter(self._open))]

    def answered(self, engine: ThroughlineEngine) -> tuple[list[Message], dict[str, Any]]:
        """The messages and the request that this engine was just given the usage of, if only one can be meant."""
        with self._guard:
            turns = [turn for turn in self._open.values() if turn.session_id == engine.session_id]
            if len(turns) == 1:
                return self._pair(turns[0], engine)
            self._unpaired.add(engine)
        return [], {}

    def after_request(
        self, session_id: str = "", turn_id: str = "", usage: dict[str, Any] | None = None, **_: Any
    ) -> None:
        """Where a session has several open turns, the usage tells which one its engine was given."""
        counts = [int((usage or {}).get(key) or 0) for key in ("prompt_tokens", "total_tokens")]
        with self._guard:
            turn = self._open.get(turn_id or session_id)
            of_session = (engine for engine in self._unpaired if engine.session_id == session_id)
            engine = next((it for it in of_session if [it.last_prompt_tokens, it.last_total_tokens] == counts), None)
            if turn is None or engine is None:
                return
            messages, request = self._pair(turn, engine)
        engine.assess(messages, request)

    def after_turn(
        self, session_id: str = "", turn_id: str = "", conversation_history: list[Message] | None = None, **_: Any
    ) -> None:
        """Archives the turn, now that Hermes has stopped editing it."""
        with self._guard:
            turn = self._open.pop(turn_id or session_id, None)
        engine = turn.engine() if turn is not None and turn.engine is not None else None
        if engine is not None and engine.session_id == session_id:
            engine.archive(session_id, conversation_history or [])

    def _pair(self, turn: _Turn, engine: ThroughlineEngine) -> tuple[list[Message], dict[str, Any]]:
        self._unpaired.discard(engine)
        own = weakref.ref(engine)
        # An agent runs one turn at a time, so its others are over.
        self._open = {key: other for key, other in self._open.items() if other is turn or other.engine != own}
        turn.engine = own
        return turn.messages, turn.request
