"""A capability for pydantic-ai's agents.

agent = Agent(model, capabilities=[ThroughlineCapability(caller="shop")])
"""

import copy
import dataclasses
from typing import Any

try:
    from pydantic_ai import AgentRunResult, ModelResponse, RetryModelRequest, RunContext
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}; install throughline-ai with its extra `pydantic-ai`", name=error.name
    ) from error
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelContextWindowExceededError
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import Tool as AgentTool
from pydantic_ai.toolsets import FunctionToolset
from typing_extensions import Unpack

from .. import _chat
from .._adapter import BRANCH_KEY, Adapter, Exchange, Name, tolerated
from .._calls import Branch, SessionCalls
from ..client import BaseClient
from ..errors import error_of
from ..types import Settings, Tool, Usage
from ._messages import History

__all__ = ["ThroughlineCapability"]


class ThroughlineCapability(AbstractCapability[Any]):
    """Archives a conversation, compacts what its model is sent, and adds the recovery tools. Its history stays whole.

    `caller` is the application and `end_user` its user: each a name, or a function from the run's context to one.
    With `may_pin`, the model can make a note hold for the rest of its conversation.
    """

    def __init__(
        self,
        line: BaseClient | None = None,
        *,
        caller: Name[RunContext[Any]] = None,
        end_user: Name[RunContext[Any]] = None,
        may_pin: bool = False,
        **settings: Unpack[Settings],
    ) -> None:
        super().__init__()
        self._adapter = Adapter(line, "openai-chat", settings, caller=caller, end_user=end_user, may_pin=may_pin)
        self._toolset = FunctionToolset([self._tool(spec) for spec in self._adapter.tools], id="throughline")
        # The run's latest request.
        self._exchange: Exchange | None = None
        self._instructions = ""
        self._is_retrying = False

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a process, so no agent's spec can name it."""

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> "ThroughlineCapability":
        return copy.copy(self)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        self._instructions = "\n\n".join(part.content for part in parameters.instruction_parts or [])
        history = History(request_context.messages, self._instructions)
        tools = [tool for tool in [*parameters.function_tools, *parameters.output_tools] if not tool.defer_loading]
        request = {
            "model": request_context.model.model_name,
            "tools": [_chat.tool(tool.name, tool.description, tool.parameters_json_schema) for tool in tools],
            "messages": history.chat,
        }
        begin = Exchange.begin(self._session(ctx), request, self._adapter.settings)
        exchange = await self._adapter.run_async(begin)
        if self._exchange is not None and self._is_retrying:
            exchange.retries = self._exchange.retries
        self._exchange = exchange
        self._is_retrying = False
        if exchange.prepared is None or exchange.prepared.unchanged:
            return request_context
        return dataclasses.replace(request_context, messages=history.to_send(exchange.prepared))

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        if self._exchange is not None:
            shrink = self._exchange.shrink(error, is_overflow=isinstance(error, ModelContextWindowExceededError))
            self._is_retrying = await self._adapter.run_async(shrink)
        if self._is_retrying:
            raise RetryModelRequest from error
        raise error

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if self._exchange is not None:
            counts = response.usage
            usage = Usage(
                counts.input_tokens, counts.output_tokens, counts.cache_read_tokens, counts.cache_write_tokens
            )
            await self._adapter.run_async(self._exchange.report(usage))
            if names := [call.tool_name for call in response.tool_calls if self._adapter.has_tool(call.tool_name)]:
                # The tools may run in another process, as under durable execution.
                branch = await self._adapter.run_async(self._exchange.branch_for(names, History([response]).chat))
                response.metadata = (response.metadata or {}) | {BRANCH_KEY: branch}
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        """No further request will bring the last reply."""
        if self._exchange is not None:
            history = self._exchange.request | {"messages": History(result.all_messages(), self._instructions).chat}
            await self._adapter.run_async(tolerated(self._exchange.session.ingest(history)))
        return result

    def _session(self, ctx: RunContext[Any]) -> SessionCalls:
        if ctx.conversation_id is None:
            raise error_of("usage", "this run has no conversation; pass conversation_id")
        return self._adapter.session(ctx.conversation_id, ctx)

    def _tool(self, spec: Tool) -> AgentTool[Any]:
        async def run(ctx: RunContext[Any], /, **arguments: Any) -> str:
            call = self._session(ctx).tool(spec.name, arguments, _branch_of(ctx), may_pin=self._adapter.may_pin)
            return await self._adapter.run_async(call)

        return AgentTool.from_schema(run, spec.name, spec.description, spec.parameters, takes_ctx=True)


def _branch_of(ctx: RunContext[Any]) -> Branch:
    """The branch that is noted on the reply whose calls are running."""
    for message in reversed(ctx.messages):
        if isinstance(message, ModelResponse):
            branch: Branch = (message.metadata or {}).get(BRANCH_KEY, Branch())
            return branch
    return Branch()
