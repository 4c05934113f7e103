"""One `throughline rpc` process, and the threads that carry lines to it and back."""

import contextlib
import io
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from typing import Any

from .errors import ProcessError, ThroughlineError, error_of

Answer = dict[str, Any]

# A request holds a whole history, and each fill of the pipe wakes two threads.
PIPE_BYTES = 1 << 20
LAST_WORDS_BYTES = 500


class GoneError(ProcessError):
    """The child ended before it answered."""


class Child:
    """Answers come in any order. Each goes to the future of its id."""

    def __init__(
        self, command: Sequence[str], variables: dict[str, str], hello: bytes, check: Callable[[Answer], None]
    ) -> None:
        """`hello` goes first. `check` gets its answer, and raises if the program will not do."""
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[Answer]] = {}
        self._failure: ThroughlineError | None = None
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._outbox.put(hello)
        self._check = check
        self._owner = os.getpid()
        with _spawning:
            self._errors = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - it lives as long as the child
            try:
                self.process = _spawn(command, variables, self._errors.fileno())
            except OSError as error:
                self._errors.close()
                raise error_of("process", f"cannot start {command[0]}: {error.strerror}") from error
            _children.add(self)
        # Both writing and reading can block for ever, so they happen off the callers' threads.
        threading.Thread(target=self._write, name="throughline-writer", daemon=True).start()
        threading.Thread(target=self._read, name="throughline-reader", daemon=True).start()

    @property
    def is_usable(self) -> bool:
        """False once it has ended, and in a forked process, where it is still the parent's."""
        return self._failure is None and self._owner == os.getpid()

    def send(self, request_id: int, line: bytes) -> Future[Answer]:
        answer: Future[Answer] = Future()
        with self._lock:
            if self._failure is None:
                self._waiting[request_id] = answer
                self._outbox.put(line)
            else:
                answer.set_exception(self._failure)
        return answer

    def stop(self, patience: float) -> None:
        """Ends its input, and kills it if it still runs after so many seconds."""
        if self._owner != os.getpid():
            return
        self._outbox.put(None)
        try:
            self.process.wait(patience)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def abort(self, failure: ThroughlineError) -> None:
        """Fails all that waits, and kills it. The reader collects what is left."""
        with self._lock:
            self._failure = self._failure or failure
            waiting = list(self._waiting.values())
            self._waiting.clear()
        self._outbox.put(None)
        self.process.kill()
        for answer in waiting:
            with contextlib.suppress(InvalidStateError):
                answer.set_exception(type(failure)(failure.kind, failure.message))

    def release_pipes(self) -> None:
        for pipe in (self.process.stdin, self.process.stdout, self._errors):
            if pipe is not None:
                pipe.close()

    def _write(self) -> None:
        requests = self.process.stdin
        assert requests is not None
        with contextlib.suppress(OSError), requests:
            for line in iter(self._outbox.get, None):
                rest = memoryview(line)
                while rest:
                    rest = rest[requests.write(rest) :]

    def _read(self) -> None:
        assert isinstance(self.process.stdout, io.RawIOBase)
        with io.BufferedReader(self.process.stdout, PIPE_BYTES) as answers, self._errors:
            try:
                receive = self._check
                while (line := answers.readline()).endswith(b"\n"):
                    receive(json.loads(line))
                    receive = self._deliver
            except ThroughlineError as error:
                self.abort(error)
            except (KeyError, TypeError, ValueError):
                self.abort(error_of("version", "the program does not speak Throughline's RPC"))
            finally:
                self.abort(GoneError("process", f"throughline ended: {self._last_words()}"))
                self.process.wait()

    def _deliver(self, answer: Answer) -> None:
        with self._lock:
            waiting = self._waiting.pop(answer["id"])
        # Its caller may have been cancelled.
        with contextlib.suppress(InvalidStateError):
            waiting.set_result(answer)

    def _last_words(self) -> str:
        size = self._errors.seek(0, os.SEEK_END)
        self._errors.seek(max(0, size - LAST_WORDS_BYTES))
        return self._errors.read().decode(errors="replace").strip() or "it gave no reason"


def _spawn(command: Sequence[str], variables: dict[str, str], errors: int) -> subprocess.Popen[bytes]:
    # Apart from our process group, it does not get the Ctrl-C that interrupts a turn.
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
    # Unbuffered pipes have no locks that a fork could leave held.
    process = subprocess.Popen(
        command,
        env=os.environ | variables,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=errors,
        start_new_session=True,
        creationflags=flags,
    )
    if sys.platform == "linux" and process.stdin is not None:
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(process.stdin, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return process


def _after_fork_in_worker() -> None:
    """A child ends when its input does. A worker that kept the pipe open would keep it alive."""
    _spawning.release()
    for child in _children:
        child.release_pipes()


_children: weakref.WeakSet[Child] = weakref.WeakSet()
# A fork waits for it, so that no pipe is inherited before it is in `_children`.
_spawning = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(
        before=_spawning.acquire, after_in_parent=_spawning.release, after_in_child=_after_fork_in_worker
    )
