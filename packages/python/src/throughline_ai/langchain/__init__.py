"""Middleware for LangChain's agents, deepagents and LangGraph's graphs.

agent = create_agent(model, tools, middleware=[ThroughlineMiddleware(caller="shop")])
"""

import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, TypeVar, cast

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; install throughline-ai with its extra `langchain`", name=error.name) from error
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.runnables import Runnable, ensure_config
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from typing_extensions import NotRequired, Unpack

from .._adapter import HISTORY_KEY, Adapter, Name, Options
from .._calls import Operation
from .._chat import Outgoing
from ..client import BaseClient
from ..types import Json
from ._messages import content_of, to_chat
from ._model import Wrapping
from ._notes import WaitingNotes
from ._threads import Run, Threads, digest_of, state_of, with_window
from ._turn import Place, Turn, read_only_among, with_documents

__all__ = ["Run", "ThroughlineMiddleware"]

Model = TypeVar("Model", bound=Runnable[Any, Any])


class _State(AgentState[Any]):
    # The session of a run that has no thread.
    throughline_session: NotRequired[Annotated[str, PrivateStateAttr]]


class ThroughlineMiddleware(AgentMiddleware[Any, Any, Any]):
    """Archives a thread, compacts what its model is sent, and adds the recovery tools. The state stays whole.

    `caller` is the application, `end_user` its user, and `session` an id in place of the thread's. Each is a name, or
    a function that gets the run's config, which also has the runtime's `context`.

    It archives the messages that reach it. So put it after middleware that hides something from the model for one
    request, and before middleware that only shortens old messages, or each shorter version is archived too. deepagents
    runs it before all your other middleware, so hide a message there by changing the state, as `PIIMiddleware` does.

    An agent that is a node of a graph has the session `THREAD/@NODE.HASH`, from its first message. If that agent is the
    thread's only one, give it the thread's own with `session=lambda run: run["configurable"]["thread_id"]`.

    Each reply gets `throughline_history` in its metadata, which tells a sliding window from a deletion. One that calls
    a recovery tool also gets `throughline_branch`, which says what the tool may read. A call that is run by hand with
    `tool.invoke` lacks that reply, so run it in the process that called the model, or it is refused.
    """

    state_schema = _State

    def __init__(
        self,
        line: BaseClient | None = None,
        *,
        caller: Name[Run] = None,
        end_user: Name[Run] = None,
        session: Name[Run] = None,
        **options: Unpack[Options],
    ) -> None:
        self._adapter = Adapter(line, "openai-chat", options, caller, end_user)
        self._threads = Threads(self._adapter, session)
        self._notes = WaitingNotes()
        self.tools = [self._tool(name) for name in self._adapter.tool_names]
        # A graph of the application's own may bind the tools at once.
        self._adapter.run(self._adapter.tolerated(self._adapter.describe_tools(), may_raise=True))
        self._describe_tools()

    @property
    def name(self) -> str:
        """By this name it takes the place of deepagents' summarizer, in the general-purpose subagent too."""
        return "SummarizationMiddleware"

    def wrap(self, model: Model, name: str | None = None) -> Model:
        """For a graph of your own: `model`, or a chain that holds one, with its messages compacted.

        Bind `self.tools` to it, before or after; only tools that are bound after can say that they only read. With a
        `name` it has a session of its own within the thread, as parallel nodes of one graph need. A run that ends on a
        tool's result has that last round archived by the next run.
        """
        return cast(Model, Wrapping(self._adapter, self._threads, name).apply(model))

    def before_agent(self, state: Any, runtime: Any) -> Json | None:
        return None if Run(ensure_config()).thread else {"throughline_session": f"run-{uuid.uuid4()}"}

    async def abefore_agent(self, state: Any, runtime: Any) -> Json | None:
        return self.before_agent(state, runtime)

    def after_agent(self, state: Any, runtime: Any) -> None:
        self._notes.start(state)
        self._adapter.run(self._archive_last_round(state))

    async def aafter_agent(self, state: Any, runtime: Any) -> None:
        self._notes.start(state)
        await self._adapter.run_async(self._archive_last_round(state))

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        self._notes.start(request.state)
        return handler(request)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        self._notes.start(request.state)
        return await handler(request)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._adapter.run(self._call(request, handler, is_async=False))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await self._adapter.run_async(self._call(request, handler, is_async=True))

    def _call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any], *, is_async: bool
    ) -> Operation[ModelResponse[Any]]:
        held = request.state.get("messages", [])
        place = self._place(request.state)
        instructions = request.system_message
        if documents := self._adapter.documents(place.run):
            instructions = with_documents(instructions, documents)
        own = [tool for tool in request.tools if isinstance(tool, dict) or tool.name not in self._adapter.tool_names]
        described = [convert_to_openai_tool(tool) if isinstance(tool, BaseTool) else tool for tool in own]
        messages = [instructions, *request.messages] if instructions else request.messages
        demands = {"tool_choice": request.tool_choice, "response_format": request.response_format}
        options = demands | request.model_settings | {"tools": described}
        turn = Turn(self._adapter, place, request.model, messages, options)
        exchange = turn.exchange
        exchange.session = with_window(exchange.session, held, request.messages)
        exchange.read_only = read_only_among(own)

        def send(outgoing: Outgoing) -> Any:
            self._describe_tools()
            offered = {tool.name for tool in exchange.tools}
            ours = [tool for tool in request.tools if isinstance(tool, BaseTool) and tool.name in offered]
            # The engine keeps the instructions first and whole, and the request has its own place for them.
            history = [message for message in turn.messages(outgoing) if message is not instructions]
            return handler(request.override(system_message=instructions, messages=history, tools=[*own, *ours]))

        yield from exchange.begin(may_be_anew=len(held) <= len(request.messages))
        response: ModelResponse[Any] = yield from exchange.send(send)
        metadata = yield from turn.end(response.result)
        for reply in response.result[:1]:
            reply.response_metadata = reply.response_metadata | metadata | {HISTORY_KEY: digest_of(held)}
            self._notes.add(reply, exchange, send, is_async=is_async)
        return response

    def _archive_last_round(self, state: Mapping[str, Any]) -> Operation[None]:
        """No request follows a result that ends the run."""
        messages = state["messages"]
        if messages and isinstance(messages[-1], ToolMessage):
            history = [to_chat(message).message for message in messages]
            yield from self._adapter.tolerated(self._place(state).session().ingest(history))

    def _place(self, state: Mapping[str, Any]) -> Place:
        run = Run(ensure_config())
        return Place(self._threads, run, state, self._threads.agent(run, state.get("messages", [])))

    def _describe_tools(self) -> None:
        """The tools exist from the start, but the program that describes them may have been down then."""
        for tool, spec in zip(self.tools, self._adapter.tools, strict=False):
            tool.description = spec.description
            tool.args_schema = spec.parameters

    def _tool(self, name: str) -> BaseTool:
        def call(runtime: object, arguments: Json) -> Operation[Any]:
            run = Run(ensure_config())
            mark = self._threads.mark_of(run, runtime, name, arguments)
            session = self._threads.session(run, state_of(runtime), mark.get("agent"))
            return content_of((yield from self._adapter.look_up(session, name, arguments, mark)))

        def run(runtime: ToolRuntime[Any, Any] | None = None, **arguments: Any) -> Any:
            return self._adapter.run(call(runtime, arguments))

        async def run_async(runtime: ToolRuntime[Any, Any] | None = None, **arguments: Any) -> Any:
            return await self._adapter.run_async(call(runtime, arguments))

        schema = {"type": "object", "properties": {}}
        return StructuredTool(name=name, description=name, args_schema=schema, func=run, coroutine=run_async)
