"""A capability for pydantic-ai's agents.

agent = Agent(model, capabilities=[ThroughlineCapability(caller="shop")])
"""

import base64
import copy
import dataclasses
import re
from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from typing import Any

try:
    from pydantic_ai import AgentRunResult, ModelResponse, RetryModelRequest, RunContext
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}; install throughline-ai with its extra `pydantic-ai`", name=error.name
    ) from error
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BinaryContent, ImageUrl, InstructionPart, ModelMessage, ModelRequest
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.tools import Tool as AgentTool
from pydantic_ai.toolsets import FunctionToolset
from typing_extensions import Unpack

from .. import _chat
from .._adapter import BRANCH_KEY, HISTORY_KEY, Adapter, Name, Options, digest
from .._calls import SessionCalls
from .._chat import Outgoing
from .._exchange import Exchange
from .._notes import allows_note
from ..client import BaseClient
from ..errors import error_of
from ..types import Json, Usage
from ._messages import History

__all__ = ["ThroughlineCapability"]

# The conversation whose tool is running.
_calling_conversation: ContextVar[str | None] = ContextVar("throughline_calling_conversation", default=None)


class ThroughlineCapability(AbstractCapability[Any]):
    """Archives a conversation, compacts what its model is sent, and adds the recovery tools. Its history stays whole.

    `caller` is the application and `end_user` its user: each a name, or a function from the run's context to one.

    Parts that set up tools, instructions or a capability's state are always sent, and are not archived. Each response
    gets `throughline_history` in its metadata, which tells a sliding window from a deletion. One that calls a recovery
    tool also gets `throughline_branch`, which says what the tool may read.
    """

    def __init__(
        self,
        line: BaseClient | None = None,
        *,
        caller: Name[RunContext[Any]] = None,
        end_user: Name[RunContext[Any]] = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._adapter = Adapter(line, "openai-chat", options, caller, end_user)
        self._toolset = FunctionToolset([self._tool(name) for name in self._adapter.tool_names], id="throughline")
        # The rest is the state of one run.
        # Set where a tool of the same conversation runs this agent, which then has a session of its own.
        self._agent: str | None = None
        # The history as it was before the processors of this step.
        self._unprocessed: list[ModelMessage] = []
        self._exchange: Exchange | None = None
        self._history = History([])
        self._instructions = ""
        self._is_retrying = False

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a process, so no agent's spec can name it."""

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> "ThroughlineCapability":
        own = copy.copy(self)
        own._agent = ctx.run_id if ctx.conversation_id == _calling_conversation.get() else None
        return own

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, args: Any, handler: Any, **_: Any) -> Any:
        token = _calling_conversation.set(ctx.conversation_id)
        try:
            return await handler(args)
        finally:
            _calling_conversation.reset(token)

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        self._unprocessed = list(ctx.messages)
        response: ModelResponse = await handler(request_context)
        return response

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        if documents := self._adapter.documents(ctx):
            parts = InstructionPart.sorted([*(parameters.instruction_parts or []), InstructionPart(documents)])
            parameters = dataclasses.replace(parameters, instruction_parts=parts)
        if self._exchange is None or not self._is_retrying:
            self._exchange = await self._begin(ctx, request_context, parameters)
        self._is_retrying = False

        exchange = self._exchange
        outgoing = exchange.outgoing
        is_unchanged = outgoing == list(enumerate(self._history.chat))
        messages = request_context.messages if is_unchanged else self._history.to_send(outgoing)
        parameters = _with_offered_tools(parameters, exchange)
        return dataclasses.replace(request_context, messages=messages, model_request_parameters=parameters)

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if self._exchange is not None:
            self._is_retrying = await self._adapter.run_async(self._exchange.mend(error))
        if self._is_retrying:
            raise RetryModelRequest from error
        raise error

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        exchange = self._exchange
        if exchange is None:
            return response
        # Later capabilities may have changed the request, so the note's goes on from what was really sent.
        sent = dataclasses.replace(request_context, messages=list(request_context.messages))

        def ask(outgoing: Outgoing) -> Awaitable[ModelResponse]:
            _, question = outgoing[-1]
            messages = [*sent.messages, ModelRequest.user_text_prompt(_chat.text_of(question))]
            messages = sent.model.prepare_messages(messages, sent.model_request_parameters)
            return sent.model.request(messages, sent.model_settings, sent.model_request_parameters)

        if _allows_note(sent):
            exchange.ask_for_note(ask, _read_note, is_async=True)
        await self._adapter.run_async(exchange.report(_usage(response)))
        metadata: Json = {HISTORY_KEY: _digest_of([message for message in ctx.messages if message is not response])}
        if names := [call.tool_name for call in response.tool_calls if call.tool_name in self._adapter.tool_names]:
            # The tools may run in another process, as under durable execution.
            branch = await self._adapter.run_async(exchange.branch_for(names, History([response]).chat))
            metadata[BRANCH_KEY] = {**branch, "agent": self._agent} if self._agent else branch
        response.metadata = (response.metadata or {}) | metadata
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        """No further request will bring the last reply."""
        if self._exchange is not None:
            history = self._exchange.request | {"messages": History(result.all_messages(), self._instructions).chat}
            await self._adapter.run_async(self._adapter.tolerated(self._exchange.session.ingest(history)))
        return result

    async def _begin(
        self, ctx: RunContext[Any], request_context: ModelRequestContext, parameters: ModelRequestParameters
    ) -> Exchange:
        self._instructions = "\n\n".join(part.content for part in parameters.instruction_parts or [])
        self._history = History(request_context.messages, self._instructions)
        tools = [*parameters.function_tools, *parameters.output_tools]
        own = [tool for tool in tools if tool.name not in self._adapter.tool_names]
        request = {
            "model": request_context.model.model_name,
            "tools": [
                _chat.tool(it.name, it.description, it.parameters_json_schema) for it in own if not it.defer_loading
            ],
            "messages": self._history.chat,
        }
        session = self._session(ctx, self._agent)
        session.sliding |= _only_slid(self._unprocessed, ctx.messages)
        read_only = [tool.name for tool in own if tool.annotations and tool.annotations.read_only]
        exchange = Exchange(self._adapter, session, request, read_only, may_ask_for_note=_allows_note(request_context))
        has_reply = any(isinstance(message, ModelResponse) for message in self._unprocessed[1:])
        await self._adapter.run_async(exchange.begin(may_be_anew=not has_reply))
        return exchange

    def _session(self, ctx: RunContext[Any], agent: str | None) -> SessionCalls:
        if ctx.conversation_id is None:
            raise error_of("usage", "this run has no conversation; pass conversation_id")
        return self._adapter.session(ctx.conversation_id, ctx, agent)

    def _tool(self, name: str) -> AgentTool[Any]:
        async def run(ctx: RunContext[Any], /, **arguments: Any) -> Any:
            reply = next((message for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), None)
            mark = (getattr(reply, "metadata", None) or {}).get(BRANCH_KEY, {})
            session = self._session(ctx, mark.get("agent"))
            answer = await self._adapter.run_async(self._adapter.look_up(session, name, arguments, mark))
            return [answer.text, *map(_file, answer.attachments)] if answer.attachments else answer.text

        # Each request gets the program's own description.
        return AgentTool.from_schema(run, name, name, {"type": "object", "properties": {}}, takes_ctx=True)


def _with_offered_tools(parameters: ModelRequestParameters, exchange: Exchange) -> ModelRequestParameters:
    given = {tool.name: tool for tool in parameters.function_tools}
    own = [tool for tool in parameters.function_tools if tool.name not in exchange.adapter.tool_names]
    ours = [
        # In strict mode a provider would demand every optional argument.
        dataclasses.replace(
            given[spec.name], description=spec.description, parameters_json_schema=spec.parameters, strict=False
        )
        for spec in exchange.tools
        if spec.name in given
    ]
    return dataclasses.replace(parameters, function_tools=own + ours)


def _allows_note(request: ModelRequestContext) -> bool:
    parameters = request.model_request_parameters
    is_plain = parameters.allow_text_output and parameters.output_object is None
    # A provider's own setting has the provider's name before it.
    settings = {re.sub("^(anthropic|openai)_", "", key): it for key, it in (request.model_settings or {}).items()}
    return is_plain and not parameters.native_tools and allows_note(settings)


def _only_slid(unprocessed: Sequence[ModelMessage], processed: Sequence[ModelMessage]) -> bool:
    """Whether the history is as the last request left it, and the processors have since cut at most its oldest part."""
    before, after = _spoken(unprocessed), _spoken(processed)
    if before[len(before) - len(after) :] != after:
        return False
    for at, message in reversed(list(enumerate(unprocessed))):
        if isinstance(message, ModelResponse) and (noted := (message.metadata or {}).get(HISTORY_KEY)):
            return bool(noted == _digest_of(unprocessed[:at]))
    return False


def _spoken(messages: Sequence[ModelMessage]) -> list[Json]:
    return [message for message in History(messages).chat if message["role"] != "system"]


def _digest_of(messages: Sequence[ModelMessage]) -> str:
    return digest([_chat.text_of(message) for message in _spoken(messages)])


def _file(attachment: Json) -> ImageUrl | BinaryContent:
    if "url" in attachment:
        return ImageUrl(attachment["url"])
    return BinaryContent(base64.b64decode(attachment["data"]), media_type=attachment["media_type"])


def _read_note(response: ModelResponse) -> tuple[str | None, Usage]:
    is_whole = not response.tool_calls and response.finish_reason in ("stop", None)
    return (response.text if is_whole else None), _usage(response)


def _usage(response: ModelResponse) -> Usage:
    counts = response.usage
    return Usage(counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.cache_write_tokens)
