"""What providers refuse. It shares no code with the proxy, whose output it judges."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

Json = dict[str, Any]

CHAT, RESPONSES, ANTHROPIC = "/v1/chat/completions", "/v1/responses", "/v1/messages"


class RejectedError(Exception):
    """A request that gets a 400."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise RejectedError(message)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def is_object(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def history(request: Json) -> list[Json]:
    messages: list[Json] = request.get("messages") or request["input"]
    return messages


def tool_names(request: Json) -> list[str]:
    return [tool.get("function", tool).get("name", tool.get("type")) for tool in request.get("tools", [])]


def blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def unmarked(value: Any) -> Any:
    """Without cache markers, which may move."""
    if isinstance(value, dict):
        return {key: unmarked(inner) for key, inner in value.items() if key != "cache_control"}
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


def as_read(path: str, request: Json) -> list[Any]:
    """The prompt as the model reads it, which is what caches and signatures depend on."""
    fixed = [request.get(key) for key in ("tools", "system", "instructions")]
    if path != ANTHROPIC:
        return [*fixed, *history(request)]
    parts = [[message["role"], block] for message in history(request) for block in blocks(message)]
    return list(unmarked([*fixed, *parts]))


def check(path: str, request: Json, unsent: Collection[str] = ()) -> None:
    """`unsent` names what this client never sends back, of `reasoning_content`, `thought_signature` and `item_ids`."""
    names = tool_names(request)
    declares_in_list = any(item.get("type") == "additional_tools" for item in history(request))
    require(len(set(names)) == len(names), "tool names must be unique")
    require(names or declares_in_list or "tool_choice" not in request, "tool_choice needs tools")
    require(path == ANTHROPIC or len(names) <= 128, "Invalid 'tools': array too long. Expected at most 128")
    require(history(request), "there are no messages")
    if path == ANTHROPIC:
        check_anthropic(request)
    else:
        {CHAT: check_chat, RESPONSES: check_responses}[path](request, unsent)


def check_chat(request: Json, unsent: Collection[str]) -> None:
    messages, waiting = history(request), set[str]()
    require(any(message["role"] == "user" for message in messages), "no user query was found")
    require(messages[-1]["role"] in ("user", "tool"), "the last message must be a user's or a tool's")
    for at, message in enumerate(messages):
        if message["role"] == "tool":
            require(message["tool_call_id"] in waiting, f"messages.{at} answers no call")
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, f"a call before messages.{at} has no result")
        require(message["role"] != "system" or at == 0, "a system message must come first")
        require(message.get("content") or message.get("tool_calls"), f"messages.{at} is empty")
        for call in message.get("tool_calls") or []:
            require(call["id"] not in waiting, f"messages.{at} repeats an id")
            require(is_object(call["function"]["arguments"]), f"messages.{at} has broken arguments")
            has_reasoning = message.get("reasoning_content") is not None
            require(has_reasoning or "reasoning_content" in unsent, f"messages.{at} lost its reasoning_content")
            signed = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            is_excused = signed is None and "thought_signature" in unsent
            require(is_excused or signed == digest(call["id"]), f"messages.{at} lost its thought_signature")
            waiting.add(call["id"])
    require(not waiting, "the last calls have no results")


def id_of(item: Json, unsent: Collection[str]) -> str:
    """A client that sends no ids of items still has those of its calls, which also name their reply and place."""
    is_call = item.get("type") in ("function_call", "custom_tool_call")
    return str(item.get("id", item["call_id"] if is_call and "item_ids" in unsent else ""))


def check_responses(request: Json, unsent: Collection[str]) -> None:
    require(not {"previous_response_id", "conversation"} <= request.keys(), "two kinds of held history")
    items, waiting = history(request), dict[str, str]()
    ids = [item["id"] for item in items if "id" in item]
    require(len(set(ids)) == len(ids), "an item's id is repeated")
    for at, item in enumerate(items):
        kind = item.get("type", "message")
        # An id names its reply and its place there, as in rs_12_0; reasoning always opens a reply.
        scripted = re.fullmatch(r"[a-z]+_(\d+)_(\d+)", id_of(item, unsent))
        reply, place = scripted.groups() if scripted else ("", "")
        if kind == "reasoning":
            following = items[at + 1] if at + 1 < len(items) else {}
            is_bare_text = "item_ids" in unsent and following.get("role") == "assistant" and "id" not in following
            is_own = is_bare_text or id_of(following, unsent).endswith(f"_{reply}_1")
            require(is_own, f"reasoning {at} came without its required following item")
            require("summary" in item, f"input.{at} lacks its summary")
            require(item.get("encrypted_content") == digest(item["id"]), f"input.{at} cannot be decrypted")
        elif place:
            require(f"rs_{reply}_0" in ids, f"input.{at} lacks its reasoning")
        if kind in ("function_call", "custom_tool_call"):
            require(kind != "function_call" or is_object(item["arguments"]), f"input.{at} has broken arguments")
            waiting[item["call_id"]] = f"{kind}_output"
        elif kind.endswith("_output"):
            require(waiting.pop(item["call_id"], None) == kind, f"input.{at} answers no call")
        elif item.get("role") == "assistant":
            require(item.get("phase"), f"input.{at} lost its phase")
    require(not waiting, "a call has no output")


def turns(messages: list[Json]) -> list[tuple[str, list[Json]]]:
    """Neighbours of one role are read as one message."""
    merged: list[tuple[str, list[Json]]] = []
    for message in messages:
        require(message["content"], "a message is empty")
        if not merged or merged[-1][0] != message["role"]:
            merged.append((message["role"], []))
        merged[-1][1].extend(blocks(message))
    return merged


def markers(value: Any) -> Iterator[Json]:
    if isinstance(value, dict) and value.get("cache_control"):
        yield value["cache_control"]
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from markers(inner)


def check_anthropic(request: Json) -> None:
    require("max_tokens" in request, "max_tokens is required")
    require(len(list(markers(request))) <= 4, "there are more than four cache breakpoints")
    roles = [message["role"][0] for message in history(request)]
    require(not re.search(r"^s|us+u", "".join(roles)), "a system turn must stand before or after a reply, or last")
    spoken = [message for message in history(request) if message["role"] != "system"]
    merged, waiting, used = turns(spoken), list[str](), set[str]()
    require(merged[0][0] == merged[-1][0] == "user", "the first and the last message must be the user's")
    for at, (_, content) in enumerate(merged):
        results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(sorted(results) == sorted(waiting), f"turn {at} does not answer the calls before it")
        require(all(block["type"] == "tool_result" for block in content[: len(results)]), "results must come first")
        require(all(block["text"].strip() for block in content if block["type"] == "text"), "a text block is blank")
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        for call in waiting:
            require(call not in used and re.fullmatch(r"[\w-]+", call), f"turn {at} has a bad or repeated id")
            used.add(call)
        served = {block["id"]: block["input"] for block in content if block["type"] == "server_tool_use"}
        answered = {block["tool_use_id"] for block in content if block["type"] == "web_search_tool_result"}
        require(served.keys() == answered and all(served.values()), f"turn {at} has a broken server tool")
    pictures = sum(block["type"] == "image" for block in nested([block for _, turn in merged for block in turn]))
    require(pictures <= 100, f"Too much media: 0 document pages + {pictures} images > 100")
    check_citations([block for _, turn in merged for block in turn])
    signature(request, "")


def nested(content: Any) -> Iterator[Json]:
    """These blocks, and those within their results."""
    for block in content if isinstance(content, list) else []:
        yield block
        if block["type"] == "tool_result":
            yield from nested(block.get("content"))


def check_citations(content: list[Json]) -> None:
    sources: dict[str, list[Json]] = {"document": [], "search_result": []}
    for block in nested(content):
        if block["type"] in sources:
            sources[block["type"]].append(block)
        elif block["type"] == "text":
            for citation in block.get("citations") or []:
                for kind, earlier in sources.items():
                    index = citation.get(f"{kind}_index")
                    is_there = index is None or citation["cited_text"] in json.dumps(earlier[index : index + 1])
                    require(is_there, f"Invalid {kind} index in {kind} citation")


def check_resumption(paused: list[Any], request: Json) -> None:
    """`paused` is the last prompt that was answered, as the model read it."""
    if (request.get("resumption") or {}).get("token") or request.get("fallback_credit_token"):
        require(as_read(ANTHROPIC, request)[: len(paused)] == paused, "The request differs from the paused request")


def signature(request: Json, thinking: str) -> str:
    """Checks the signatures so far, and signs the next thinking.

    One binds its text, the tools, the system prompt and all earlier content, and names the thinking before it. So
    thinking may go from the start or the end, but not from the middle.
    """
    prompt = as_read(ANTHROPIC, request)
    prefix, previous = hashlib.sha256(digest(prompt[:3]).encode()), None
    for role, block in prompt[3:]:
        if block["type"] != "thinking":
            prefix.update(digest([role, block]).encode())
            continue
        own, _, before = block["signature"].partition(".")
        is_bound = own == digest([prefix.hexdigest(), block["thinking"]]) and previous in (None, before)
        require(is_bound, "Invalid `signature` in `thinking` block")
        previous = own
    return f"{digest([prefix.hexdigest(), thinking])}.{previous}"
