"""A scripted Chat Completions server. It knows nothing but the request in front of it and its own script."""

import json
import re
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

WINDOW = 64_000
RATE_LIMITED = "Rate limit reached; try again in 1s."
# After this one Hermes compacts before it tries again.
LONG_CONTEXT = "Extra usage is required for long context requests."


def call(name: str, **arguments: Any) -> Json:
    return {"call": {"name": name, "arguments": json.dumps(arguments)}}


def say(text: str) -> Json:
    return {"text": text}


def refuse(message: str) -> Json:
    return {"refusal": message}


def repeat_from_last_message(pattern: str) -> Json:
    return {"pattern": pattern}


class Model(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script: Iterator[Json] = iter([])
        self.requests: list[Json] = []
        self.calls = 0
        # The requests for a hand-over note, which are no step of the script.
        self.questions: list[Json] = []
        self.note: str | None = None

    def reply(self, request: Json) -> Json:
        if "Write a hand-over note" in json.dumps(request["messages"][-1]):
            self.questions.append(request)
            return {"content": self.note}
        self.requests.append(request)
        step = next(self.script, say("The script is over."))
        if "pattern" in step:
            found = re.search(step["pattern"], json.dumps(request["messages"][-1]["content"]))
            return {"content": found[0] if found else "I do not know."}
        if "call" in step:
            self.calls += 1
            return {
                "tool_calls": [{"index": 0, "id": f"call_{self.calls}", "type": "function", "function": step["call"]}]
            }
        return {"content": step["text"]} if "text" in step else step


def size(request: Json) -> int:
    return len(json.dumps(request)) // 4


class _Handler(BaseHTTPRequestHandler):
    server: Model

    def do_GET(self) -> None:
        self._send(404, "application/json", "{}")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self.do_GET()
        reply = self.server.reply(request)
        if "refusal" in reply:
            return self._send(429, "application/json", json.dumps({"error": {"message": reply["refusal"]}}))
        message = {"role": "assistant", **reply}
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
        usage = {"prompt_tokens": size(request), "completion_tokens": 10, "total_tokens": size(request) + 10}
        body = {"id": "reply", "model": "scripted", "created": 0, "usage": usage}
        if not request.get("stream"):
            return self._send(200, "application/json", json.dumps(body | {"choices": [choice | {"message": message}]}))
        chunk = json.dumps(body | {"choices": [choice | {"delta": message}]})
        return self._send(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")

    def _send(self, status: int, kind: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
