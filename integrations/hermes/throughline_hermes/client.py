"""Talks to `throughline rpc`, and starts it again when it has gone."""

import atexit
import contextlib
import json
import logging
import os
import queue
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

PROTOCOL = 1
VERSION = "0.1.0"
REINSTALL = "run `throughline install hermes` again"
# A compaction may wait for a summarizer, if one is configured.
ANSWER_SECONDS = 300.0
EXIT_SECONDS = 2.0

logger = logging.getLogger(__name__)


class ThroughlineError(Exception):
    """A call failed. `kind` is the protocol's name for why, or `process`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class _GoneError(ThroughlineError):
    """The child ended before it answered."""


def configured_command() -> list[str]:
    """The command that `throughline install hermes` recorded, else THROUGHLINE_BIN, else the one on PATH."""
    recorded = Path(__file__).with_name("command.json")
    if recorded.exists():
        return [str(word) for word in json.loads(recorded.read_text(encoding="utf-8"))]
    return [os.environ.get("THROUGHLINE_BIN") or "throughline", "rpc"]


class _Child:
    def __init__(self, command: Sequence[str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the child
        try:
            # In its own session, the Ctrl-C that interrupts a turn does not reach it.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors, start_new_session=True
            )
        except OSError as error:
            self._errors.close()
            raise ThroughlineError("process", f"cannot start {command[0]}: {error.strerror}; {REINSTALL}") from error
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._converse, name="throughline-rpc", daemon=True).start()

    def _converse(self) -> None:
        """Both writing and reading can block for ever, so they happen off the agent's thread."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        with contextlib.suppress(OSError), answers, requests:
            for line in iter(self._requests.get, None):
                requests.write(line)
                requests.flush()
                self._answers.put(answers.readline())
        self._answers.put(b"")

    def ask(self, method: str, params: dict[str, Any], seconds: float) -> dict[str, Any]:
        request = json.dumps({"v": PROTOCOL, "method": method, "params": params}, ensure_ascii=False, default=str)
        self._requests.put(request.encode("utf-8", "replace") + b"\n")
        try:
            line = self._answers.get(timeout=seconds)
        except queue.Empty:
            raise ThroughlineError("process", f"throughline did not answer within {seconds:g} s") from None
        if not line.endswith(b"\n"):
            self._errors.seek(0)
            last_words = self._errors.read()[-500:].decode(errors="replace").strip()
            raise _GoneError("process", f"throughline ended: {last_words or 'it gave no reason'}")
        try:
            return dict(json.loads(line))
        except (TypeError, ValueError):
            raise ThroughlineError("version", f"the program does not speak Throughline's RPC; {REINSTALL}") from None

    def stop(self, patience: float) -> None:
        self._requests.put(None)
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._errors.close()


class Client:
    """One child for all the agents of a process. Calls take turns."""

    def __init__(self, command: Sequence[str], answer_seconds: float = ANSWER_SECONDS) -> None:
        self._command = command
        self._answer_seconds = answer_seconds
        self._turn = threading.Lock()
        self._child: _Child | None = None
        atexit.register(self.close)

    def call(self, method: str, **params: Any) -> Any:
        """The method's result. A call that the child dies on is sent once more: repeating one adds nothing twice."""
        with self._turn:
            try:
                answer = self._ask(method, params)
            except _GoneError as error:
                logger.warning("%s; starting it again", error)
                answer = self._ask(method, params)
        if "error" in answer:
            raise ThroughlineError(answer["error"]["kind"], answer["error"]["message"])
        return answer["result"]

    def close(self, patience: float = EXIT_SECONDS) -> None:
        """Ends the child. The next call starts another."""
        child, self._child = self._child, None
        if child is not None:
            child.stop(patience)

    def _ask(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        try:
            if self._child is None:
                self._child = _Child(self._command)
                _check_version(self._child.ask("hello", {}, self._answer_seconds))
            return self._child.ask(method, params, self._answer_seconds)
        except BaseException:
            # After a timeout or an interrupt, its late answer would be taken for the next call's.
            self.close(patience=0)
            raise


def _check_version(hello: dict[str, Any]) -> None:
    if hello.get("v") != PROTOCOL or "result" not in hello:
        mismatch = f"the plugin speaks RPC version {PROTOCOL}, but throughline speaks version {hello.get('v')}"
        raise ThroughlineError("version", f"{mismatch}; {REINSTALL}")
    if (found := hello["result"]["version"]) != VERSION:
        logger.warning("the plugin is version %s, but throughline is version %s; %s", VERSION, found, REINSTALL)
