"""A scripted reply in each provider's shape, whole or as events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from rules import ANTHROPIC, CHAT, RESPONSES, Json, digest, signature

THOUGHT = "Let me think this through."


@dataclass
class Reply:
    text: str = ""
    # Arguments that are text go to a custom tool. On Responses a name can be NAMESPACE.TOOL.
    calls: list[tuple[str, Json | str]] = field(default_factory=list)
    searches_the_web: bool = False


def whole(path: str, request: Json, reply: Reply, number: int, tokens: int) -> Json:
    write = {CHAT: completion, RESPONSES: response, ANTHROPIC: message}[path]
    return {"model": request["model"], **write(request, reply, number, tokens)}


def events(path: str, body: Json) -> Iterator[Json]:
    return {CHAT: completion_chunks, RESPONSES: response_events, ANTHROPIC: message_events}[path](body)


def pieces(text: str) -> list[str]:
    return [text[at : at + 11] for at in range(0, len(text), 11)]


def completion(_: Json, reply: Reply, number: int, tokens: int) -> Json:
    said: Json = {"role": "assistant", "content": reply.text or None, "reasoning_content": THOUGHT}
    for at, (name, arguments) in enumerate(reply.calls):
        call = {"id": f"call_{number}_{at}", "type": "function"}
        extra = {"google": {"thought_signature": digest(call["id"])}}
        function = {"name": name, "arguments": json.dumps(arguments)}
        said.setdefault("tool_calls", []).append({**call, "function": function, "extra_content": extra})
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": said, "finish_reason": "tool_calls" if reply.calls else "stop"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9},
    }


def completion_chunks(body: Json) -> Iterator[Json]:
    choice = body["choices"][0]
    said, frame = choice["message"], {**body, "object": "chat.completion.chunk", "usage": None}
    deltas: list[Json] = [{"role": "assistant"}]
    deltas += [{key: piece} for key in ("reasoning_content", "content") for piece in pieces(said[key] or "")]
    for index, call in enumerate(said.get("tool_calls", [])):
        calls = [{**call, "function": {**call["function"], "arguments": ""}}]
        calls += [{"function": {"arguments": piece}} for piece in pieces(call["function"]["arguments"])]
        deltas += [{"tool_calls": [{"index": index, **piece}]} for piece in calls]
    for delta in deltas:
        yield {**frame, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**frame, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**frame, "choices": [], "usage": body["usage"]}


def response(request: Json, reply: Reply, number: int, tokens: int) -> Json:
    reasoning = f"rs_{number}_0"
    output: list[Json] = [{"type": "reasoning", "id": reasoning, "summary": [], "encrypted_content": digest(reasoning)}]
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        phase = "commentary" if reply.calls else "final_answer"
        said = {"type": "message", "id": f"msg_{number}_1", "role": "assistant", "status": "completed"}
        output.append({**said, "phase": phase, "content": content})
    for name, arguments in reply.calls:
        ids = {"id": f"fc_{number}_{len(output)}", "call_id": f"call_{number}_{len(output)}"}
        namespace, _, tool = name.rpartition(".")
        call = {**ids, "name": tool, "status": "completed", **({"namespace": namespace} if namespace else {})}
        if isinstance(arguments, str):
            output.append({"type": "custom_tool_call", **call, "input": arguments})
        else:
            output.append({"type": "function_call", **call, "arguments": json.dumps(arguments)})
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "output": output,
        "tools": request.get("tools", []),
        "usage": {"input_tokens": tokens, "output_tokens": 9, "total_tokens": tokens + 9},
    }


def item_events(item: Json) -> Iterator[Json]:
    about = {"item_id": item["id"]}
    if item["type"] == "message":
        part, about = item["content"][0], {**about, "content_index": 0}
        yield {"type": "output_item.added", "item": {**item, "content": []}}
        yield {"type": "content_part.added", **about, "part": {**part, "text": ""}}
        for piece in pieces(part["text"]):
            yield {"type": "output_text.delta", **about, "delta": piece, "logprobs": []}
        yield {"type": "output_text.done", **about, "text": part["text"], "logprobs": []}
        yield {"type": "content_part.done", **about, "part": part}
    elif item["type"] == "function_call":
        yield {"type": "output_item.added", "item": {**item, "arguments": ""}}
        for piece in pieces(item["arguments"]):
            yield {"type": "function_call_arguments.delta", **about, "delta": piece}
        yield {"type": "function_call_arguments.done", **about, "name": item["name"], "arguments": item["arguments"]}
    else:
        yield {"type": "output_item.added", "item": {**item, "encrypted_content": None}}
    yield {"type": "output_item.done", "item": item}


def response_events(body: Json) -> Iterator[Json]:
    opening: Json = {**body, "status": "in_progress", "output": [], "usage": None}
    stream: list[Json] = [{"type": kind, "response": opening} for kind in ("created", "in_progress")]
    stream += [{**event, "output_index": at} for at, item in enumerate(body["output"]) for event in item_events(item)]
    stream.append({"type": body["status"], "response": body})
    for number, event in enumerate(stream):
        yield {**event, "type": f"response.{event['type']}", "sequence_number": number}


def message(request: Json, reply: Reply, number: int, tokens: int) -> Json:
    content: list[Json] = [{"type": "thinking", "thinking": THOUGHT, "signature": signature(request, THOUGHT)}]
    if reply.searches_the_web:
        served = f"srvtoolu_{number}"
        content.append(
            {"type": "server_tool_use", "id": served, "name": "web_search", "input": {"query": "tide tables"}}
        )
        content.append({"type": "web_search_tool_result", "tool_use_id": served, "content": []})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    for at, (name, arguments) in enumerate(reply.calls):
        content.append({"type": "tool_use", "id": f"toolu_{number}_{at}", "name": name, "input": arguments})
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "usage": {"input_tokens": 3, "cache_read_input_tokens": tokens - 3, "output_tokens": 9},
    }


def message_events(body: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**body, "content": [], "stop_reason": None}}
    yield {"type": "ping"}
    for index, block in enumerate(body["content"]):
        empty, deltas = dict(block), list[Json]()
        for key in ("text", "thinking", "signature"):
            if key in block:
                empty[key] = ""
                parts = [block[key]] if key == "signature" else pieces(block[key])
                deltas += [{"type": f"{key}_delta", key: part} for part in parts]
        if "input" in block:
            empty["input"] = {}
            deltas += [
                {"type": "input_json_delta", "partial_json": part} for part in pieces(json.dumps(block["input"]))
            ]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": body["usage"]}
    yield {"type": "message_stop"}
