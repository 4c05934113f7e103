"""The async client. Its methods are those of the sync one, where they are described."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _calls
from ._calls import SessionCalls, run_async
from ._rpc import Connection
from .client import BaseClient
from .types import (
    Answer,
    Failure,
    Format,
    Found,
    History,
    Ingested,
    NoteRequest,
    Overflow,
    Page,
    Pin,
    Prepared,
    SessionInfo,
    Settings,
    Status,
    Tool,
    Usage,
)

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class AsyncThroughline(BaseClient):
    """An archive, served by one child process. Tasks, event loops and forked workers may share it."""

    def session(
        self,
        id: str,
        *,
        caller: str | None = None,
        end_user: str | None = None,
        host: str | None = None,
        project: str | None = None,
        parent: str | None = None,
        format: Format | None = None,
        whole: bool = False,
    ) -> "AsyncSession":
        return AsyncSession(self._connection, SessionCalls(id, caller, end_user, host, project, parent, format, whole))

    async def sessions(
        self, *, caller: str | None = None, end_user: str | None = None, host: str | None = None
    ) -> list[SessionInfo]:
        return await run_async(self._connection, _calls.sessions(caller, end_user, host))

    async def forget_end_user(self, end_user: str, *, caller: str | None = None) -> list[str]:
        return await run_async(self._connection, _calls.forget_end_user(caller, end_user))

    async def pin(self, text: str, *, end_user: str, caller: str | None = None) -> int:
        return await run_async(self._connection, _calls.pin(caller, end_user, text))

    async def pins(self, *, end_user: str, caller: str | None = None) -> list[Pin]:
        return await run_async(self._connection, _calls.pins(caller, end_user))

    async def unpin(self, id: int, *, end_user: str, caller: str | None = None) -> None:
        await run_async(self._connection, _calls.unpin(caller, end_user, id))

    async def call(self, method: str, /, **params: Any) -> Any:
        return await self._connection.request_async(method, params)

    async def close(self) -> None:
        await asyncio.to_thread(self._connection.close)

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncSession:
    """One conversation. It is begun by its first history or pin."""

    def __init__(self, connection: Connection, calls: SessionCalls) -> None:
        self.id = calls.id
        self._connection = connection
        self._calls = calls

    async def prepare(self, history: History, **settings: "Unpack[Settings]") -> Prepared[History]:
        return await run_async(self._connection, self._calls.prepare(history, settings))

    async def status(self, history: object, **settings: "Unpack[Settings]") -> Status:
        return await run_async(self._connection, self._calls.status(history, settings))

    async def observe(self, prepared: Prepared[Any], outcome: Usage | Overflow) -> None:
        await run_async(self._connection, self._calls.observe(prepared, outcome))

    async def observe_error(self, prepared: Prepared[Any], error: BaseException) -> Failure:
        return await run_async(self._connection, self._calls.observe_error(prepared, error))

    async def note(self, asked: NoteRequest, text: str | None, usage: Usage | None = None) -> None:
        await run_async(self._connection, self._calls.note(asked, text, usage))

    async def ingest(self, history: object) -> Ingested:
        return await run_async(self._connection, self._calls.ingest(history))

    async def search(self, query: str, *, max_tokens: int | None = None) -> Found:
        return await run_async(self._connection, self._calls.search(query, max_tokens))

    async def read(self, reference: int, *, offset: int = 0) -> Page:
        return await run_async(self._connection, self._calls.read(reference, offset))

    async def tools(self) -> list[Tool]:
        return await run_async(self._connection, _calls.tools(may_pin=True))

    async def tool(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        return await run_async(self._connection, self._calls.tool(name, arguments))

    async def look_up(self, name: str, arguments: Mapping[str, Any] | str) -> Answer:
        return await run_async(self._connection, self._calls.tool_with_files(name, arguments))

    async def export(self, to: Format | None = None) -> Any:
        return await run_async(self._connection, self._calls.export(to))

    async def pin(self, text: str) -> int:
        return await run_async(self._connection, self._calls.pin(text))

    async def pins(self) -> list[Pin]:
        return await run_async(self._connection, self._calls.pins())

    async def unpin(self, id: int) -> None:
        await run_async(self._connection, self._calls.unpin(id))

    async def forget(self) -> None:
        await run_async(self._connection, self._calls.forget())
