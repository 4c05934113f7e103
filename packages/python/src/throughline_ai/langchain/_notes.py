"""A hand-over note that is asked for through the middleware after ours, so that its prefix is the agent's own."""

import contextvars
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import var_child_runnable_config

from .._chat import Outgoing
from .._exchange import Exchange
from .._notes import allows_note
from ..types import Usage
from ._threads import remember
from ._turn import read_note

# Each holds a history, and one whose run was interrupted is never taken.
MAX_WAITING = 100


class WaitingNotes:
    """LangChain collects other middleware's changes of state around each use of a handler. A note that began while the
    model's step is still returning would discard them, so it waits for the run's next hook."""

    def __init__(self) -> None:
        self._by_reply: dict[Hashable, Callable[[], None]] = {}

    def add(self, reply: BaseMessage, exchange: Exchange, send: Callable[[Outgoing], Any], *, is_async: bool) -> None:
        if exchange.prepared is None or exchange.prepared.note is None:
            return
        watch = _Watch()

        def ask(outgoing: Outgoing) -> Any:
            # With the run's callbacks, the note would be streamed to the user.
            var_child_runnable_config.set(ensure_config() | {"callbacks": [watch]})
            return send(outgoing)

        def read(response: Any) -> tuple[str | None, Usage | None]:
            # Middleware that retries can answer a failure with words of its own.
            return read_note(response.result) if watch.has_reply else (None, None)

        context = contextvars.copy_context()

        def start() -> None:
            context.run(exchange.ask_for_note, ask, read, is_async=is_async)

        remember(self._by_reply, reply.id, start, MAX_WAITING)

    def start(self, state: object) -> None:
        """Starts the one that waits for the last reply in this state."""
        if self._by_reply and isinstance(state, Mapping):
            messages: Sequence[BaseMessage] = state.get("messages", [])
            reply = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
            if reply is not None and (start := self._by_reply.pop(reply.id, None)):
                start()


class _Watch(BaseCallbackHandler):
    """Sees the request as the last middleware left it."""

    raise_error = True
    run_inline = True
    has_reply = False

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        if not allows_note(details.get("invocation_params") or {}):
            raise ValueError("no hand-over note is asked for where the provider could run a tool or must give JSON")

    def on_llm_end(self, response: Any, **_: Any) -> None:
        self.has_reply = True
