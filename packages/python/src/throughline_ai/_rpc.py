"""Calls `throughline rpc`, and starts it again when it has gone. The Hermes plugin carries this file too."""

import asyncio
import concurrent.futures
import itertools
import json
import logging
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from ._child import Answer, Child, GoneError
from .errors import ThroughlineError, error_of

PROTOCOL = 1
VERSION = "0.1.0"
# A compaction may wait ten minutes for a summarizer, if one is configured.
ANSWER_SECONDS = 660.0
# How long the child may work on once its parent has gone.
LINGER_SECONDS = 2

logger = logging.getLogger("throughline_ai")


def plain(value: object) -> Any:
    """The JSON form of an SDK's object, such as a reply that was appended to a history."""
    if callable(dump := getattr(value, "model_dump", None)):
        return dump(mode="json", by_alias=True, exclude_none=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def encode(value: Any, to_json: Callable[[object], Any] = plain) -> str:
    try:
        return json.dumps(value, default=to_json, allow_nan=False, check_circular=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise error_of("input", f"an argument is not JSON: {error}") from error


class Connection:
    """One child for any number of threads and tasks. It starts with the first call."""

    def __init__(
        self,
        command: Sequence[str],
        answer_seconds: float = ANSWER_SECONDS,
        to_json: Callable[[object], Any] = plain,
        variables: dict[str, str] | None = None,
    ) -> None:
        self._command = list(command)
        self._variables = variables or {}
        self._answer_seconds = answer_seconds
        self._to_json = to_json
        self._ids = itertools.count(1)
        # One for each process, since a fork may come while another thread holds it.
        self._locks: dict[int, threading.Lock] = {}
        self._child: Child | None = None
        self._stop_when_dropped: Callable[[], object] = lambda: None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as a worker process is sent one, starts a child of its own."""
        return Connection, (self._command, self._answer_seconds, self._to_json, self._variables)

    @property
    def pid(self) -> int | None:
        """The child's process id, while it runs."""
        child = self._child
        return child.process.pid if child is not None and child.is_usable else None

    def request(self, method: str, params: Mapping[str, Any]) -> Any:
        """The method's result. A call that the child dies on is sent once more: repeating one adds nothing twice."""
        request = self._encode(method, params)
        try:
            return self._wait(*self._send(*request))
        except GoneError as error:
            result = self._wait(*self._send(*request))
            logger.warning("%s; it was started again", error)
            return result

    async def request_async(self, method: str, params: Mapping[str, Any]) -> Any:
        """The same, on any asyncio loop."""
        request = self._encode(method, params)
        try:
            return await self._wait_async(*self._send(*request))
        except GoneError as error:
            result = await self._wait_async(*self._send(*request))
            logger.warning("%s; it was started again", error)
            return result

    def close(self) -> None:
        """Ends the child. The next call starts another."""
        with self._lock():
            self._child = None
            stop = self._stop_when_dropped
        stop()

    def _encode(self, method: str, params: Mapping[str, Any]) -> tuple[int, bytes]:
        request_id = next(self._ids)
        line = encode({"v": PROTOCOL, "id": request_id, "method": method, "params": params}, self._to_json)
        return request_id, f"{line}\n".encode()

    def _lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _send(self, request_id: int, line: bytes) -> tuple[Child, Future[Answer]]:
        with self._lock():
            if self._child is None or not self._child.is_usable:
                self._stop_when_dropped()
                self._child = self._start()
            return self._child, self._child.send(request_id, line)

    def _start(self) -> Child:
        _, hello = self._encode("hello", {"concurrent": True, "linger": LINGER_SECONDS})
        child = Child(self._command, self._variables, hello, _check_version)
        # This also runs when the interpreter ends.
        self._stop_when_dropped = weakref.finalize(self, child.stop, LINGER_SECONDS + 1)
        return child

    def _wait(self, child: Child, answer: Future[Answer]) -> Any:
        try:
            return _result(answer.result(self._answer_seconds))
        except concurrent.futures.TimeoutError:
            raise self._give_up(child) from None

    async def _wait_async(self, child: Child, answer: Future[Answer]) -> Any:
        try:
            return _result(await asyncio.wait_for(asyncio.wrap_future(answer), self._answer_seconds))
        except asyncio.TimeoutError:
            raise self._give_up(child) from None

    def _give_up(self, child: Child) -> ThroughlineError:
        """The child may hang for good. Other calls that wait for it are sent to the next."""
        message = f"throughline did not answer within {self._answer_seconds:g} s"
        child.abort(GoneError("process", message))
        return error_of("process", message)


def _result(answer: Answer) -> Any:
    if "error" in answer:
        raise error_of(answer["error"]["kind"], answer["error"]["message"])
    return answer["result"]


def _check_version(hello: Answer) -> None:
    if (spoken := hello["v"]) != PROTOCOL:
        raise error_of("version", f"the client speaks RPC version {PROTOCOL}, but throughline speaks version {spoken}")
    if "result" not in hello:
        raise error_of("version", f"the throughline program is older than this client, which is {VERSION}; update it")
    if (found := hello["result"]["version"]) != VERSION:
        logger.warning("the client is version %s, but the throughline program is version %s", VERSION, found)
