"""What all adapters do around one request to a model."""

import dataclasses
from collections.abc import Awaitable, Callable, Collection
from typing import Any, Generic, TypeVar

from . import _calls
from ._calls import Branch, Operation, SessionCalls
from ._rpc import logger
from .client import BaseClient, Throughline
from .errors import ThroughlineError, error_of
from .types import Format, Ingested, Json, Overflow, Prepared, Settings, Tool, Usage

T = TypeVar("T")
Context = TypeVar("Context")
# A name, or a function that finds one in the framework's context of a run.
Name = str | Callable[[Context], str] | None

# The first retry goes by the window that the provider named, and the second by the size that it refused.
MAX_RETRIES = 2
INSTRUCTION_ROLES = ("system", "developer")
# The key in a reply's metadata that holds the branch for its calls of our tools.
BRANCH_KEY = "throughline_branch"


class Adapter(Generic[Context]):
    """A client and the settings that an adapter was given."""

    def __init__(
        self,
        line: BaseClient | None,
        format: Format,
        settings: Settings,
        *,
        caller: Name[Context],
        end_user: Name[Context],
        may_pin: bool,
    ) -> None:
        if unknown := settings.keys() - Settings.__annotations__.keys():
            known = ", ".join(["caller", "end_user", "may_pin", *Settings.__annotations__])
            raise error_of("usage", f"unknown setting {min(unknown)!r}; the settings are {known}")
        self._connection = (line or Throughline())._connection
        self._caller = caller
        self._end_user = end_user
        self._format = format
        self.may_pin = may_pin
        self.settings = settings
        self.tools: list[Tool] = self.run(_calls.tools(may_pin=may_pin))

    def session(self, id: str, context: Context) -> SessionCalls:
        """A framework holds the whole history, so whatever a request lacks was taken out by the application."""
        caller = _named("caller", self._caller, context)
        end_user = _named("end_user", self._end_user, context)
        return SessionCalls(id, caller, end_user, format=self._format, whole=True)

    def has_tool(self, name: str) -> bool:
        return any(tool.name == name for tool in self.tools)

    def run(self, operation: Operation[T]) -> T:
        return _calls.run(self._connection, operation)

    def run_async(self, operation: Operation[T]) -> Awaitable[T]:
        return _calls.run_async(self._connection, operation)


def _named(role: str, name: Name[Context], context: Context) -> str | None:
    if not callable(name):
        return name
    found = name(context)
    # None would mean an archive that others share.
    if not isinstance(found, str):
        raise error_of("usage", f"the {role} function must return a string, not {found!r}")
    return found


@dataclasses.dataclass
class Exchange:
    """One request to a model, through its retries."""

    session: SessionCalls
    request: Json
    # None for a request of instructions alone, which has nothing to archive or compact.
    prepared: Prepared[Json] | None
    settings: Settings
    retries: int = 0

    @classmethod
    def begin(cls, session: SessionCalls, request: Json, settings: Settings) -> Operation["Exchange"]:
        messages = request.get("messages") or request.get("input") or []
        if all(isinstance(message, dict) and message.get("role") in INSTRUCTION_ROLES for message in messages):
            return cls(session, request, None, settings)
        prepared = yield from session.prepare(request, settings)
        return cls(session, request, prepared, settings)

    @property
    def to_send(self) -> Json:
        return self.request if self.prepared is None else self.prepared.request

    def shrink(self, error: BaseException, *, is_overflow: bool = False) -> Operation[bool]:
        """Says whether the request was refused for its size, and there is now a smaller one to send."""
        refused = self.prepared
        if refused is None or self.retries == MAX_RETRIES:
            return False
        try:
            failure = yield from self.session.observe_error(refused, error)
            if failure not in ("overflow", "too_large"):
                if not is_overflow:
                    return False
                yield from self.session.observe(refused, Overflow())
            self.prepared = yield from self.session.prepare(self.request, self.settings)
        except ThroughlineError as ours:
            logger.warning("Throughline could not shrink a refused request: %s", ours)
            return False
        self.retries += 1
        return self.prepared.report.tokens_after < refused.report.tokens_after

    def report(self, usage: Usage | None) -> Operation[None]:
        if self.prepared is not None and usage is not None and usage.input > 0:
            yield from tolerated(self.session.observe(self.prepared, usage))

    def archive(self, reply: list[Json]) -> Operation[Ingested]:
        key = "input" if "input" in self.request else "messages"
        return self.session.ingest(self.request | {key: [*self.request[key], *reply]})

    def branch_for(self, tool_names: Collection[str], reply: list[Json]) -> Operation[Branch]:
        """What a reply's calls of our tools may read: this request, whatever other agents send to the session."""
        if self.prepared is not None and "history_pin" not in tool_names:
            return Branch(view=self.prepared.report.view)
        # A pin must go with the reply that made it, though another conversation opens with the same words.
        ingested = yield from self.archive(reply)
        return Branch(leaf=ingested.leaf)


def tolerated(operation: Operation[Any]) -> Operation[None]:
    """For what follows a reply. Its failure must not cost the application that reply, and the next request mends it."""
    try:
        yield from operation
    except ThroughlineError as error:
        logger.warning("Throughline could not record a reply: %s", error)
