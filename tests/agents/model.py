"""A scripted model for a real agent, behind a provider's rules."""

import contextlib
import json
import select
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from http.server import ThreadingHTTPServer

import replies
import rules
import upstream
from replies import Reply
from rules import Json

NOTE_QUESTION = "Write a hand-over note"


@dataclass
class Seen:
    """A request, and who asked: the `main` agent, a `subagent`, the host for a `summary` or something `other`, or
    Throughline for a `note`."""

    asker: str
    request: Json
    text: str
    tokens: int
    is_cancelled: bool = False


Step = Reply | Callable[[Seen], Reply]


class Model(ThreadingHTTPServer):
    def __init__(self, asker_of: Callable[[dict[str, str], Json], str]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asker_of = asker_of
        self.scripts: dict[str, deque[Step]] = {"main": deque(), "subagent": deque(), "note": deque()}
        self.seen: list[Seen] = []
        self.rejections: list[str] = []
        self.checks_signatures = True
        self.lock = threading.Lock()
        self.seconds_for_a_note = 0

    def of(self, asker: str) -> list[Seen]:
        return [seen for seen in self.seen if seen.asker == asker]

    def reply_to(self, seen: Seen) -> Reply:
        if seen.asker == "summary":
            return Reply(f"<summary>Some tables were read. This is summary {len(self.of('summary'))}.</summary>")
        script = self.scripts.get(seen.asker)
        usual = note(len(self.of("note"))) if seen.asker == "note" else f"Done, at request {len(self.seen)}."
        step = script.popleft() if script else Reply(usual)
        return step(seen) if callable(step) else step


def note(number: int) -> str:
    return f"The goal is to read every table. The running total is {90_400 + number} pallets."


def without_thinking(request: Json) -> Json:
    def unsigned(message: Json) -> Json:
        if message["role"] != "assistant" or not isinstance(message["content"], list):
            return message
        return {**message, "content": [block for block in message["content"] if block["type"] != "thinking"]}

    return {**request, "messages": [*map(unsigned, request["messages"])]} if "messages" in request else request


class Handler(upstream.Handler):
    server: Model

    def do_POST(self) -> None:  # noqa: N802
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path, model = self.path.partition("?")[0], self.server
        text = json.dumps(request)
        tokens = int(len(text) / upstream.CHARACTERS_PER_TOKEN)
        if path.endswith("/count_tokens"):
            return self.send_json(200, {"input_tokens": tokens})
        checked = request if model.checks_signatures else without_thinking(request)
        try:
            rules.check(path, checked, () if model.checks_signatures else ("thought_signature",))
        except rules.RejectedError as rejection:
            model.rejections.append(str(rejection))
            return self.send_error_body(400, {"type": "invalid_request_error", "message": str(rejection)})

        headers = {name.lower(): value for name, value in self.headers.items()}
        is_for_note = NOTE_QUESTION in json.dumps(rules.history(request)[-2:])
        seen = Seen("note" if is_for_note else model.asker_of(headers, request), request, text, tokens)
        with model.lock:
            model.seen.append(seen)
            number = len(model.seen)
        body = replies.whole(path, checked, model.reply_to(seen), number, tokens)
        if is_for_note:
            # A client that hangs up makes its connection readable.
            seen.is_cancelled = bool(select.select([self.connection], [], [], model.seconds_for_a_note)[0])
        with contextlib.suppress(ConnectionError):
            if request.get("stream"):
                return self.send_events(replies.events(path, body), done=False)
            return self.send_json(200, body)
        return None

    def do_GET(self) -> None:  # noqa: N802
        self.send_error_body(404, {"type": "not_found_error", "message": "There is only a model here."})
