"""A scripted model for a real agent, behind a provider's rules."""

import json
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


@dataclass
class Seen:
    """A request, and who asked: the `main` agent, a `subagent`, or the host for a `summary` or something `other`."""

    asker: str
    request: Json
    text: str
    tokens: int


Step = Reply | Callable[[Seen], Reply]


class Model(ThreadingHTTPServer):
    def __init__(self, asker_of: Callable[[dict[str, str], Json], str]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asker_of = asker_of
        self.scripts: dict[str, deque[Step]] = {"main": deque(), "subagent": deque()}
        self.seen: list[Seen] = []
        self.rejections: list[str] = []
        self.is_strict = True
        self.lock = threading.Lock()

    def of(self, asker: str) -> list[Seen]:
        return [seen for seen in self.seen if seen.asker == asker]

    def reply_to(self, seen: Seen) -> Reply:
        if seen.asker == "summary":
            return Reply(f"<summary>Some tables were read. This is summary {len(self.of('summary'))}.</summary>")
        script = self.scripts.get(seen.asker)
        step = script.popleft() if script else Reply(f"Done, at request {len(self.seen)}.")
        return step(seen) if callable(step) else step


class Handler(upstream.Handler):
    server: Model

    def do_POST(self) -> None:  # noqa: N802
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path, model = self.path.partition("?")[0], self.server
        text = json.dumps(request)
        tokens = int(len(text) / upstream.CHARACTERS_PER_TOKEN)
        if path.endswith("/count_tokens"):
            return self.send_json(200, {"input_tokens": tokens})
        try:
            if model.is_strict:
                rules.check(path, request)
        except rules.RejectedError as rejection:
            model.rejections.append(str(rejection))
            return self.send_error_body(400, {"type": "invalid_request_error", "message": str(rejection)})

        headers = {name.lower(): value for name, value in self.headers.items()}
        with model.lock:
            seen = Seen(model.asker_of(headers, request), request, text, tokens)
            model.seen.append(seen)
            signed = (
                request
                if model.is_strict
                else {"model": request["model"], "messages": [{"role": "user", "content": ""}]}
            )
            body = replies.whole(path, signed, model.reply_to(seen), len(model.seen), tokens)
        if request.get("stream"):
            return self.send_events(replies.events(path, body), done=False)
        return self.send_json(200, body)

    def do_GET(self) -> None:  # noqa: N802
        self.send_error_body(404, {"type": "not_found_error", "message": "There is only a model here."})
