"""The sync client."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _calls
from ._calls import SessionCalls, run
from ._program import find_program
from ._rpc import ANSWER_SECONDS, Connection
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


class BaseClient:
    """What the sync and the async client share. The adapters take either."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        caller: str | None = None,
        store: str | None = None,
        config: str | os.PathLike[str] | None = None,
        flags: Sequence[str] = (),
        program: str | os.PathLike[str] | None = None,
        timeout: float = ANSWER_SECONDS,
    ) -> None:
        """`home`, `store` and `config` are the command's flags of those names, and `flags` any others of its `rpc`.

        `caller` names the application, and the client then reaches no other's sessions.
        The program is `program`, else THROUGHLINE_BIN, else the package's own. It starts with the first call.

        If it dies, it is started again and the call is repeated once; nothing is archived twice. After `timeout`
        seconds a call fails, and the child is replaced. A forked worker starts a child of its own. The child ends
        within two seconds of your process.
        """
        command = [os.fspath(program or find_program()), "rpc", *flags]
        for flag, path in (("--home", home), ("--config", config)):
            if path is not None:
                # A child that is started again must find them, wherever the process has gone since.
                command.append(f"{flag}={Path(path).expanduser().absolute()}")
        if caller is not None:
            command.append(f"--caller={caller}")
        # A URL can hold a password, and other users can read a process's arguments.
        variables = {} if store is None else {"THROUGHLINE_STORE": store}
        self._connection = Connection(command, timeout, variables=variables)

    @property
    def pid(self) -> int | None:
        """The id of the program's process, while it runs."""
        return self._connection.pid


class Throughline(BaseClient):
    """An archive, served by one child process. Threads and forked workers may share it."""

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
    ) -> "Session":
        """One conversation. Each application (`caller`), and each `end_user` of it, has an archive of its own.

        `format` is detected by default. With `whole`, what a history lacks was taken out, and the model cannot find it.
        """
        return Session(self._connection, SessionCalls(id, caller, end_user, host, project, parent, format, whole))

    def sessions(
        self, *, caller: str | None = None, end_user: str | None = None, host: str | None = None
    ) -> list[SessionInfo]:
        """The caller's own sessions, or one end user's, the last changed first."""
        return run(self._connection, _calls.sessions(caller, end_user, host))

    def forget_end_user(self, end_user: str, *, caller: str | None = None) -> list[str]:
        """Erases all of one user's sessions and pins, and gives the sessions' ids."""
        return run(self._connection, _calls.forget_end_user(caller, end_user))

    def pin(self, text: str, *, end_user: str, caller: str | None = None) -> int:
        """Keeps a fact or rule in view in all of one user's conversations, and gives the pin's id."""
        return run(self._connection, _calls.pin(caller, end_user, text))

    def pins(self, *, end_user: str, caller: str | None = None) -> list[Pin]:
        """The pins that hold in all of one user's conversations."""
        return run(self._connection, _calls.pins(caller, end_user))

    def unpin(self, id: int, *, end_user: str, caller: str | None = None) -> None:
        """Removes one of `pins`."""
        run(self._connection, _calls.unpin(caller, end_user, id))

    def call(self, method: str, /, **params: Any) -> Any:
        """Any method of the RPC. Nothing confines it, so never give it a model's arguments."""
        return self._connection.request(method, params)

    def close(self) -> None:
        """Ends the child. A later call starts another."""
        self._connection.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Session:
    """One conversation. It is begun by its first history or pin."""

    def __init__(self, connection: Connection, calls: SessionCalls) -> None:
        self.id = calls.id
        self._connection = connection
        self._calls = calls

    def prepare(self, history: History, **settings: "Unpack[Settings]") -> Prepared[History]:
        """Archives a history, compacts it when that is due, and gives what to send.

        `history` is a list of messages or a whole request: all of it, or the last result and what came since.
        """
        return run(self._connection, self._calls.prepare(history, settings))

    def status(self, history: object, **settings: "Unpack[Settings]") -> Status:
        """What `prepare` would decide. Nothing is stored."""
        return run(self._connection, self._calls.status(history, settings))

    def observe(self, prepared: Prepared[Any], outcome: Usage | Overflow) -> None:
        """Takes how a request went. Usage calibrates our count, and an overflow makes the next `prepare` compact."""
        run(self._connection, self._calls.observe(prepared, outcome))

    def observe_error(self, prepared: Prepared[Any], error: BaseException) -> Failure:
        """Says what an error of a provider's SDK means. After "overflow" or "too_large", prepare and send again."""
        return run(self._connection, self._calls.observe_error(prepared, error))

    def note(self, asked: NoteRequest, text: str | None, usage: Usage | None = None) -> None:
        """Takes the model's answer to `Prepared.note`, or None if it failed or called a tool."""
        run(self._connection, self._calls.note(asked, text, usage))

    def ingest(self, history: object) -> Ingested:
        """Archives what is new in a history, such as the last reply."""
        return run(self._connection, self._calls.ingest(history))

    def search(self, query: str, *, max_tokens: int | None = None) -> Found:
        """The best passages of this conversation."""
        return run(self._connection, self._calls.search(query, max_tokens))

    def read(self, reference: int, *, offset: int = 0) -> Page:
        """One archived message by its number, from this line on."""
        return run(self._connection, self._calls.read(reference, offset))

    def tools(self) -> list[Tool]:
        """The recovery tools to offer the model."""
        return run(self._connection, _calls.tools(may_pin=True))

    def tool(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """The result of a model's call, as JSON. It reads only this object's last history. A failure is a result."""
        return run(self._connection, self._calls.tool(name, arguments))

    def look_up(self, name: str, arguments: Mapping[str, Any] | str) -> Answer:
        """As `tool`, for a loop that can show the model the pictures and documents that it reads back."""
        return run(self._connection, self._calls.tool_with_files(name, arguments))

    def export(self, to: Format | None = None) -> Any:
        """The whole original history."""
        return run(self._connection, self._calls.export(to))

    def pin(self, text: str) -> int:
        """Keeps a fact or rule in every checkpoint, and gives the pin's id."""
        return run(self._connection, self._calls.pin(text))

    def pins(self) -> list[Pin]:
        """The pins that hold here."""
        return run(self._connection, self._calls.pins())

    def unpin(self, id: int) -> None:
        """Removes one of `pins`."""
        run(self._connection, self._calls.unpin(id))

    def forget(self) -> None:
        """Removes the conversation from the archive."""
        run(self._connection, self._calls.forget())
