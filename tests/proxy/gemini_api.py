"""Gemini's `generateContent` on loopback, with the rules that Google documents and a scripted model.

It shares no code with the proxy, whose output it judges.
"""

import base64
import itertools
import json
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import ThreadingHTTPServer

import upstream
from replies import THOUGHT, Reply, pieces
from rules import Json, RejectedError, digest, require

MODEL = "gemini-3-flash-preview"
STAND_IN = b"skip_thought_signature_validator"
DATA_FIELDS = {"text", "inlineData", "fileData", "functionCall", "functionResponse"}
OTHER_FIELDS = {"thought", "thoughtSignature"}
REQUEST_FIELDS = {"contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"}


def functions(content: Json, kind: str) -> list[Json]:
    return [part[kind] for part in content["parts"] if kind in part]


def declared(request: Json) -> list[str]:
    return [function["name"] for tool in request.get("tools", []) for function in tool["functionDeclarations"]]


def signature_of(call: Json) -> str:
    return base64.b64encode(digest([call["name"], call["args"]]).encode()).decode()


def check(request: Json) -> None:
    require(request.keys() <= REQUEST_FIELDS | {"cachedContent"}, f"Unknown name among {sorted(request)}")
    if "cachedContent" in request:
        require(not request.keys() & {"systemInstruction", "tools", "toolConfig"}, "These belong in the cache")
    require(len(request.get("tools", [])) <= 1, "Multiple tools are supported only when they are all search tools")
    require(len(set(declared(request))) == len(declared(request)), "Duplicate function declaration")
    require(len(declared(request)) <= 128, "At most 128 function declarations can be specified")
    require(request.get("contents"), "contents is not specified")
    for content in request["contents"]:
        check_parts(content)
    # A client may save a streamed reply chunk by chunk.
    runs = itertools.groupby(request["contents"], key=lambda content: content["role"])
    turns = [list(run) for _, run in runs]
    require(turns[0][0]["role"] == turns[-1][0]["role"] == "user", "A request starts and ends with a user turn")
    require(not any(functions(content, "functionResponse") for content in turns[0]), "A response follows no call")
    for reply, answer in zip(turns[1::2], turns[2::2], strict=True):
        check_round(reply, answer)
    check_signatures(turns)


def check_parts(content: Json) -> None:
    require(content.keys() == {"role", "parts"}, f"Unknown name among {sorted(content)}")
    require(content["role"] in ("user", "model"), "Please use a valid role: user, model")
    require(content["parts"], "contents.parts must not be empty")
    for part in content["parts"]:
        require(part.keys() <= DATA_FIELDS | OTHER_FIELDS, f"Unknown name among {sorted(part)}")
        require(len(part.keys() & DATA_FIELDS) == 1, "required oneof field 'data' must have one initialized field")
    misplaced = "functionCall" if content["role"] == "user" else "functionResponse"
    require(not functions(content, misplaced), f"A {misplaced} has the wrong role")


def check_round(reply: list[Json], answer: list[Json]) -> None:
    calls = [call for content in reply for call in functions(content, "functionCall")]
    responses = functions(answer[0], "functionResponse")
    require(not any(functions(later, "functionResponse") for later in answer[1:]), "Responses must share one turn")
    require(len(calls) == len(responses), "The number of function responses must equal that of the calls")
    for call, response in zip(calls, responses, strict=True):
        require(call["name"] == response["name"], "Responses come in the order of their calls")
        has_both_ids = "id" in call and "id" in response
        require(not has_both_ids or call["id"] == response["id"], "A response has another call's id")
        require(isinstance(response["response"], dict), "A response must be an object")


def check_signatures(turns: list[list[Json]]) -> None:
    """Each step of the current turn has one on its first call. That turn starts at the last user text."""
    for turn in reversed(turns):
        if turn[0]["role"] == "user" and not functions(turn[-1], "functionResponse"):
            return
        calls = [part for content in turn for part in content["parts"] if "functionCall" in part]
        for first in calls[:1]:
            require("thoughtSignature" in first, "Function call is missing a thought_signature")
            given = base64.urlsafe_b64decode(first["thoughtSignature"])
            known = (base64.b64decode(signature_of(first["functionCall"])), base64.urlsafe_b64decode(STAND_IN))
            require(given in known, "Corrupted thought signature")


def parts_of(reply: Reply, id_prefix: str | None) -> list[Json]:
    parts: list[Json] = [{"text": THOUGHT, "thought": True}]
    parts += [{"text": reply.text}] if reply.text else []
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"name": name, "args": arguments, **({"id": f"{id_prefix}-{at}"} if id_prefix else {})}
        parts.append({"functionCall": call, **({"thoughtSignature": signature_of(call)} if at == 0 else {})})
    return parts


def whole(parts: list[Json], number: int, tokens: int) -> Json:
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 7, "totalTokenCount": tokens + 7},
        "modelVersion": MODEL,
        "responseId": f"reply-{number}",
    }


def chunks(body: Json) -> Iterator[Json]:
    """Text comes in pieces and a call whole. The last chunk has the ending."""
    parts = body["candidates"][0]["content"]["parts"]
    streamed = [{**part, "text": piece} for part in parts if "text" in part for piece in pieces(part["text"])]
    streamed += [part for part in parts if "text" not in part]
    for at, part in enumerate(streamed, start=1):
        ending = {"finishReason": "STOP"} if at == len(streamed) else {}
        yield {**body, "candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0, **ending}]}


@dataclass
class Seen:
    headers: dict[str, str]
    request: Json
    text: str


Step = Reply | Callable[[Seen], Reply]


class Gemini(ThreadingHTTPServer):
    """Serves while it is entered."""

    def __init__(self, window: int, *, gives_ids: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.window = window
        self.gives_ids = gives_ids
        self.script: deque[Step] = deque()
        self.accepted: list[Seen] = []
        self.rejections: list[str] = []
        self.overflows = 0
        # What answers a request that is no part of the conversation, or None for one that is.
        self.aside: Callable[[str, Seen], Reply | None] = lambda _path, _seen: None

    def __enter__(self) -> "Gemini":
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def reply_to(self, path: str, seen: Seen) -> Reply:
        if aside := self.aside(path, seen):
            return aside
        self.accepted.append(seen)
        step = self.script.popleft() if self.script else Reply("Done.")
        return step(seen) if callable(step) else step


class Handler(upstream.Handler):
    server: Gemini

    def do_POST(self) -> None:  # noqa: N802
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        text = json.dumps(request)
        tokens = int(len(text) / upstream.CHARACTERS_PER_TOKEN)
        gemini = self.server
        if self.path.endswith(":countTokens"):
            return self.send_json(200, {"totalTokens": tokens})
        try:
            path = r"/v1(beta)?/models/[\w.-]+:(generateContent|streamGenerateContent\?alt=sse)"
            require(re.fullmatch(path, self.path), f"There is no path {self.path}")
            check(request)
        except RejectedError as rejection:
            gemini.rejections.append(str(rejection))
            return self.refuse(str(rejection))
        if tokens > gemini.window:
            gemini.overflows += 1
            limit = f"the maximum number of tokens allowed ({gemini.window})"
            return self.refuse(f"The input token count ({tokens}) exceeds {limit}.")

        seen = Seen({name.lower(): value for name, value in self.headers.items()}, request, text)
        reply = gemini.reply_to(self.path, seen)
        number = len(gemini.accepted)
        body = whole(parts_of(reply, f"call-{number}" if gemini.gives_ids else None), number, tokens)
        return self.send_events(chunks(body), done=False) if "alt=sse" in self.path else self.send_json(200, body)

    def refuse(self, message: str) -> None:
        self.send_json(400, {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}})
