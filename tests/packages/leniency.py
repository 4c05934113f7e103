"""Where the frameworks, with or without us, differ from the official SDKs that the strict provider was written for."""

import copy
import itertools

import replies
import rules


def suit_the_frameworks(monkeypatch):
    check_chat = rules.check_chat
    check_responses = rules.check_responses
    response = replies.response
    message_events = replies.message_events

    def check_as_openai(request):
        """Their Chat models drop the fields that only other vendors demand back."""
        request = copy.deepcopy(request)
        for message in request["messages"]:
            for call in message.get("tool_calls") or []:
                message["reasoning_content"] = ""
                call["extra_content"] = {"google": {"thought_signature": rules.digest(call["id"])}}
        check_chat(request)

    def check_without_item_ids(request):
        """In a request that is not stored, the AI SDK gives ids only to reasoning."""
        request = copy.deepcopy(request)
        items = request["input"]
        for before, item in itertools.pairwise(items):
            if before.get("type") == "reasoning" and request.get("store") is False:
                is_reply = item.get("role") == "assistant" or item.get("type") == "function_call"
                item.setdefault("id", f"item_{before['id'].split('_')[1]}_1" if is_reply else "")
        check_responses(request)

    def response_with_statuses(*arguments):
        """The AI SDK demands the status of a call."""
        body = response(*arguments)
        for item in body["output"][1:]:
            item["status"] = "completed"
        return body

    def events_with_whole_usage(body):
        """LangChain reads usage only from the last event that has any."""
        for event in message_events(body):
            yield event | {"usage": body["usage"]} if event["type"] == "message_delta" else event

    monkeypatch.setattr(rules, "check_chat", check_as_openai)
    monkeypatch.setattr(rules, "check_responses", check_without_item_ids)
    monkeypatch.setattr(replies, "response", response_with_statuses)
    monkeypatch.setattr(replies, "message_events", events_with_whole_usage)
