"""Each operation as the RPC calls that it makes, without I/O, so that the sync and async clients share it.

An operation is a generator: it yields a step, and is sent the result or thrown the error. A step is a call of the RPC,
or a function such as an adapter's call of its model, which in an async run gives an awaitable.
"""

import dataclasses
import json
from collections.abc import Callable, Generator, Mapping
from typing import Any, NamedTuple, TypedDict, TypeVar

from ._rpc import Connection, plain
from .errors import error_of
from .types import (
    Answer,
    Failure,
    Format,
    Found,
    Hit,
    Ingested,
    Json,
    NoteRequest,
    Overflow,
    Page,
    Pin,
    Prepared,
    Report,
    SessionInfo,
    Settings,
    Status,
    Tool,
    Usage,
)

T = TypeVar("T")


class Call(NamedTuple):
    method: str
    params: Mapping[str, Any]


Operation = Generator[Call | Callable[[], Any], Any, T]


def run(connection: Connection, operation: Operation[T]) -> T:
    try:
        step = next(operation)
        while True:
            try:
                result = connection.request(*step) if isinstance(step, Call) else step()
            except Exception as error:
                step = operation.throw(error)
            else:
                step = operation.send(result)
    except StopIteration as done:
        value: T = done.value
        return value


async def run_async(connection: Connection, operation: Operation[T]) -> T:
    try:
        step = next(operation)
        while True:
            try:
                result = await (connection.request_async(*step) if isinstance(step, Call) else step())
            except Exception as error:
                step = operation.throw(error)
            else:
                step = operation.send(result)
    except StopIteration as done:
        value: T = done.value
        return value


def tools(**access: bool) -> Operation[list[Tool]]:
    listed = yield Call("tools", access)
    return [_read(Tool, tool) for tool in listed]


def sessions(caller: str | None, end_user: str | None, host: str | None) -> Operation[list[SessionInfo]]:
    listed = yield Call("sessions", {"caller": caller, "end_user": end_user, "host": host})
    return [_read(SessionInfo, session) for session in listed]


def forget_end_user(caller: str | None, end_user: str) -> Operation[list[str]]:
    forgotten = yield Call("forget", _user(caller, end_user) | {"all": True})
    return [key["session"] for key in forgotten]


def pin(caller: str | None, end_user: str, text: str) -> Operation[int]:
    return int((yield Call("pin", _user(caller, end_user) | {"text": text, "scope": "user"}))["id"])


def pins(caller: str | None, end_user: str) -> Operation[list[Pin]]:
    listed = yield Call("pins", _user(caller, end_user))
    return [_read(Pin, pin) for pin in listed]


def unpin(caller: str | None, end_user: str, pin_id: int) -> Operation[None]:
    yield Call("unpin", _user(caller, end_user) | {"id": pin_id})


def _user(caller: str | None, end_user: str) -> Json:
    # None would mean the archive of the whole application.
    if not isinstance(end_user, str):
        raise error_of("usage", f"end_user must be a string, not {end_user!r}")
    return {"caller": caller, "end_user": end_user}


class Branch(TypedDict, total=False):
    """What a tool may read: the history of a request, or one that ends on a message. With neither, the current one."""

    view: int
    leaf: int


@dataclasses.dataclass
class SessionCalls:
    """The operations on one session. None of them can name another."""

    id: str
    caller: str | None = None
    end_user: str | None = None
    host: str | None = None
    project: str | None = None
    parent: str | None = None
    format: Format | None = None
    whole: bool = False
    # Whether a whole history may lack its oldest part, which then counts as compacted.
    sliding: bool = False
    # Whether a store that is slow has failed.
    fail_fast: bool = False
    # The history that this object was given last. Others may have moved the session's current branch since.
    branch: Branch = dataclasses.field(default_factory=Branch)

    def __post_init__(self) -> None:
        # Without an id, the program would choose a session.
        if not isinstance(self.id, str) or not self.id.strip():
            raise error_of("usage", f"a session's id must be a string that is not blank, not {self.id!r}")

    def prepare(self, history: T, settings: Mapping[str, Any]) -> Operation[Prepared[T]]:
        answer = yield self._call("prepare", **settings, **self._history(history), by_index=True)
        request = history if answer["request"] is None else _with_own_messages(answer, history)
        self.branch = Branch(view=answer["report"]["view"])
        report = _read(Report, answer["report"])
        note = _read(NoteRequest, answer["note"]) if "note" in answer else None
        return Prepared(request, answer["unchanged"], report, answer.get("sources"), answer["leaves_out"], note)

    def status(self, history: object, settings: Settings) -> Operation[Status]:
        return _read(Status, (yield self._call("status", **settings, **self._history(history))))

    def observe(self, prepared: Prepared[Any], outcome: Usage | Overflow) -> Operation[None]:
        if not isinstance(outcome, Usage | Overflow):
            raise error_of("usage", f"the outcome must be a Usage or an Overflow, not a {type(outcome).__name__}")
        counts = {name: count for name, count in vars(outcome).items() if count is not None}
        key = "usage" if isinstance(outcome, Usage) else "overflow"
        yield self._call("observe", view=prepared.report.view, **{key: counts})

    def observe_error(self, prepared: Prepared[Any], error: BaseException) -> Operation[Failure]:
        answer = yield self._call("observe", view=prepared.report.view, error=_provider_error(error))
        failure: Failure = answer["failure"]
        return failure

    def note(self, asked: NoteRequest, text: str | None, usage: Usage | None) -> Operation[None]:
        yield self._call("note", id=asked.id, text=text, usage=usage and vars(usage))

    def ingest(self, history: object) -> Operation[Ingested]:
        ingested = _read(Ingested, (yield self._call("ingest", **self._history(history))))
        self.branch = Branch(leaf=ingested.leaf)
        return ingested

    def search(self, query: str, max_tokens: int | None) -> Operation[Found]:
        found = yield self._call("search", query=query, max_tokens=max_tokens)
        return Found(found["text"], [_read(Hit, hit) for hit in found["hits"]])

    def read(self, reference: int, offset: int) -> Operation[Page]:
        return _read(Page, (yield self._call("read", reference=reference, offset=offset)))

    def tool(self, name: str, arguments: Mapping[str, Any] | str) -> Operation[str]:
        return json.dumps((yield from self.look_up(name, arguments, self.branch)), ensure_ascii=False)

    def tool_with_files(self, name: str, arguments: Mapping[str, Any] | str) -> Operation[Answer]:
        return Answer.of((yield from self.look_up(name, arguments, self.branch, attachments=True)))

    def look_up(self, name: str, arguments: Mapping[str, Any] | str, branch: Branch, **access: bool) -> Operation[Json]:
        place = {"view": branch.get("view"), "leaf": branch.get("leaf")}
        reply: Json = yield self._call("tool", name=name, arguments=_parsed(arguments), **place, **access)
        return reply

    def export(self, to: Format | None) -> Operation[Any]:
        return (yield self._call("export", to=to))["request"]

    def pin(self, text: str) -> Operation[int]:
        return int((yield self._call("pin", text=text))["id"])

    def pins(self) -> Operation[list[Pin]]:
        listed = yield self._call("pins")
        return [_read(Pin, pin) for pin in listed]

    def unpin(self, pin_id: int) -> Operation[None]:
        yield self._call("unpin", id=pin_id)

    def forget(self) -> Operation[None]:
        yield self._call("forget")
        self.branch = Branch()

    def _history(self, history: object) -> Json:
        matching = {"sliding": True} if self.sliding else {"whole": self.whole}
        return {"request": history, "format": self.format, "parent": self.parent, **matching}

    def _call(self, method: str, **params: Any) -> Call:
        tenant = {"caller": self.caller, "end_user": self.end_user}
        address = {"session": self.id, "host": self.host, "project": self.project, "fail_fast": self.fail_fast}
        return Call(method, params | tenant | address)


def _read(kind: type[T], fields: Json) -> T:
    """Keys that only a newer program knows are left out."""
    return kind(**{name: fields.get(name) for name in kind.__annotations__})


def _with_own_messages(answer: Json, history: Any) -> Any:
    """Puts the caller's objects where the answer has only their indexes."""
    request = answer["request"]
    key = answer["list"]
    is_list = isinstance(history, list | tuple)
    given = history if is_list else plain(history)[key]
    messages = request if key is None else request[key]
    for at, source in enumerate(answer["sources"]):
        if messages[at] is None:
            messages[at] = given[source]
    return request


def _parsed(arguments: Mapping[str, Any] | str) -> Any:
    """What is no JSON stays text, for which the tool tells the model what it takes."""
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        json.dumps(parsed, default=plain, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        return str(arguments)
    return parsed


def _provider_error(error: BaseException) -> Json:
    """The status and the body, as the providers' SDKs and the frameworks name them."""
    statuses = (getattr(error, name, None) for name in ("status_code", "code"))
    status = next((status for status in statuses if isinstance(status, int) and 100 <= status < 600), None)
    body = getattr(error, "body", None)
    return {"status": status, "body": json.dumps(body, default=str) if isinstance(body, dict | list) else str(error)}
