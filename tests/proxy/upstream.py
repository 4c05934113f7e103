"""A strict provider on loopback, with a scripted model."""

import json
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import replies
import rules
from replies import Reply
from rules import ANTHROPIC, CHAT, RESPONSES, Json

WINDOW = 8_000
CHARACTERS_PER_TOKEN = 3.5


@dataclass
class Seen:
    headers: dict[str, str]
    request: Json
    prompt: list[object]


class Upstream(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Each step sees the request. A number is the status of a rate limit or a fault, or 422 for an unknown rule.
        self.script: deque[Callable[[Json], Reply] | Reply | int] = deque()
        self.accepted: list[Seen] = []
        self.rejections: list[str] = []
        self.overflows = 0
        # What the client is known never to send back; see `rules.check`.
        self.unsent: set[str] = set()


def overflow(path: str, tokens: int) -> Json:
    if path == ANTHROPIC:
        return {"type": "invalid_request_error", "message": f"prompt is too long: {tokens} tokens > {WINDOW} maximum"}
    message = (
        f"This model's maximum context length is {WINDOW} tokens. However, your messages resulted in {tokens} tokens."
    )
    if path == RESPONSES:
        message = "Your input exceeds the context window of this model."
    return {"type": "invalid_request_error", "code": "context_length_exceeded", "message": message}


class Handler(BaseHTTPRequestHandler):
    server: Upstream
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path, server = self.path.partition("?")[0], self.server
        if path not in (ANTHROPIC, CHAT, RESPONSES):
            return self.send_error_body(404, {"type": "not_found_error", "message": "There is no such path."})
        try:
            rules.check(path, request, server.unsent)
            rules.check_resumption(server.accepted[-1].prompt if server.accepted else [], request)
        except rules.RejectedError as rejection:
            server.rejections.append(str(rejection))
            return self.send_error_body(400, {"type": "invalid_request_error", "message": str(rejection)})
        prompt = rules.as_read(path, request)
        tokens = int(len(json.dumps(prompt)) / CHARACTERS_PER_TOKEN)
        if tokens > WINDOW:
            return self.refuse_as_too_long(path, request, tokens)
        step = server.script.popleft() if server.script else Reply("Done.")
        if step == 422:
            return self.send_error_body(422, {"type": "invalid_request_error", "message": "Rule 7 forbids this."})
        if isinstance(step, int):
            return self.send_error_body(step, {"type": "rate_limit_error", "message": "Too many tokens this minute."})
        server.accepted.append(Seen({name.lower(): value for name, value in self.headers.items()}, request, prompt))
        body = replies.whole(path, request, step(request) if callable(step) else step, len(server.accepted), tokens)
        if request.get("stream"):
            return self.send_events(replies.events(path, body), done=path == CHAT)
        return self.send_json(200, body)

    def refuse_as_too_long(self, path: str, request: Json, tokens: int) -> None:
        self.server.overflows += 1
        if path == RESPONSES and request.get("stream"):
            failed: Json = {
                **replies.whole(path, request, Reply(), 0, tokens),
                "status": "failed",
                "output": [],
                "usage": None,
            }
            return self.send_events(replies.events(path, {**failed, "error": overflow(path, tokens)}), done=False)
        return self.send_error_body(400, overflow(path, tokens))

    def send_error_body(self, status: int, error: Json) -> None:
        self.send_json(status, {"type": "error", "error": error})

    def send_json(self, status: int, body: Json) -> None:
        data = json.dumps(body).encode()
        self.send_head(status, {"content-type": "application/json", "content-length": str(len(data))})
        self.wfile.write(data)

    def send_events(self, events: Iterable[Json], *, done: bool) -> None:
        self.send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        frames = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        ]
        for frame in [*frames, *(["data: [DONE]\n\n"] if done else []), ""]:
            self.wfile.write(f"{len(frame):x}\r\n{frame}\r\n".encode())

    def send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "x-upstream": "strict"}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Stays quiet."""
