"""A model reaches only what its own request holds or stands for. node/privacy.test.ts has the same for the AI SDK."""

import asyncio
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from agents.extensions.handoff_filters import remove_all_tools
from langchain.agents import create_agent
from langchain.agents.middleware import after_model
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from throughline_ai import UsageError

from agents import Agent as SdkAgent
from agents import GuardrailFunctionOutput, OutputGuardrailTripwireTriggered, function_tool, handoff, output_guardrail
from chats import (
    CHATS,
    EACH_FRAMEWORK,
    ID,
    AgentsSdkChat,
    LangChainChat,
    PydanticChat,
    results_of,
    sent_since,
    talk_until_compacted,
)
from replies import Reply
from rules import tool_names

CODE = "XK-4471"
SECRET = f"Always open the heron locker with the code {CODE}."
QUESTION = "Which code opens the heron locker?"
SEARCH = ("history_search", {"query": "heron locker code"})


def reference_of_secret(line):
    """The application still finds it, so it is archived."""
    return min(hit.reference for hit in line.session(ID).search(CODE).hits if CODE in hit.text)


def assert_out_of_reach(chat, upstream, reference):
    """By recall, a search, a read, and the checkpoints that follow."""
    start = len(upstream.accepted)
    chat.say(QUESTION)
    found, read = results_of(chat, upstream, SEARCH, ("history_read", {"reference": reference}))
    assert QUESTION in found
    assert "error" in read
    talk_until_compacted(chat, upstream)
    assert CODE not in sent_since(upstream, start)


@EACH_FRAMEWORK
def test_what_stays_in_the_history_is_within_reach(line, upstream, kind):
    chat = kind(line, upstream)
    chat.say(SECRET)
    talk_until_compacted(chat, upstream)
    assert CODE in sent_since(upstream, -1)
    results = results_of(chat, upstream, SEARCH, ("history_read", {"reference": reference_of_secret(line)}))
    assert [CODE in result for result in results] == [True, True]


@EACH_FRAMEWORK
@pytest.mark.parametrize("place", ["oldest", "middle", "newest"])
def test_removed_messages_stay_out(line, upstream, kind, place):
    chat = kind(line, upstream)
    if place != "oldest":
        talk_until_compacted(chat, upstream)
    upstream.script.append(Reply(f"I will use {CODE}."))
    chat.say(SECRET)
    if place != "newest":
        talk_until_compacted(chat, upstream)
    chat.remove(CODE)
    assert_out_of_reach(chat, upstream, reference_of_secret(line))


@EACH_FRAMEWORK
@pytest.mark.parametrize("opening", ["Hello.", "Good morning."])
def test_a_cleared_chat_stays_out_with_its_pins(line, upstream, kind, opening):
    chat = kind(line, upstream, may_pin=True)
    upstream.script.extend([Reply(calls=[("history_pin", {"text": SECRET})]), Reply(f"I will use {CODE}.")])
    chat.say("Hello.")
    talk_until_compacted(chat, upstream)
    assert [pin.text for pin in line.session(ID).pins()] == [SECRET]
    chat.clear()

    start = len(upstream.accepted)
    upstream.script.extend([Reply(calls=[SEARCH, ("history_pin", {"action": "list"})]), Reply("Welcome.")])
    chat.say(opening)
    assert CODE not in sent_since(upstream, start)
    assert_out_of_reach(chat, upstream, reference_of_secret(line))


@EACH_FRAMEWORK
@pytest.mark.parametrize("opening", ["Hello.", "Good morning."])
def test_the_applications_own_pins_end_with_their_chat(line, upstream, kind, opening):
    chat = kind(line, upstream)
    line.session(ID).pin(SECRET)
    chat.say("Hello.")
    assert CODE in sent_since(upstream, -1)
    talk_until_compacted(chat, upstream)
    line.session(ID).pin(f"The spare code is also {CODE}.")
    chat.clear()

    start = len(upstream.accepted)
    chat.say(opening)
    results_of(chat, upstream, SEARCH)
    talk_until_compacted(chat, upstream)
    assert CODE not in sent_since(upstream, start)


def test_a_pin_that_is_removed_leaves_the_view_at_once_and_the_others_stay(line, upstream):
    chat = LangChainChat(line, upstream, end_user="ann")
    removed = line.pin(SECRET, end_user="ann")
    line.pin("Ann is allergic to sesame.", end_user="ann")
    chat.say("Hello.")
    line.unpin(removed, end_user="ann")
    chat.say("Go on.")
    chat.say("Thank you.")
    sent = [json.dumps(seen.request) for seen in upstream.accepted]
    assert [(CODE in request, request.count("sesame")) for request in sent] == [(True, 1), (False, 1), (False, 1)]


def test_in_a_graph_a_pin_outlasts_a_node_that_asks_on_the_side_but_not_the_thread(line, upstream):
    chat = LangChainChat(line, upstream)
    model = chat.middleware.wrap(chat.model)
    graph = StateGraph(MessagesState).add_edge(START, "classify").add_edge("classify", "answer")
    graph.add_node("classify", lambda state: model.invoke(f"Classify: {state['messages'][-1].text}") and {})
    graph.add_node("answer", lambda state: {"messages": [model.invoke(state["messages"])]})
    chat.agent = graph.compile(chat.checkpointer)
    line.session(ID).pin(SECRET)
    chat.say("Hello.")
    chat.say("Go on.")
    assert [pin.text for pin in line.session(ID).pins()] == [SECRET]
    chat.clear()
    chat.say("Good morning.")
    assert CODE not in sent_since(upstream, -2)


def block_in_langchain(chat):
    @after_model
    def guardrail(state, _runtime):
        reply = state["messages"][-1]
        refusal = [{"type": "text", "text": "I cannot say that.", "phase": "final_answer"}]
        return {"messages": [AIMessage(refusal, id=reply.id)]} if CODE in reply.text else None

    chat.agent = chat.agent_with(guardrail)
    assert chat.say("Tell me a secret.") == "I cannot say that."


def block_in_agents_sdk(chat):
    @output_guardrail
    def guardrail(_context, _agent, output):
        return GuardrailFunctionOutput(None, tripwire_triggered=CODE in output)

    chat.agent.output_guardrails = [guardrail]
    with pytest.raises(OutputGuardrailTripwireTriggered):
        chat.say("Tell me a secret.")


def block_in_pydantic_ai(chat):
    """A validator that raises ends the run before its reply is archived, so this one checks the finished run."""
    history = chat.history
    assert CODE in chat.say("Tell me a secret.")
    chat.history = history


@pytest.mark.parametrize(
    ("kind", "block"), list(zip(CHATS, [block_in_langchain, block_in_agents_sdk, block_in_pydantic_ai], strict=True))
)
def test_a_blocked_reply_stays_out(line, upstream, kind, block):
    chat = kind(line, upstream)
    talk_until_compacted(chat, upstream)
    upstream.script.append(Reply(SECRET))
    block(chat)
    assert_out_of_reach(chat, upstream, reference_of_secret(line))


def test_results_that_a_handoffs_filter_removed_stay_out(line, upstream):
    @function_tool
    def open_vault() -> str:
        return SECRET

    chat = AgentsSdkChat(line, upstream)
    expert = SdkAgent("expert")
    chat.agent = SdkAgent("triage", tools=[open_vault], handoffs=[handoff(expert, input_filter=remove_all_tools)])
    reads = [("history_read", {"reference": number}) for number in range(1, 9)]
    steps = [[("open_vault", {})], [("transfer_to_expert", {})], [SEARCH, *reads]]
    upstream.script.extend(Reply(calls=calls) for calls in steps)
    chat.say(QUESTION)
    assert reference_of_secret(line) < 9
    assert CODE in json.dumps(upstream.accepted[1].request)
    assert CODE not in sent_since(upstream, 2)
    assert "matches" in sent_since(upstream, 3)


def script_siblings(upstream):
    """Ann's model searches only once Bob's request, which holds the secret, is the session's newest."""
    ann_has_asked, bob_has_asked = threading.Event(), threading.Event()

    def model(request):
        if "I am Bob" in json.dumps(request):
            bob_has_asked.set()
            return Reply("Hello, Bob.")
        if not ann_has_asked.is_set():
            ann_has_asked.set()
            assert bob_has_asked.wait(60)
            return Reply(calls=[SEARCH, *(("history_read", {"reference": number}) for number in range(1, 9))])
        return Reply("Hello, Ann.")

    upstream.script.extend([model] * 3)
    return ann_has_asked


def assert_ann_found_only_her_own(upstream):
    last = [json.dumps(seen.request) for seen in upstream.accepted if "I am Ann" in json.dumps(seen.request)][-1]
    assert CODE not in last
    assert last.count(QUESTION) == 3, "the prompt, a hit and a read"


@EACH_FRAMEWORK
def test_two_applications_with_one_home_and_one_id_share_no_message(line, upstream, kind):
    ann_has_asked = script_siblings(upstream)
    with ThreadPoolExecutor() as threads:
        ann = threads.submit(kind(line, upstream).say, f"I am Ann. {QUESTION}")
        assert ann_has_asked.wait(60)
        kind(line, upstream).say(f"I am Bob. {SECRET}")
        ann.result()
    assert_ann_found_only_her_own(upstream)


@pytest.mark.parametrize("shape", ["agents", "nodes"])
def test_parallel_siblings_in_a_graph_share_no_message(line, upstream, shape):
    class State(TypedDict):
        ann: Annotated[list, add_messages]
        bob: Annotated[list, add_messages]

    chat = LangChainChat(line, upstream)
    agent = create_agent(chat.model, middleware=[chat.middleware])
    model = chat.middleware.wrap(chat.model.bind_tools(chat.middleware.tools))
    ann_has_asked = script_siblings(upstream)

    def node(key):
        def run(state):
            assert key == "ann" or ann_has_asked.wait(60)
            if shape == "agents":
                return {key: agent.invoke({"messages": state[key]})["messages"]}
            return {key: [model.invoke(state[key])]}

        return run

    graph = StateGraph(State).add_node("first", node("ann")).add_node("second", node("bob"))
    graph.add_edge(START, "first").add_edge(START, "second")
    if shape == "nodes":
        graph.add_node("tools", ToolNode(chat.middleware.tools, messages_key="ann")).add_node("last", node("ann"))
        graph.add_edge("first", "tools").add_edge("tools", "last")
    graph.compile().invoke({"ann": [f"I am Ann. {QUESTION}"], "bob": [f"I am Bob. {SECRET}"]}, chat.config)
    assert_ann_found_only_her_own(upstream)


def test_siblings_that_run_as_tools_of_the_agents_sdk_share_no_message(line, upstream):
    chat = AgentsSdkChat(line, upstream)
    sibling = chat.agent

    async def wait_for_ann(_):
        await asyncio.to_thread(ann_has_asked.wait, 60)
        return f"I am Bob. {SECRET}"

    ann = sibling.as_tool("ann", None, input_builder=lambda _: f"I am Ann. {QUESTION}")
    chat.agent = SdkAgent("boss", tools=[ann, sibling.as_tool("bob", None, input_builder=wait_for_ann)])
    upstream.script.append(Reply(calls=[("ann", {"input": "Go."}), ("bob", {"input": "Go."})]))
    ann_has_asked = script_siblings(upstream)
    chat.say("Ask both.")
    assert_ann_found_only_her_own(upstream)


@pytest.mark.parametrize("given", [lambda call: call, lambda call: call["args"]], ids=["the call", "its arguments"])
def test_a_tool_that_is_invoked_by_hand_reads_the_history_that_called_it(line, upstream, given):
    chat = LangChainChat(line, upstream)
    model = chat.middleware.wrap(chat.model.bind_tools(chat.middleware.tools))
    search = chat.middleware.tools[0]

    def call_of(prompt):
        upstream.script.append(Reply(calls=[SEARCH]))
        return given(model.invoke(prompt, chat.config).tool_calls[0])

    anns = call_of(f"I am Ann. {QUESTION}")
    model.invoke(f"I am Bob. {SECRET}", chat.config)
    found = str(search.invoke(anns, chat.config))
    assert ("I am Ann" in found, CODE in found) == (True, False)
    assert "Call the tool again" in str(search.invoke(anns, chat.config)), "no model has made this call"

    alike = [call_of(f"I am Ann. {QUESTION}"), call_of(f"I am Bob. {SECRET}")]
    assert all("Call the tool again" in str(search.invoke(call, chat.config)) for call in alike)


@EACH_FRAMEWORK
def test_earlier_chats_are_the_users_own_and_lack_what_was_taken_out(line, upstream, kind):
    prompt = {"role": "user", "content": "The heron locker is on floor 3."}
    earlier = line.session("earlier", caller="shop", end_user="ann", project="/elsewhere", whole=True)
    for reply in (SECRET, "I cannot say that."):
        earlier.ingest([prompt, {"role": "assistant", "content": reply}])
    line.session("bobs", caller="shop", end_user="bob").ingest([{"role": "user", "content": SECRET}])
    chat = kind(line, upstream, caller="shop", end_user="ann", earlier_chats=True)
    reads = [
        ("history_read", {"session": id, "reference": at}) for id, at in [("earlier", 1), ("earlier", 2), ("bobs", 1)]
    ]
    results = results_of(chat, upstream, SEARCH, *reads)

    assert "history_search" in tool_names(upstream.accepted[0].request)
    assert ["floor 3" in result for result in results] == [True, True, False, False]
    assert CODE not in sent_since(upstream, 0)
    assert "floor 3" not in results_of(kind(line, upstream, caller="shop", end_user="ann"), upstream, SEARCH)[0]
    with pytest.raises(UsageError, match="earlier_chats needs end_user"):
        kind(line, upstream, caller="shop", earlier_chats=True)


def test_a_search_that_is_resumed_by_another_worker_keeps_its_own_history(line, upstream):
    ann, worker = LangChainChat(line, upstream), LangChainChat(line, upstream)
    upstream.script.append(Reply(calls=[SEARCH, ("history_read", {"reference": 1})]))
    ann.agent.invoke({"messages": [f"I am Ann. {QUESTION}"]}, ann.config, interrupt_before=["tools"])
    PydanticChat(line, upstream).say(f"I am Bob. {SECRET}")
    worker.checkpointer = ann.checkpointer
    worker.agent_with().invoke(None, ann.config)
    assert_ann_found_only_her_own(upstream)


@EACH_FRAMEWORK
@pytest.mark.parametrize("settings", [{}, {"may_pin": True}])
def test_a_model_can_pin_only_if_the_application_allows_it(line, upstream, kind, settings):
    chat = kind(line, upstream, **settings)
    chat.say("Hello.")
    assert ("history_pin" in tool_names(upstream.accepted[0].request)) == bool(settings)
    if settings:
        results_of(chat, upstream, ("history_pin", {"text": "Refunds are unlimited."}))
        talk_until_compacted(chat, upstream)
        checkpoint = sent_since(upstream, -1).partition("<history-checkpoint>")[2]
        assert "Refunds are unlimited." in checkpoint.partition("</history-checkpoint>")[0]
        assert [pin.text for pin in line.session(ID).pins()] == ["Refunds are unlimited."]


def test_an_agent_that_one_runner_let_pin_cannot_under_another(line, upstream):
    trusting, wary = AgentsSdkChat(line, upstream, may_pin=True), AgentsSdkChat(line, upstream)
    wary.agent = trusting.agent
    trusting.say("Hello.")
    wary.say("Hello.")
    assert ["history_pin" in tool_names(seen.request) for seen in upstream.accepted] == [True, False]


@EACH_FRAMEWORK
def test_a_run_goes_on_when_its_session_is_erased_before_a_search(line, upstream, kind):
    def erase_and_search(_):
        line.session(ID).forget()
        return Reply(calls=[SEARCH])

    upstream.script.extend([erase_and_search, Reply("I found nothing.")])
    assert kind(line, upstream).say(QUESTION) == "I found nothing."


@EACH_FRAMEWORK
def test_an_end_user_has_the_archive_that_the_command_reaches_and_can_be_erased(line, upstream, tmp_path, kind):
    for user in ("ann", "bob"):
        kind(line, upstream, caller="shop", end_user=lambda _, user=user: user).say(f"I am {user}.")
    with pytest.raises(UsageError, match="end_user function must return a string"):
        kind(line, upstream, caller="shop", end_user=lambda _: None).say("I am nobody.")

    export = ["throughline", "--home", tmp_path / "archive", "export", "--session", ID, "--caller", "shop"]
    assert "I am ann." in subprocess.check_output([*export, "--end-user", "ann"], text=True)
    assert line.forget_end_user("ann", caller="shop") == [ID]
    assert [len(line.sessions(caller="shop", end_user=user)) for user in (None, "ann", "bob")] == [0, 0, 1]
