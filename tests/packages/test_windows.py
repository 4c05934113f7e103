"""What a framework's sliding window leaves out counts as compacted. What was filtered or deleted stays out."""

import pytest
from langchain.agents.middleware import wrap_model_call
from pydantic_ai import Agent
from pydantic_ai.capabilities import ProcessHistory

from agents import SessionSettings, SQLiteSession
from chats import CHATS, ID, AgentsSdkChat, LangChainChat, PydanticChat, results_of, sent_since
from replies import Reply
from scenario import assert_three_compactions_kept, requests_to

CODE = "XK-4471"
RULE = f"Always open the heron locker with the code {CODE}."
SEARCH = ("history_search", {"query": "heron locker code"})


def newest(messages, is_prompt):
    """From the third newest prompt on."""
    prompts = [at for at, message in enumerate(messages) if is_prompt(message)]
    return messages[prompts[-3:][0] :]


def langchain_with_middleware(line, upstream, keep=lambda it: newest(it, lambda message: message.type == "human")):
    @wrap_model_call
    def trim(request, handler):
        return handler(request.override(messages=keep(request.messages)))

    chat = LangChainChat(line, upstream)
    chat.agent = chat.agent_with(before=[trim])
    return chat


def agents_sdk_with_limit(line, upstream):
    chat = AgentsSdkChat(line, upstream)
    chat.session = SQLiteSession(ID, session_settings=SessionSettings(limit=6))
    return chat


def pydantic_with_processor(line, upstream):
    def trim(messages):
        return newest(messages, lambda message: message.parts[0].part_kind == "user-prompt")

    chat = PydanticChat(line, upstream)
    chat.agent = Agent(capabilities=[chat.capability, ProcessHistory(trim)])
    return chat


def chat_on(chat, upstream, turns):
    for number in range(len(upstream.accepted), len(upstream.accepted) + turns):
        upstream.script.append(Reply(f"Parcel {number} is on its way."))
        chat.say(f"Where is parcel {number}?")


def begin(chat, upstream):
    upstream.script.append(Reply(f"I will use {CODE}."))
    chat.say(RULE)


@pytest.mark.parametrize("make", [langchain_with_middleware, agents_sdk_with_limit, pydantic_with_processor])
def test_what_slid_out_is_in_the_checkpoint_and_within_reach(line, upstream, make):
    chat = make(line, upstream)
    begin(chat, upstream)
    chat_on(chat, upstream, 9)
    assert_three_compactions_kept(RULE, requests_to(upstream))
    assert line.sessions()[0].messages == 10 * (3 if make is agents_sdk_with_limit else 2)
    assert RULE in results_of(chat, upstream, SEARCH)[0]


@pytest.mark.parametrize("make", [langchain_with_middleware, agents_sdk_with_limit])
def test_what_is_deleted_after_it_slid_out_stays_out(line, upstream, make):
    chat = make(line, upstream)
    begin(chat, upstream)
    chat_on(chat, upstream, 6)
    assert CODE in sent_since(upstream, -1)
    chat.remove(CODE)
    start = len(upstream.accepted)
    chat_on(chat, upstream, 5)
    results_of(chat, upstream, SEARCH, ("history_read", {"reference": 1}))
    assert CODE not in sent_since(upstream, start)


def test_what_is_deleted_just_before_it_would_slide_out_stays_out(line, upstream):
    chat = pydantic_with_processor(line, upstream)
    begin(chat, upstream)
    chat_on(chat, upstream, 2)
    chat.remove(CODE)
    chat_on(chat, upstream, 4)
    results_of(chat, upstream, SEARCH, ("history_read", {"reference": 1}))
    assert CODE not in sent_since(upstream, 3)


def test_what_a_filter_hid_does_not_come_back_when_the_window_has_passed_it(line, upstream):
    def hide_and_trim(messages):
        return newest([it for it in messages if CODE not in it.text], lambda message: message.type == "human")

    chat = langchain_with_middleware(line, upstream, hide_and_trim)
    chat.say("Hello.")
    begin(chat, upstream)
    chat_on(chat, upstream, 6)
    results_of(chat, upstream, SEARCH)
    assert CODE not in sent_since(upstream, 0)


@pytest.mark.parametrize("kind", CHATS)
def test_an_application_that_trims_by_itself_can_say_so(line, upstream, kind):
    chat = kind(line, upstream, sliding_window=True)
    begin(chat, upstream)
    chat_on(chat, upstream, 2)
    chat.remove(CODE)
    assert RULE in results_of(chat, upstream, SEARCH)[0]
