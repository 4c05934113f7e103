"""One request to a model, through its retries."""

import contextvars
import dataclasses
import functools
import json
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from ._adapter import PIN, Adapter
from ._calls import Branch, Operation, SessionCalls
from ._chat import Outgoing
from ._outgoing import with_files_after_results, without_signed_thinking
from ._rpc import logger
from .errors import ThroughlineError
from .types import Ingested, Json, NoteRequest, Overflow, Prepared, Tool, Usage

# Asks the model for a note with these messages. It gives, or in an async run resolves to, the model's reply.
Ask = Callable[[Outgoing], Any]
# The text of such a reply, or None if it was cut off or called a tool; and its usage.
ReadNote = Callable[[Any], tuple[str | None, Usage | None]]

# The first retry goes by the window that the provider named, and the second by the size that it refused.
MAX_RETRIES = 2
INSTRUCTION_ROLES = ("system", "developer")
CHARACTERS_PER_TOKEN = 4
# LangChain's and pydantic-ai's classes for an overflow, which know more providers' words than the engine does.
OVERFLOW_ERRORS = ("ContextOverflowError", "ModelContextWindowExceededError")


@dataclasses.dataclass
class Exchange:
    adapter: Adapter[Any]
    session: SessionCalls
    # Without our tools.
    request: Json
    # The application's tools that their framework says only read.
    read_only: Collection[str] = ()
    # False where the provider can run a tool itself, since a note must have no effect.
    may_ask_for_note: bool = True
    # None if the history goes on as it is.
    prepared: Prepared[Json] | None = None
    is_archived: bool = False
    retries: int = 0
    drops_thinking: bool = False

    @property
    def key(self) -> str:
        return "input" if "input" in self.request else "messages"

    @property
    def tools(self) -> list[Tool]:
        """Those of ours that the model gets."""
        return self.adapter.offered(leaves_out=self.prepared is not None and self.prepared.leaves_out)

    @property
    def outgoing(self) -> Outgoing:
        messages: Outgoing = list(enumerate(self.request[self.key]))
        if self.prepared is not None and self.prepared.sources is not None:
            messages = list(zip(self.prepared.sources, self.prepared.request[self.key], strict=True))
        return with_files_after_results(without_signed_thinking(messages) if self.drops_thinking else messages)

    def begin(self, *, may_be_anew: bool = True) -> Operation[None]:
        """`may_be_anew` says that a history without a reply starts the conversation over, and is no side call."""
        spoken = [message for message in self.request[self.key] if message.get("role") not in INSTRUCTION_ROLES]
        if not spoken:
            return
        is_anew = may_be_anew and _has_no_reply(spoken)
        self.prepared = yield from self.adapter.tolerated(self._prepare(anew=is_anew), may_raise=True)
        self.is_archived = self.prepared is not None
        failure = self.adapter.outage.error
        if self.prepared is None and failure is not None and failure.kind != "process":
            # The program still remembers the last output, and can add to it what came since.
            try:
                self.prepared = yield from self.session.prepare(self.request, self._settings(unarchived=True))
            except ThroughlineError as error:
                logger.debug("sending the whole history: %s", error)

    def send(self, send: Callable[[Outgoing], Any]) -> Operation[Any]:
        """The model's reply."""
        while True:
            try:
                return (yield functools.partial(send, self.outgoing))
            except Exception as error:
                if not (yield from self.mend(error)):
                    raise

    def mend(self, error: BaseException) -> Operation[bool]:
        """Says whether there is now a request that the provider may take in place of the one that it refused."""
        words = str(error).lower()
        if "thinking" in words and "signature" in words and not self.drops_thinking:
            # A signature binds all that came before it, and during an outage the model may have seen something else.
            refused = self.outgoing
            self.drops_thinking = True
            return self.outgoing != refused
        if self.prepared is None or not self.is_archived or self.retries == MAX_RETRIES:
            return False
        return bool((yield from self.adapter.tolerated(self._shrink(self.prepared, error))))

    def report(self, usage: Usage | None) -> Operation[None]:
        if self.prepared is not None and self.is_archived and usage is not None and usage.input > 0:
            yield from self.adapter.tolerated(self.session.observe(self.prepared, usage))

    def archive(self, reply: list[Json]) -> Operation[Ingested | None]:
        history = self.request | {self.key: [*self.request[self.key], *reply]}
        return self.adapter.tolerated(self.session.ingest(history))

    def branch_for(self, tool_names: Collection[str], reply: list[Json]) -> Operation[Branch]:
        """What a reply's calls of our tools may read: this request, whatever other agents send to the session."""
        if self.prepared is not None and self.is_archived and PIN not in tool_names:
            return Branch(view=self.prepared.report.view)
        # A pin must go with the reply that made it, though another conversation opens with the same words.
        ingested = yield from self.archive(reply)
        return Branch(leaf=ingested.leaf) if ingested else Branch()

    def ask_for_note(self, ask: Ask, read: ReadNote, *, is_async: bool) -> None:
        """If a note is wanted, asks for it in the background. Call this after the reply, when the prefix is cached."""
        if self.prepared is None or self.prepared.note is None:
            return
        operation = self._note(self.prepared.note, ask, read)
        if is_async:
            self.adapter.start(self.adapter.run_async(operation), "throughline-note")
        else:
            work = functools.partial(contextvars.copy_context().run, self.adapter.run, operation)
            threading.Thread(target=work, name="throughline-note", daemon=True).start()

    def _note(self, asked: NoteRequest, ask: Ask, read: ReadNote) -> Operation[None]:
        messages = [*self.outgoing, (None, {"role": "user", "content": asked.prompt})]
        try:
            text, usage = read((yield functools.partial(ask, messages)))
        except Exception as error:
            # Its message may quote the conversation.
            logger.info("the model wrote no hand-over note: %s", type(error).__name__)
            text, usage = None, None
        yield from self.adapter.tolerated(self.session.note(asked, text, usage))

    def _prepare(self, *, anew: bool = False) -> Operation[Prepared[Json]]:
        started = time.time_ns()
        yield from self.adapter.describe_tools()
        prepared = yield from self.session.prepare(self.request, self._settings(anew=anew))
        self.adapter.outage.end()
        if prepared.report.compacted:
            self.adapter.announce(prepared.report, started)
        return prepared

    def _settings(self, **more: bool) -> Json:
        own = self.adapter.settings
        tools = json.dumps([vars(tool) for tool in self.adapter.tools])
        ours = {
            "reserved": own.get("reserved", 0) + len(tools) // CHARACTERS_PER_TOKEN,
            "read_only_tools": [*own.get("read_only_tools", ()), *self.read_only],
            "may_raise_budget": not self.adapter.raises,
            "notes": own.get("notes", False) and self.may_ask_for_note,
        }
        return {"show_pins": True, "adds_tools": True} | own | ours | more

    def _shrink(self, refused: Prepared[Json], error: BaseException) -> Operation[bool]:
        failure = yield from self.session.observe_error(refused, error)
        if failure not in ("overflow", "too_large"):
            if not any(kind.__name__ in OVERFLOW_ERRORS for kind in type(error).__mro__):
                return False
            yield from self.session.observe(refused, Overflow())
        self.prepared = yield from self._prepare()
        self.retries += 1
        return self.prepared.report.tokens_after < refused.report.tokens_after


def _has_no_reply(spoken: list[Json]) -> bool:
    """A greeting before the user's first message is none."""
    first = next((at for at, message in enumerate(spoken) if message.get("role") == "user"), 0)
    return all(message.get("role") == "user" for message in spoken[first:])
