"""What the real Vercel AI SDK saves is read whole."""

import json
import os
import subprocess
from pathlib import Path

from hosts import Host


def output_of(command, given, folder):
    return json.loads(subprocess.run(command, input=given.encode(), cwd=folder, capture_output=True, check=True).stdout)


def test_both_of_its_forms_are_the_same_conversation(tmp_path):
    script = Path(__file__).with_name("vercel_messages.mjs").read_text(encoding="utf-8")
    packages = Path(os.environ["THROUGHLINE_TEST_AGENTS"]).parents[1]
    saved = output_of([Host.program("node"), "--input-type=module"], script, packages)

    for form in ("interface", "model"):
        convert = [os.environ["THROUGHLINE_BIN"], "--home", tmp_path, "convert", "-"]
        question, calling, found, failed, answer = output_of(convert, json.dumps(saved[form]), tmp_path)
        assert question == {"role": "user", "content": "Where is the café's parcel?"}
        assert (calling["reasoning_content"], calling["content"]) == ("Both, then.", "Looking.")
        calls = [
            (call["id"], call["function"]["name"], call["function"]["arguments"]) for call in calling["tool_calls"]
        ]
        assert calls == [("c1", "track", '{"parcel":9}'), ("c2", "track", '{"parcel":0}')]
        assert found == {"role": "tool", "tool_call_id": "c1", "content": '{"at":"Ghent"}'}
        assert (failed["tool_call_id"], failed["content"].removeprefix("Error: ")) == ("c2", "no such parcel")
        assert answer == {"role": "assistant", "content": "It is in Ghent."}
