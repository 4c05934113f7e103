"""A model of the Agents SDK whose input is compacted."""

import dataclasses
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool, ItemHelpers, Model, ModelProvider, ModelResponse, ModelSettings, ModelTracing, Tool
from agents.items import TResponseInputItem, TResponseStreamEvent

from .._adapter import Adapter
from .._calls import Branch, Operation, SessionCalls
from .._chat import Outgoing
from .._exchange import Exchange
from .._notes import allows_note
from ..types import Json, Usage

# Events that say nothing yet, so that a request can still be sent again after them.
OPENING_EVENTS = ("response.created", "response.in_progress", "response.queued")
FAILURE_EVENTS = ("response.failed", "error", "response.error")
# A session has no way to say "no limit" in place of its own.
ALL_ITEMS = 2**31 - 1
# The status by which the engine knows that a call failed. The provider takes no such status of a function's result.
REJECTED = "failed"
# The parameters of a model's two methods that follow `tools`.
LATER_PARAMETERS = ("output_schema", "handoffs", "tracing")


@dataclasses.dataclass
class Run:
    """The SDK tells a model nothing of its run, so the runner leaves this in `current_run`."""

    adapter: Adapter[Any]
    session: SessionCalls
    documents: str = ""
    may_be_anew: bool = False
    # The SDK's own context of the run, which knows the calls that a person rejected.
    context: Any = None
    # The SDK's session, if a limit keeps its oldest items from the model.
    limited_session: Any = None
    # The item that the window of that session begins with.
    window_start: Json | None = None
    # For each call of our tools, by its id and arguments.
    branches: dict[tuple[str, str], Branch] = dataclasses.field(default_factory=dict)
    # The settings of the last request, if its reply only looked something up.
    settings_before_lookup: ModelSettings | None = None


current_run: ContextVar[Run | None] = ContextVar("throughline_run", default=None)


class CompactingModel(Model):
    """Outside a run of ours, it only passes calls on."""

    wrapped: Model

    def __init__(self, wrapped: Model) -> None:
        object.__setattr__(self, "wrapped", wrapped)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.wrapped, name, value)

    def __getattribute__(self, name: str) -> Any:
        """All but the two requests are the wrapped model's, also what `Model` has a default for."""
        if name in ("wrapped", "get_response", "stream_response") or name.startswith("__"):
            return super().__getattribute__(name)
        return getattr(self.wrapped, name)

    async def get_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        *args: Any,
        **kwargs: Any,
    ) -> ModelResponse:
        call = _Call(self.wrapped, system_instructions, input, model_settings, tools, args, kwargs)
        if call.run is None:
            return await self.wrapped.get_response(
                system_instructions, input, model_settings, call.own_tools, *args, **kwargs
            )
        adapter = call.run.adapter
        exchange = await adapter.run_async(call.begin(call.run))
        response: ModelResponse = await adapter.run_async(
            exchange.send(lambda outgoing: self.wrapped.get_response(**call.arguments(exchange, outgoing)))
        )
        await adapter.run_async(call.end(call.run, exchange, response))
        return response

    async def stream_response(
        self,
        system_instructions: str | None,
        input: str | list[TResponseInputItem],
        model_settings: ModelSettings,
        tools: list[Tool],
        *args: Any,
        **kwargs: Any,
    ) -> AsyncIterator[TResponseStreamEvent]:
        call = _Call(self.wrapped, system_instructions, input, model_settings, tools, args, kwargs)
        run = call.run
        if run is None:
            events = self.wrapped.stream_response(
                system_instructions, input, model_settings, call.own_tools, *args, **kwargs
            )
            async with _closing(events):
                async for event in events:
                    yield event
            return

        exchange = await run.adapter.run_async(call.begin(run))
        while True:
            held: list[Any] = []
            has_begun = False
            try:
                events = self.wrapped.stream_response(**call.arguments(exchange, exchange.outgoing))
                async with _closing(events):
                    async for event in events:
                        held.append(event)
                        if not has_begun and event.type in OPENING_EVENTS + FAILURE_EVENTS:
                            continue
                        has_begun = True
                        if event.type == "response.completed":
                            await run.adapter.run_async(call.end(run, exchange, event.response))
                        while held:
                            yield held.pop(0)
            except Exception as error:
                if has_begun or not await run.adapter.run_async(exchange.mend(error)):
                    raise
            else:
                for event in held:
                    yield event
                return


class _Call:
    """One call of a model."""

    def __init__(
        self,
        model: Model,
        instructions: str | None,
        input: Any,
        settings: ModelSettings,
        tools: list[Tool],
        positional: tuple[Any, ...],
        named: Json,
    ) -> None:
        self._model = model
        self._instructions = instructions
        self._input = input
        self._settings = settings
        self._others = dict(zip(LATER_PARAMETERS, positional, strict=False)) | named
        run = current_run.get()
        names = run.adapter.tool_names if run else []
        self._our_tools = {tool.name: tool for tool in tools if tool.name in names and isinstance(tool, FunctionTool)}
        self.own_tools = [tool for tool in tools if tool.name not in self._our_tools]
        is_held_by_provider = named.get("previous_response_id") or named.get("conversation_id")
        # None also for a guardrail's own agent, which runs within our run but has no way to search.
        self.run = run if len(self._our_tools) == len(names) and not is_held_by_provider else None

    def begin(self, run: Run) -> Operation[Exchange]:
        if run.documents:
            self._instructions = "\n\n".join(filter(None, [self._instructions, run.documents]))
        if run.settings_before_lookup is not None:
            # The SDK lifts a forced choice of tools once any tool was used, and a lookup is not the use that was meant.
            self._settings = dataclasses.replace(self._settings, tool_choice=run.settings_before_lookup.tool_choice)
        items: Any = ItemHelpers.input_to_new_input_list(self._input) if isinstance(self._input, str) else self._input
        name = getattr(self._model, "model", None)
        request = {
            "model": name if isinstance(name, str) else None,
            "instructions": self._instructions or "",
            "tools": self._definitions(),
            "input": _with_rejections(items, run.context),
        }
        session = yield from _with_window(run, request)
        read_only = [tool.name for tool in self.own_tools if _only_reads(tool)]
        exchange = Exchange(run.adapter, session, request, read_only, may_ask_for_note=self._allows_note())
        may_be_anew, run.may_be_anew = run.may_be_anew, False
        yield from exchange.begin(may_be_anew=may_be_anew)
        return exchange

    def arguments(self, exchange: Exchange, outgoing: Outgoing) -> Json:
        ours = [
            dataclasses.replace(self._our_tools[it.name], description=it.description, params_json_schema=it.parameters)
            for it in exchange.tools
        ]
        return self._others | {
            "system_instructions": self._instructions,
            "input": [_without_rejection(item) for _, item in outgoing],
            "model_settings": self._settings,
            "tools": [*self.own_tools, *ours],
        }

    def end(self, run: Run, exchange: Exchange, response: Any) -> Operation[None]:
        def ask(outgoing: Outgoing) -> Awaitable[ModelResponse]:
            arguments: Json = self.arguments(exchange, outgoing) | {"tracing": ModelTracing.DISABLED}
            return self._model.get_response(**arguments)

        exchange.ask_for_note(ask, _read_note, is_async=True)
        yield from exchange.report(_usage(response))
        output = response.output
        added = [item.model_dump(mode="json", exclude_unset=True) for item in output]
        calls = [item for item in output if item.type == "function_call"]
        ours = [call for call in calls if call.name in self._our_tools]
        run.settings_before_lookup = self._settings if ours and ours == calls else None
        if ours:
            branch = yield from exchange.branch_for([call.name for call in ours], added)
            run.branches.update({(call.call_id, call.arguments): branch for call in ours})
        # A reply that calls tools comes back with the next request. The last one does not.
        if output and output[-1].type == "message" and not calls:
            yield from exchange.archive(added)

    def _allows_note(self) -> bool:
        settings = self._settings
        schema = self._others.get("output_schema")
        options = {
            "tool_choice": settings.tool_choice,
            "response_format": None if schema is None or schema.is_plain_text() else schema,
            "prompt": self._others.get("prompt"),
            "extra_body": settings.extra_body,
        }
        only_functions = all(isinstance(tool, FunctionTool) for tool in self.own_tools)
        return only_functions and allows_note(options | (settings.extra_args or {}))

    def _definitions(self) -> list[Json]:
        """Only their size matters."""
        functions = [tool for tool in self.own_tools if isinstance(tool, FunctionTool) and not tool.defer_loading]
        described = [(tool.name, tool.description, tool.params_json_schema) for tool in functions]
        handoffs = self._others.get("handoffs", [])
        described += [(handoff.tool_name, handoff.tool_description, handoff.input_json_schema) for handoff in handoffs]
        return [
            {"type": "function", "name": name, "description": text, "parameters": schema}
            for name, text, schema in described
        ]


class CompactingProvider(ModelProvider):
    """For agents that name their model."""

    def __init__(self, wrapped: ModelProvider) -> None:
        self._wrapped = wrapped

    def get_model(self, model_name: str | None) -> Model:
        return compacting(self._wrapped.get_model(model_name))

    async def aclose(self) -> None:
        await self._wrapped.aclose()


def compacting(model: Model) -> Model:
    return model if isinstance(model, CompactingModel) else CompactingModel(model)


def _with_window(run: Run, request: Json) -> Operation[SessionCalls]:
    """The run's session, sliding if this request is the window that the SDK cut from a longer history."""
    items = request["input"]
    if run.limited_session is not None and items:
        source, run.limited_session = run.limited_session, None
        held = yield lambda: source.get_items(limit=ALL_ITEMS)
        # What the application deleted must not count as slid out, so the archive first learns what it still holds.
        is_cut = len(held) >= len(items) and held[:1] != items[:1]
        if is_cut and (yield from run.adapter.tolerated(run.session.ingest(request | {"input": held}))):
            run.window_start = items[0]
            run.may_be_anew = False
    # After a handoff's filter the input begins elsewhere.
    return dataclasses.replace(run.session, sliding=True) if items[:1] == [run.window_start] else run.session


def _with_rejections(items: list[Json], context: Any) -> list[Json]:
    """Marks the last round's results that a person rejected. Their words may be the application's own."""
    if context is None:
        return items
    names = {item["call_id"]: item["name"] for item in items if item.get("type") == "function_call"}
    marked = list(items)
    for at, item in reversed(list(enumerate(items))):
        if item.get("type") != "function_call_output":
            break
        if context.is_tool_approved(names.get(item["call_id"], ""), item["call_id"]) is False:
            marked[at] = item | {"status": REJECTED}
    return marked


def _without_rejection(item: Json) -> Json:
    is_marked = item.get("type") == "function_call_output" and item.get("status") == REJECTED
    return {key: value for key, value in item.items() if key != "status"} if is_marked else item


def _closing(events: AsyncIterator[Any]) -> AbstractAsyncContextManager[Any]:
    return aclosing(events) if isinstance(events, AsyncGenerator) else nullcontext()


def _only_reads(tool: Tool) -> bool:
    return getattr(getattr(tool, "mcp_annotations", None), "read_only_hint", None) is True


def _read_note(response: ModelResponse) -> tuple[str | None, Usage | None]:
    said = [item for item in response.output if item.type != "reasoning"]
    is_whole = all(item.type == "message" and item.status != "incomplete" for item in said)
    return ("".join(ItemHelpers.extract_text(item) or "" for item in said) if is_whole else None), _usage(response)


def _usage(response: Any) -> Usage | None:
    counts = response.usage
    if counts is None:
        return None
    cached = getattr(counts.input_tokens_details, "cached_tokens", None) or 0
    return Usage(counts.input_tokens, counts.output_tokens, cached)
