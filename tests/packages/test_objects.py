"""What each Python adapter hands its framework: the same objects, or copies that have lost nothing but text."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai import messages as pydantic
from pydantic_ai.models.function import FunctionModel
from throughline_ai import UsageError
from throughline_ai.langchain import ThroughlineMiddleware
from throughline_ai.openai_agents import ThroughlineRunner
from throughline_ai.pydantic_ai import ThroughlineCapability

from agents import Agent as SdkAgent
from agents import OpenAIResponsesModel, RunConfig, Runner, SQLiteSession, function_tool, handoff
from drivers.openai_agents_sdk import client_of
from replies import Reply
from rules import tool_names
from scenario import COLOUR, FIRST, look_up, report

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
PICTURE = {"type": "image", "base64": PIXEL, "mime_type": "image/png"}


class Recording(BaseChatModel):
    """Gives its replies in turn, or raises them."""

    replies: list
    seen: list

    @property
    def _llm_type(self):
        return "recording"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        self.seen.append(messages)
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        return ChatResult(generations=[ChatGeneration(message=reply)])


def langchain_history(rounds):
    messages = [HumanMessage(FIRST)]
    for number in range(rounds):
        call = {"id": f"call_{number}", "name": "read_report", "args": {"number": number}}
        messages.append(AIMessage("", tool_calls=[call], additional_kwargs={"signed": number}))
        messages.append(ToolMessage(report(number, lines=8), tool_call_id=call["id"], artifact=[number]))
    return messages


def through_langchain(line, messages, replies, config=None, **settings):
    model = Recording(replies=replies, seen=[])
    agent = create_agent(model, middleware=[ThroughlineMiddleware(line, **settings)], system_prompt="Be brief.")
    return agent.invoke({"messages": messages}, config), model.seen


@pytest.mark.parametrize("policy", ["excerpt", "mask", "tail"])
def test_langchain_gets_its_own_messages(line, policy):
    rich = HumanMessage(["Compare.", PICTURE, {"type": "file", "file_id": "file-1"}], name="ann")
    messages = [*langchain_history(30), AIMessage("Read."), rich]
    _, [sent] = through_langchain(line, messages, [AIMessage("Alike.")], window=6_000, policy=policy, recall=False)
    assert sum(len(message.text) for message in sent) < sum(len(message.text) for message in messages) / 2
    assert [isinstance(message, SystemMessage) for message in sent[:2]] == [True, False]
    assert sent[-1] is rich

    originals = {message.id: message for message in messages}
    for message in sent[1:]:
        if "history-checkpoint" not in message.text:
            assert message.model_dump(exclude={"content"}) == originals[message.id].model_dump(exclude={"content"})


def test_langchain_keeps_the_picture_and_the_fields_of_a_result_that_fits_and_the_fields_of_one_that_is_cut(line):
    calls = [{"id": id, "name": "look", "args": {}} for id in "ab"]
    shot = ToolMessage([{"type": "text", "text": "Here."}, PICTURE], tool_call_id="a")
    long = ToolMessage(report(0), tool_call_id="b", status="error", artifact={"rows": 48}, name="look")
    messages = [HumanMessage("Look."), AIMessage("", tool_calls=calls), shot, long]
    _, [sent] = through_langchain(line, messages, [AIMessage("Seen.")], result_cap=500)
    assert [a is b for a, b in zip(sent[1:], messages, strict=True)] == [True, True, True, False]
    assert "bytes left out" in sent[-1].content
    assert sent[-1].model_dump(exclude={"content"}) == long.model_dump(exclude={"content"})


def test_langchain_runs_without_a_thread_can_search_and_share_nothing(line):
    shared = HumanMessage("Hello.", id="1")
    for locker in ("L-1", "L-2"):
        search = AIMessage("", tool_calls=[{"id": "a", "name": "history_search", "args": {"query": "locker"}}])
        messages = [shared, AIMessage("Hello."), HumanMessage(f"My locker is {locker}.")]
        state, _ = through_langchain(line, messages, [search, AIMessage("Found.")])
        found = json.loads(state["messages"][-2].content)
        assert (found["matches"], locker in found["text"], list(state)) == (1, True, ["messages"])


def test_an_agent_can_speak_first(line):
    config = {"configurable": {"thread_id": "t"}}
    state, _ = through_langchain(line, [], [AIMessage("Welcome.")], config)
    _, [sent] = through_langchain(line, [*state["messages"], HumanMessage("Hello.")], [AIMessage("Yes?")], config)
    assert [message.text for message in sent[-2:]] == ["Welcome.", "Hello."]
    assert line.sessions()[0].messages == 3


def test_a_caller_comes_from_the_run_and_a_missing_one_is_refused(line):
    def caller(config):
        return config["configurable"].get("user")

    config = {"configurable": {"thread_id": 7, "user": "ann"}}
    through_langchain(line, [HumanMessage("Hello.")], [AIMessage("Hello.")], config, caller=caller)
    assert [(session.session, session.messages) for session in line.sessions(caller="ann")] == [("7", 2)]
    with pytest.raises(UsageError, match="must return a string"):
        through_langchain(line, [HumanMessage("Hello.")], [], {"configurable": {"thread_id": 7}}, caller=caller)


@pytest.mark.parametrize(("words", "rounds"), [("The key is wrong.", 30), ("prompt is too long", 0)])
def test_an_error_that_compaction_cannot_mend_reaches_the_application_at_once(line, words, rounds):
    with pytest.raises(ValueError, match=words):
        through_langchain(line, langchain_history(rounds), [ValueError(words), AIMessage("Unreached.")])


def test_pydantic_ai_gets_its_own_parts_and_a_structured_answer_is_archived(line):
    class Verdict(BaseModel):
        alike: bool

    history = [pydantic.ModelRequest([pydantic.SystemPromptPart("Be brief."), pydantic.UserPromptPart(FIRST)])]
    for number in range(30):
        call = pydantic.ToolCallPart("read_report", {"number": number}, f"call_{number}", provider_details={"n": 1})
        result = pydantic.ToolReturnPart("read_report", report(number, lines=8), call.tool_call_id, metadata=[number])
        history += [pydantic.ModelResponse([call], model_name="m"), pydantic.ModelRequest([result])]
    history.append(pydantic.ModelResponse([pydantic.TextPart("Read.")]))
    prompt = [
        "In which colour does the quokka ledger replica answer?",
        pydantic.BinaryContent.from_data_uri(f"data:image/png;base64,{PIXEL}"),
    ]
    seen = []

    def model(messages, info):
        seen.extend(part for message in messages for part in message.parts)
        return pydantic.ModelResponse([pydantic.ToolCallPart(info.output_tools[0].name, {"alike": True})])

    capability = ThroughlineCapability(line, budget=4_500, trigger="now", policy="mask")
    agent = Agent(FunctionModel(model), output_type=Verdict, capabilities=[capability])
    assert agent.run_sync(prompt, message_history=history, conversation_id="c").output.alike

    assert seen[0] == history[0].parts[0]
    assert seen[-2].content[:2] == prompt
    assert COLOUR in seen[-2].content[2], "recall"
    assert "no longer available: `read_report`" in seen[-1].content, "a part that the engine never saw"
    calls = [part for part in seen if isinstance(part, pydantic.ToolCallPart)]
    results = [part for part in seen if isinstance(part, pydantic.ToolReturnPart)]
    assert any("history_read" in result.content for result in results)
    assert [(call.provider_details, [call.args["number"]]) for call in calls] == [
        ({"n": 1}, result.metadata) for result in results
    ]
    assert line.sessions()[0].messages == 1 + 60 + 1 + 1 + 2


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff], ids=["an agent", "a Handoff"])
def test_the_agents_sdk_goes_on_in_one_session_after_a_handoff_and_other_runners_see_no_change(line, upstream, wrap):
    async def main():
        async with client_of(upstream.url) as client:
            expert = SdkAgent("expert", model=OpenAIResponsesModel("scripted", client))
            triage = SdkAgent("triage", model=OpenAIResponsesModel("scripted", client), handoffs=[wrap(expert)])
            upstream.script.extend([Reply(calls=[("transfer_to_expert", {})]), *look_up()])
            result = await ThroughlineRunner(line).run(triage, report(1), run_config=RunConfig(group_id="chat-1"))
            assert (result.last_agent is expert, result.final_output) == (True, COLOUR)
            assert "matches" in json.dumps(upstream.accepted[-1].request)
            await Runner.run(expert, "Hello.", session=SQLiteSession("elsewhere"))

    asyncio.run(main())
    assert tool_names(upstream.accepted[-1].request) == []
    assert [session.session for session in line.sessions()] == ["chat-1"]


def test_a_result_that_ends_a_langchain_run_is_archived(line):
    ticket = StructuredTool.from_function(lambda: "Ticket T-7.", name="file", description="Files.", return_direct=True)
    model = Recording(replies=[AIMessage("", tool_calls=[{"id": "a", "name": "file", "args": {}}])], seen=[])
    agent = create_agent(model, [ticket], middleware=[ThroughlineMiddleware(line)], system_prompt="Be brief.")
    agent.invoke({"messages": ["File it."]}, {"configurable": {"thread_id": "t"}})
    contents = [message["content"] for message in line.session("t").export("openai-chat")]
    assert (contents, line.sessions()[0].messages) == (["Be brief.", "File it.", None, "Ticket T-7."], 3)


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_a_result_that_ends_a_run_of_the_agents_sdk_is_archived(line, upstream, stream):
    async def main():
        async with client_of(upstream.url) as client:
            ticket = function_tool(lambda: "Ticket T-7.", name_override="file")
            model = OpenAIResponsesModel("scripted", client)
            agent = SdkAgent("a", model=model, tools=[ticket], tool_use_behavior="stop_on_first_tool")
            runner, session = ThroughlineRunner(line), SQLiteSession("s")
            upstream.script.extend([Reply("Welcome."), Reply(calls=[("file", {})])])
            await runner.run(agent, "Hello.", session=session)
            if stream:
                async for _ in runner.run_streamed(agent, "File it.", session=session).stream_events():
                    pass
            else:
                await runner.run(agent, "File it.", session=session)
            return await session.get_items()

    items = asyncio.run(main())
    assert line.session("s").export("openai-chat")[-1]["content"] == "Ticket T-7."
    assert line.sessions()[0].messages == len(items)


def test_the_agents_sdk_runs_sync_and_refuses_a_history_that_the_provider_holds(line, upstream):
    agent = SdkAgent("a", model=OpenAIResponsesModel("scripted", client_of(upstream.url)))
    runner = ThroughlineRunner(line)
    assert runner.run_sync(agent, "Hello.", session=SQLiteSession("s")).final_output == "Done."
    assert "Done." in line.session("s").search("done").text
    with pytest.raises(UsageError, match="pass a session"):
        runner.run_sync(agent, "Hello.", conversation_id="conv_1")
