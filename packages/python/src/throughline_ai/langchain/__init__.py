"""Middleware for LangChain's agents and LangGraph's graphs.

agent = create_agent(model, tools, middleware=[ThroughlineMiddleware(caller="shop")])
"""

import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Annotated, Any

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; install throughline-ai with its extra `langchain`", name=error.name) from error
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda, ensure_config
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from typing_extensions import NotRequired, Unpack

from .._adapter import BRANCH_KEY, Adapter, Exchange, Name, tolerated
from .._calls import Branch, Operation, SessionCalls
from .._chat import Entry
from ..client import BaseClient
from ..errors import error_of
from ..types import Json, Settings, Tool, Usage
from ._messages import from_chat, to_chat

__all__ = ["ThroughlineMiddleware"]

SAME_CALL_ID = "Another agent's call has the same id. Call the tool again."


class _State(AgentState[Any]):
    # The session of a run that has no thread.
    throughline_session: NotRequired[Annotated[str, PrivateStateAttr]]


class ThroughlineMiddleware(AgentMiddleware[Any, Any, Any]):
    """Archives a thread, compacts what its model is sent, and adds the recovery tools. The state stays whole.

    `caller` is the application and `end_user` its user: each a name, or a function from the run's config to one.
    With `may_pin`, the model can make a note hold for the rest of its thread.
    """

    state_schema = _State

    def __init__(
        self,
        line: BaseClient | None = None,
        *,
        caller: Name[RunnableConfig] = None,
        end_user: Name[RunnableConfig] = None,
        may_pin: bool = False,
        **settings: Unpack[Settings],
    ) -> None:
        self._adapter = Adapter(line, "openai-chat", settings, caller=caller, end_user=end_user, may_pin=may_pin)
        self.tools = [self._tool(spec) for spec in self._adapter.tools]

    def wrap(self, model: Runnable[Any, AIMessage]) -> Runnable[Any, AIMessage]:
        """For a graph of your own: `model`, with its list of messages compacted. Bind `self.tools` to it first."""
        tools = getattr(model, "kwargs", {}).get("tools", [])

        def invoke(messages: Any, config: RunnableConfig) -> AIMessage:
            turn = _Turn(self._session({}, config), model, _as_messages(messages), tools)
            response = self._send(turn, lambda sent: ModelResponse([model.invoke(sent, config)]))
            return _reply(response)

        async def ainvoke(messages: Any, config: RunnableConfig) -> AIMessage:
            async def send(sent: list[Any]) -> ModelResponse[Any]:
                return ModelResponse([await model.ainvoke(sent, config)])

            turn = _Turn(self._session({}, config), model, _as_messages(messages), tools)
            return _reply(await self._send_async(turn, send))

        return RunnableLambda(invoke, ainvoke, name="throughline")

    def before_agent(self, state: Any, runtime: Any) -> Json | None:
        return None if _thread(ensure_config()) else {"throughline_session": f"run-{uuid.uuid4()}"}

    async def abefore_agent(self, state: Any, runtime: Any) -> Json | None:
        return self.before_agent(state, runtime)

    def after_agent(self, state: Any, runtime: Any) -> None:
        self._adapter.run(self._archive_last_round(state))

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        await self._adapter.run_async(self._archive_last_round(state))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._send(self._turn(request), lambda sent: handler(_with_messages(request, sent)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await self._send_async(self._turn(request), lambda sent: handler(_with_messages(request, sent)))

    def _send(self, turn: "_Turn", send: Callable[[list[Any]], ModelResponse[Any]]) -> ModelResponse[Any]:
        exchange = self._adapter.run(turn.begin(self._adapter.settings))
        while True:
            try:
                response = send(from_chat(exchange.prepared, turn.entries))
            except Exception as error:
                if not self._adapter.run(exchange.shrink(error, is_overflow=isinstance(error, ContextOverflowError))):
                    raise
            else:
                self._adapter.run(self._end(exchange, response.result))
                return response

    async def _send_async(
        self, turn: "_Turn", send: Callable[[list[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        exchange = await self._adapter.run_async(turn.begin(self._adapter.settings))
        while True:
            try:
                response = await send(from_chat(exchange.prepared, turn.entries))
            except Exception as error:
                shrink = exchange.shrink(error, is_overflow=isinstance(error, ContextOverflowError))
                if not await self._adapter.run_async(shrink):
                    raise
            else:
                await self._adapter.run_async(self._end(exchange, response.result))
                return response

    def _end(self, exchange: Exchange, result: Sequence[BaseMessage]) -> Operation[None]:
        yield from exchange.report(_usage(result))
        added = [to_chat(message).message for message in result]
        for reply in result:
            names = [call["name"] for call in _calls_of(reply) if self._adapter.has_tool(call["name"])]
            if names:
                # The tools may run in another process, as after an interrupt.
                branch = yield from exchange.branch_for(names, added)
                reply.response_metadata = reply.response_metadata | {BRANCH_KEY: branch}
        # A reply that calls tools comes back with the next request. The last one does not.
        if added and "tool_calls" not in added[-1]:
            yield from tolerated(exchange.archive(added))

    def _archive_last_round(self, state: Mapping[str, Any]) -> Operation[None]:
        """No request follows a result that ends the run."""
        messages = state["messages"]
        if messages and isinstance(messages[-1], ToolMessage):
            history = [to_chat(message).message for message in messages]
            yield from tolerated(self._session(state, ensure_config()).ingest(history))

    def _turn(self, request: ModelRequest[Any]) -> "_Turn":
        instructions = [request.system_message] if request.system_message else []
        tools = [convert_to_openai_tool(tool) if isinstance(tool, BaseTool) else tool for tool in request.tools]
        session = self._session(request.state, ensure_config())
        return _Turn(session, request.model, [*instructions, *request.messages], tools)

    def _session(self, state: Mapping[str, Any], config: RunnableConfig) -> SessionCalls:
        id = _thread(config) or state.get("throughline_session")
        if id is None:
            raise error_of("usage", 'this run has no thread; pass config={"configurable": {"thread_id": ...}}')
        return self._adapter.session(id, config)

    def _tool(self, spec: Tool) -> BaseTool:
        def call(runtime: object, arguments: Json) -> Operation[str]:
            state: Mapping[str, Any] = {}
            branch = Branch()
            # Only a ToolNode gives a runtime.
            if isinstance(runtime, ToolRuntime):
                state = runtime.state if isinstance(runtime.state, Mapping) else {}
                branch = _branch_of(runtime)
            session = self._session(state, ensure_config())
            return session.tool(spec.name, arguments, branch, may_pin=self._adapter.may_pin)

        def run(runtime: ToolRuntime[Any, Any] | None = None, **arguments: Any) -> str:
            return self._adapter.run(call(runtime, arguments))

        async def run_async(runtime: ToolRuntime[Any, Any] | None = None, **arguments: Any) -> str:
            return await self._adapter.run_async(call(runtime, arguments))

        return StructuredTool(
            name=spec.name,
            description=spec.description,
            args_schema=spec.parameters,
            func=run,
            coroutine=run_async,
            handle_tool_error=True,
        )


class _Turn:
    """One call of the model, as the engine sees it."""

    def __init__(self, session: SessionCalls, model: Any, messages: Sequence[BaseMessage], tools: list[Any]) -> None:
        self.entries: list[Entry] = [to_chat(message) for message in messages]
        self._session = session
        names = (getattr(model, key, None) for key in ("model_name", "model", "model_id"))
        self._request = {
            "model": next((name for name in names if isinstance(name, str)), None),
            "tools": [tool for tool in tools if isinstance(tool, dict)],
            "messages": [entry.message for entry in self.entries],
        }

    def begin(self, settings: Settings) -> Operation[Exchange]:
        return Exchange.begin(self._session, self._request, settings)


def _thread(config: RunnableConfig) -> str | None:
    thread = config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _calls_of(message: object) -> list[ToolCall]:
    return message.tool_calls if isinstance(message, AIMessage) else []


def _branch_of(runtime: ToolRuntime[Any, Any]) -> Branch:
    """The branch that is noted on the reply that made this call. A graph can keep its messages under any key."""
    state = runtime.state
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {"messages": state})
    branches: list[Branch] = []
    for messages in fields.values():
        for message in reversed(messages) if isinstance(messages, list) else []:
            if any(call["id"] == runtime.tool_call_id for call in _calls_of(message)):
                branches.append(message.response_metadata.get(BRANCH_KEY, Branch()))
                break
    if any(branch != branches[0] for branch in branches):
        raise ToolException(SAME_CALL_ID)
    return branches[0] if branches else Branch()


def _as_messages(given: Any) -> list[BaseMessage]:
    """A chat model takes one text as it takes a list."""
    return convert_to_messages([given] if isinstance(given, str) else given)


def _with_messages(request: ModelRequest[Any], sent: list[Any]) -> ModelRequest[Any]:
    """The engine keeps the instructions first and whole, and the request has its own place for them."""
    return request.override(messages=[message for message in sent if message is not request.system_message])


def _reply(response: ModelResponse[Any]) -> AIMessage:
    [reply] = response.result
    assert isinstance(reply, AIMessage)
    return reply


def _usage(result: Sequence[BaseMessage]) -> Usage | None:
    counts = next((message.usage_metadata for message in result if isinstance(message, AIMessage)), None)
    if counts is None:
        return None
    cache = counts.get("input_token_details", {})
    return Usage(
        input=counts["input_tokens"],
        output=counts["output_tokens"],
        cache_read=cache.get("cache_read") or 0,
        cache_write=cache.get("cache_creation") or 0,
    )
