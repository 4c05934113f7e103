"""What the real LangChain and Google's SDK save is read whole."""

import json
import os
import subprocess

import pytest
from google.genai import types
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage, messages_to_dict

CALL = {"name": "track", "args": {"parcel": 9}, "id": "c1"}
IN_ANTHROPIC = [
    {"role": "user", "content": "Where is the café's parcel?"},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "track", "input": {"parcel": 9}}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "in Ghent"}]},
    {"role": "assistant", "content": "It is in Ghent."},
]


def converted(saved, folder):
    command = [os.environ["THROUGHLINE_BIN"], "--home", folder, "convert", "-", "--to", "anthropic"]
    return json.loads(subprocess.run(command, input=json.dumps(saved).encode(), capture_output=True, check=True).stdout)


@pytest.mark.parametrize(
    "save",
    [messages_to_dict, dumpd, lambda messages: [message.model_dump() for message in messages]],
    ids=["messages_to_dict", "dumpd", "model_dump"],
)
def test_langchain(save, tmp_path):
    messages = [
        SystemMessage("Be brief."),
        HumanMessage("Where is the café's parcel?"),
        AIMessage(content_blocks=[{"type": "tool_call", **CALL}]),
        ToolMessage("in Ghent", tool_call_id="c1", name="track"),
        AIMessage("It is in Ghent.", usage_metadata={"input_tokens": 9, "output_tokens": 4, "total_tokens": 13}),
    ]
    assert converted(save(messages), tmp_path) == {"system": "Be brief.", "messages": IN_ANTHROPIC}


@pytest.mark.parametrize("options", [{}, {"by_alias": True, "exclude_none": True}], ids=["plain", "as-on-the-wire"])
def test_google_genai(options, tmp_path):
    contents = [
        types.UserContent("Where is the café's parcel?"),
        types.ModelContent(types.Part(function_call=types.FunctionCall(**CALL), thought_signature=b"\xff\xfe")),
        types.UserContent(types.Part.from_function_response(name="track", response={"result": "in Ghent"})),
        types.ModelContent("It is in Ghent."),
    ]
    saved = [content.model_dump(mode="json", **options) for content in contents]
    assert converted(saved, tmp_path)["messages"] == IN_ANTHROPIC
