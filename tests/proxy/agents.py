"""An agent's loop on each official SDK. None knows of the proxy beyond its URL."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import anthropic
import openai

from rules import Json

KEY = "provider-key-of-the-test"
INSTRUCTIONS = "You audit tables."
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}


class Agent(ABC):
    def __init__(self, url: str, *, streamed: bool, headers: dict[str, str] | None = None) -> None:
        self.openai = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0, default_headers=headers)
        self.anthropic = anthropic.Anthropic(base_url=url, api_key=KEY, max_retries=0, default_headers=headers)
        self.streamed = streamed
        self.history: list[Json] = []
        self.called: list[str] = []

    def ask(self, prompt: str, tool: Callable[[], str] = lambda: "fine") -> str:
        """Runs tools until the model stops, and gives its last words."""
        self.history.append({"role": "user", "content": prompt})
        while True:
            text, calls = self.step()
            if not calls:
                return text
            self.called += calls.values()
            self.history += self.results({call: tool() for call in calls})

    @abstractmethod
    def step(self) -> tuple[str, dict[str, str]]:
        """Adds one reply to the history, and gives its text and its calls' names by id."""

    @abstractmethod
    def results(self, outputs: dict[str, str]) -> list[Json]:
        """The messages that answer calls."""


class ChatAgent(Agent):
    def step(self) -> tuple[str, dict[str, str]]:
        request: dict[str, Any] = {
            "model": "scripted",
            "messages": [{"role": "system", "content": INSTRUCTIONS}, *self.history],
            "tools": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}],
        }
        if self.streamed:
            with self.openai.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                completion: Any = stream.get_final_completion()
        else:
            completion = self.openai.chat.completions.create(**request)
        choice = completion.choices[0]
        calls = {call.id: call.function.name for call in choice.message.tool_calls or []}
        assert (choice.message.role, choice.finish_reason) == ("assistant", "tool_calls" if calls else "stop")
        assert completion.usage.prompt_tokens > 0
        self.history.append(choice.message.model_dump(exclude_none=True))
        return choice.message.content or "", calls

    def results(self, outputs: dict[str, str]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": call, "content": output} for call, output in outputs.items()]


class ResponsesAgent(Agent):
    def step(self) -> tuple[str, dict[str, str]]:
        request: dict[str, Any] = {
            "model": "scripted",
            "instructions": INSTRUCTIONS,
            "input": self.history,
            "tools": [{"type": "function", "name": "bash", "parameters": SCHEMA, "strict": False}],
            "store": False,
        }
        if self.streamed:
            with self.openai.responses.stream(**request) as stream:
                events = list(stream)
                response: Any = stream.get_final_response()
            assert [event.sequence_number for event in events] == list(range(len(events)))
            assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == response.output_text
        else:
            response = self.openai.responses.create(**request)
        assert [tool.name for tool in response.tools] == ["bash"]
        self.history += [item.model_dump(exclude_none=True) for item in response.output]
        return response.output_text, {
            item.call_id: item.name for item in response.output if item.type == "function_call"
        }

    def results(self, outputs: dict[str, str]) -> list[Json]:
        return [{"type": "function_call_output", "call_id": call, "output": output} for call, output in outputs.items()]


class AnthropicAgent(Agent):
    def step(self) -> tuple[str, dict[str, str]]:
        marker = {"cache_control": {"type": "ephemeral"}}
        newest = self.history[-1]["content"]
        *others, last = [{"type": "text", "text": newest}] if isinstance(newest, str) else newest
        request: dict[str, Any] = {
            "model": "scripted",
            "max_tokens": 1024,
            "system": [{"type": "text", "text": INSTRUCTIONS, **marker}],
            "messages": [*self.history[:-1], {"role": "user", "content": [*others, {**last, **marker}]}],
            "tools": [{"name": "bash", "input_schema": SCHEMA, **marker}],
        }
        if self.streamed:
            with self.anthropic.messages.stream(**request) as stream:
                message: Any = stream.get_final_message()
        else:
            message = self.anthropic.messages.create(**request)
        calls = {block.id: block.name for block in message.content if block.type == "tool_use"}
        assert message.stop_reason == ("tool_use" if calls else "end_turn")
        self.history.append({"role": "assistant", "content": message.content})
        return "".join(block.text for block in message.content if block.type == "text"), calls

    def results(self, outputs: dict[str, str]) -> list[Json]:
        blocks = [{"type": "tool_result", "tool_use_id": call, "content": output} for call, output in outputs.items()]
        return [{"role": "user", "content": blocks}]
