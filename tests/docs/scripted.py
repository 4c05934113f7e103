"""The model of the guides. It can answer one question about the bundled example, and only from what it is sent."""

import json
import re
from http.server import ThreadingHTTPServer

import replies
import upstream
from replies import Reply
from rules import Json


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = 0
        # It is also the page's HTTP proxy, and so learns of any other address that is tried.
        self.strays: list[str] = []


def reply_to(request: Json) -> Reply:
    history = json.dumps(request.get("messages") or request["input"])
    if "Which batch" not in history:
        return Reply("Hello. What shall we work on?")
    if "<history-checkpoint>" not in history:
        return Reply("This history was not compacted.")
    if batch := re.search(r"held in batch (B-\d+)", history):
        return Reply(f"It was batch {batch[1]}.")
    if "history_search" in json.dumps(request.get("tools")):
        return Reply(calls=[("history_search", {"query": "held batch", "max_tokens": 200})])
    return Reply("I cannot see that, and have no tool to search for it.")


class Handler(upstream.Handler):
    server: Model

    def do_POST(self) -> None:  # noqa: N802
        if not self.path.startswith("/"):
            return self.refuse()
        body = self.rfile.read(int(self.headers["content-length"]))
        request = json.loads(body)
        self.server.requests += 1
        reply = replies.whole(self.path, request, reply_to(request), self.server.requests, len(body) // 4)
        return self.send_json(200, reply)

    def refuse(self) -> None:
        self.server.strays.append(self.path)
        self.close_connection = True
        self.send_error_body(403, {"type": "permission_error", "message": "A page may reach only its model."})

    do_CONNECT = do_GET = refuse  # noqa: N815
