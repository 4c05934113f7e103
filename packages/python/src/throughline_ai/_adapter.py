"""What all adapters share: their options, the recovery tools, and how they fail."""

import asyncio
import hashlib
import inspect
import json
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, cast

from . import _calls, _telemetry
from ._calls import Branch, Operation, SessionCalls
from ._outage import Outage
from ._rpc import logger
from .client import BaseClient, Throughline
from .errors import ThroughlineError, error_of
from .types import Answer, Format, Json, Report, Settings, Tool

T = TypeVar("T")
Context = TypeVar("Context")
# A name, or a function that finds one in the framework's context of a run.
Name = str | Callable[[Context], str] | None

SEARCH, READ, PIN = "history_search", "history_read", "history_pin"
# The key in a reply's metadata that holds the branch for its calls of our tools.
BRANCH_KEY = "throughline_branch"
# The key that holds a digest of the history before the reply, by which a deletion is told from a sliding window.
HISTORY_KEY = "throughline_history"
# What stands between the id of a conversation and the name of an agent that works within it.
AGENT_MARK = "/@"
# The application's own mistakes, and a summary that it declared indispensable.
ALWAYS_RAISED = ("usage", "model")

UNKNOWN_CALL = "It is not known which conversation this call is about. Call the tool again."
UNAVAILABLE = "The earlier conversation cannot be read at the moment. Go on with what is in view."


class Options(Settings, total=False):
    """What every adapter takes beside the settings of `prepare`."""

    # Whether the model can make a note hold for the rest of its conversation.
    may_pin: bool
    # Whether the model can search the other conversations of its end user.
    earlier_chats: bool
    # Whether the application itself sends only the newest messages. The older ones then count as compacted.
    sliding_window: bool
    # Documents that stay in view whole, or a function of the run's context that gives them.
    keep_in_view: str | Sequence[str] | Callable[[Any], str | Sequence[str]]
    on_compact: Callable[[Report], object]
    # By default the history is sent on when the store or the program fails.
    on_error: Literal["continue", "raise"]


class Adapter(Generic[Context]):
    """A client and the options that an adapter was given. Making one starts no program."""

    def __init__(
        self, line: BaseClient | None, format: Format, options: Options, caller: Name[Context], end_user: Name[Context]
    ) -> None:
        _check(options, end_user)
        self._connection = (line or Throughline())._connection
        self._caller = caller
        self._end_user = end_user
        self._format = format
        self._access = {key: bool(options.get(key)) for key in ("may_pin", "earlier_chats")}
        self._tasks: set[asyncio.Future[Any]] = set()
        self.options = options
        self.settings: Json = {key: value for key, value in options.items() if key in Settings.__annotations__}
        self.outage = Outage()
        self.tool_names = [SEARCH, READ, PIN] if options.get("may_pin") else [SEARCH, READ]
        # Empty until the program has described them.
        self.tools: list[Tool] = []

    def session(self, id: str, context: Context, agent: str | None = None) -> SessionCalls:
        """A framework holds the whole history, so whatever a request lacks was taken out by the application."""
        caller = named("caller", self._caller, context)
        end_user = named("end_user", self._end_user, context)
        sliding = self.options.get("sliding_window", False)
        id = id if agent is None else f"{id}{AGENT_MARK}{agent}"
        return SessionCalls(
            id, caller, end_user, format=self._format, whole=True, sliding=sliding, fail_fast=not self.raises
        )

    def documents(self, context: Context) -> str:
        """What to add to the instructions."""
        given = self.options.get("keep_in_view", ())
        texts = given(context) if callable(given) else given
        texts = [texts] if isinstance(texts, str) else texts
        quoted = (re.sub(r"<(?=\s*/?\s*document\b)", "&lt;", text, flags=re.IGNORECASE) for text in texts)
        return "\n\n".join(f"<document>\n{text}\n</document>" for text in quoted)

    def describe_tools(self) -> Operation[None]:
        self.tools = self.tools or (yield from _calls.tools(**self._access))

    def offered(self, *, leaves_out: bool) -> list[Tool]:
        """Every request pays for a tool, so a model gets those that read only once there is something to find."""
        has_use = leaves_out or self._access["earlier_chats"]
        return [tool for tool in self.tools if has_use or tool.name == PIN]

    def tolerated(self, operation: Operation[T], *, may_raise: bool = False) -> Operation[T | None]:
        """None if it fails. What follows a reply must not cost the application that reply, so it never raises."""
        if self.outage.is_paused:
            return None
        started = time.monotonic()
        try:
            return (yield from operation)
        except ThroughlineError as error:
            if may_raise and (error.kind in ALWAYS_RAISED or self.raises):
                raise
            self.outage.note(error, 0 if self.raises else time.monotonic() - started)
            return None

    @property
    def raises(self) -> bool:
        return self.options.get("on_error") == "raise"

    def look_up(
        self, session: SessionCalls, name: str, arguments: Mapping[str, Any] | str, mark: Mapping[str, Any]
    ) -> Operation[Answer]:
        """`mark` names the branch. Without one the call is refused: the newest history may be someone else's."""
        started = time.time_ns()
        reply: Json | None = {"error": UNKNOWN_CALL if self.outage.error is None else UNAVAILABLE}
        if branch := cast(Branch, {key: mark[key] for key in ("view", "leaf") if mark.get(key) is not None}):
            lookup = session.look_up(name, arguments, branch, attachments=True, **self._access)
            reply = yield from self.tolerated(lookup, may_raise=True)
        reply = reply or {"error": UNAVAILABLE}
        attributes = {"tool": name, "matches": reply.get("matches")}
        _telemetry.record("throughline.lookup", started, session.id, attributes, "tool" if "error" in reply else None)
        return Answer.of(reply)

    def announce(self, report: Report, started_ns: int) -> None:
        """Tells the log, the tracer and the application of a compaction."""
        logger.info(
            "compacted session %r from %d to %d tokens", report.session, report.tokens_before, report.tokens_after
        )
        keys = ("policy", "budget", "tokens_before", "tokens_after", "messages_before", "messages_after")
        attributes = {key: getattr(report, key) for key in keys} | {"gate": report.decision.get("gate")}
        _telemetry.record("throughline.compact", started_ns, report.session, attributes)
        if on_compact := self.options.get("on_compact"):
            try:
                if inspect.isawaitable(outcome := on_compact(report)):
                    self.start(outcome, "throughline-on-compact")
            except Exception:
                logger.exception("on_compact failed")

    def start(self, work: Awaitable[Any], name: str) -> None:
        """The loop holds only weak references to its tasks."""
        task = asyncio.ensure_future(work, loop=asyncio.get_running_loop())
        if isinstance(task, asyncio.Task):
            task.set_name(name)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def run(self, operation: Operation[T]) -> T:
        return _calls.run(self._connection, operation)

    def run_async(self, operation: Operation[T]) -> Awaitable[T]:
        return _calls.run_async(self._connection, operation)


def _check(options: Options, end_user: Name[Any]) -> None:
    if unknown := options.keys() - Options.__annotations__.keys():
        known = ", ".join(["caller", "end_user", *Options.__annotations__])
        raise error_of("usage", f"unknown setting {min(unknown)!r}; the settings are {known}")
    if (on_error := options.get("on_error", "continue")) not in ("continue", "raise"):
        raise error_of("usage", f'on_error must be "continue" or "raise", not {on_error!r}')
    if isinstance(options.get("read_only_tools"), str):
        raise error_of("usage", "read_only_tools must be a list of names")
    if options.get("earlier_chats") and end_user is None:
        raise error_of("usage", "earlier_chats needs end_user, or a model could search every user's chats")


def named(role: str, name: Name[Context], context: Context) -> str | None:
    if not callable(name):
        return name
    found = name(context)
    # None would mean an archive that others share.
    if not isinstance(found, str):
        raise error_of("usage", f"the {role} function must return a string, not {found!r}")
    return found


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:12]


def url_of(attachment: Json) -> str:
    return str(attachment.get("url") or f"data:{attachment['media_type']};base64,{attachment['data']}")


def is_picture(attachment: Json) -> bool:
    return "url" in attachment or attachment["media_type"].startswith("image/")
