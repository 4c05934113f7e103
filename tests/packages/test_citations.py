"""The frameworks send citations back to Claude, so a compaction must take them off the frameworks' own objects."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from pydantic_ai import Agent
from pydantic_ai import messages as pydantic
from pydantic_ai.models.function import FunctionModel
from throughline_ai.pydantic_ai import ThroughlineCapability

from scenario import FIRST, report
from test_objects import langchain_history, through_langchain

WORDS = "Dues are 9 pounds."


@pytest.mark.parametrize("field", ["citations", "annotations"])
@pytest.mark.parametrize(("rounds", "stays"), [(1, True), (30, False)])
def test_langchain_keeps_a_citation_until_a_compaction(line, field, rounds, stays):
    block = {"type": "text", "text": WORDS}
    cited = block | {field: [{"type": "char_location", "cited_text": WORDS, "document_index": 0}]}
    messages = [*langchain_history(rounds), AIMessage([cited]), HumanMessage("And the term?")]
    _, [sent] = through_langchain(line, messages, [AIMessage("A year.")], window=6_000, recall=False)
    assert sent[-2].content == [cited if stays else block]


@pytest.mark.parametrize(("rounds", "stays"), [(1, True), (30, False)])
def test_pydantic_ai_keeps_a_citation_until_a_compaction(line, rounds, stays):
    history = []
    for number in range(rounds):
        history.append(pydantic.ModelRequest([pydantic.UserPromptPart(FIRST)]))
        history.append(pydantic.ModelResponse([pydantic.TextPart(report(number, lines=8))]))
    citations = [pydantic.Citation([pydantic.WebCitationSource(url="https://a.test")])]
    history[-1] = pydantic.ModelResponse([pydantic.TextPart(WORDS, citations=citations)])
    seen = []

    def model(messages, _):
        seen.extend(part for message in messages for part in message.parts if isinstance(part, pydantic.TextPart))
        return pydantic.ModelResponse([pydantic.TextPart("A year.")])

    agent = Agent(FunctionModel(model), capabilities=[ThroughlineCapability(line, budget=2_500, trigger="now")])
    agent.run_sync("And the term?", message_history=history, conversation_id="c")
    assert (seen[-1].content, seen[-1].citations) == (WORDS, citations if stays else None)
