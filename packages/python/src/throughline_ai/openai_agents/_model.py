"""A model of the Agents SDK whose input is compacted."""

import dataclasses
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool, Handoff, ItemHelpers, Model, ModelProvider, ModelResponse, ModelSettings, Tool
from agents.items import TResponseInputItem, TResponseStreamEvent

from .._adapter import Adapter, Exchange, tolerated
from .._calls import Branch, Operation, SessionCalls
from ..types import Json, Usage

# Events that say nothing yet, so that a request can still be sent again after them.
OPENING_EVENTS = ("response.created", "response.in_progress", "response.queued")
FAILURE_EVENTS = ("response.failed", "error", "response.error")


@dataclasses.dataclass(frozen=True)
class Run:
    """The SDK tells a model nothing of its run, so the runner leaves this in `current_run`."""

    adapter: Adapter[Any]
    session: SessionCalls
    # For each call of our tools, by its id and arguments. Agents that run as tools share the run.
    branches: dict[tuple[str, str], Branch] = dataclasses.field(default_factory=dict)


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
        if name in ("wrapped", "get_response", "stream_response", "_begin") or name.startswith("__"):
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
        def send(items: str | list[TResponseInputItem]) -> Awaitable[ModelResponse]:
            return self.wrapped.get_response(system_instructions, items, model_settings, tools, *args, **kwargs)

        run = _run_of(tools)
        if run is None:
            return await send(input)
        exchange = await run.adapter.run_async(self._begin(run, system_instructions, input, tools, kwargs))
        while True:
            try:
                response = await send(exchange.to_send["input"])
            except Exception as error:
                if not await run.adapter.run_async(exchange.shrink(error)):
                    raise
            else:
                await run.adapter.run_async(_end(run, exchange, response.output, response.usage))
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
        def send(items: str | list[TResponseInputItem]) -> AbstractAsyncContextManager[AsyncIterator[Any]]:
            events = self.wrapped.stream_response(system_instructions, items, model_settings, tools, *args, **kwargs)
            return aclosing(events) if isinstance(events, AsyncGenerator) else nullcontext(events)

        run = _run_of(tools)
        if run is None:
            async with send(input) as events:
                async for event in events:
                    yield event
            return

        exchange = await run.adapter.run_async(self._begin(run, system_instructions, input, tools, kwargs))
        while True:
            held: list[Any] = []
            has_begun = False
            try:
                async with send(exchange.to_send["input"]) as events:
                    async for event in events:
                        held.append(event)
                        if not has_begun and event.type in OPENING_EVENTS + FAILURE_EVENTS:
                            continue
                        has_begun = True
                        if event.type == "response.completed":
                            reply = event.response
                            await run.adapter.run_async(_end(run, exchange, reply.output, reply.usage))
                        while held:
                            yield held.pop(0)
            except Exception as error:
                if has_begun or not await run.adapter.run_async(exchange.shrink(error)):
                    raise
            else:
                for event in held:
                    yield event
                return

    def _begin(
        self, run: Run, instructions: str | None, input: Any, tools: list[Tool], others: Json
    ) -> Operation[Exchange]:
        name = getattr(self.wrapped, "model", None)
        request = {
            "model": name if isinstance(name, str) else None,
            "instructions": instructions or "",
            "tools": _definitions(tools, others.get("handoffs", [])),
            "input": ItemHelpers.input_to_new_input_list(input) if isinstance(input, str) else input,
        }
        return Exchange.begin(run.session, request, run.adapter.settings)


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


def _run_of(tools: list[Tool]) -> Run | None:
    """None also for a guardrail's or a tool's own agent, which runs within ours but has no way to search."""
    run = current_run.get()
    names = {tool.name for tool in tools}
    return run if run is not None and all(spec.name in names for spec in run.adapter.tools) else None


def _definitions(tools: list[Tool], handoffs: list[Handoff[Any, Any]]) -> list[Json]:
    """Only their size matters."""
    functions = [tool for tool in tools if isinstance(tool, FunctionTool) and not tool.defer_loading]
    described = [(tool.name, tool.description, tool.params_json_schema) for tool in functions]
    described += [(handoff.tool_name, handoff.tool_description, handoff.input_json_schema) for handoff in handoffs]
    return [
        {"type": "function", "name": name, "description": text, "parameters": schema}
        for name, text, schema in described
    ]


def _end(run: Run, exchange: Exchange, output: list[Any], counts: Any) -> Operation[None]:
    if counts is not None:
        cached = getattr(counts.input_tokens_details, "cached_tokens", None) or 0
        yield from exchange.report(Usage(counts.input_tokens, counts.output_tokens, cached))
    added = [item.model_dump(mode="json", exclude_unset=True) for item in output]
    calls = [item for item in output if item.type == "function_call"]
    if ours := [call for call in calls if run.adapter.has_tool(call.name)]:
        branch = yield from exchange.branch_for([call.name for call in ours], added)
        run.branches.update({(call.call_id, call.arguments): branch for call in ours})
    # A reply that calls tools comes back with the next request. The last one does not.
    if output and output[-1].type == "message" and not calls:
        yield from tolerated(exchange.archive(added))
