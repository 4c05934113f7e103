"""A runner for the OpenAI Agents SDK.

result = await ThroughlineRunner(caller="shop").run(agent, "Go on.", session=session)
"""

import contextlib
import dataclasses
import uuid
from collections.abc import AsyncIterator, Iterator
from typing import Any

try:
    from agents import Agent, FunctionTool, Handoff, Model, RunConfig, Runner, RunResult, RunResultStreaming
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}; install throughline-ai with its extra `openai-agents`", name=error.name
    ) from error
from agents.stream_events import StreamEvent
from typing_extensions import Unpack

from .._adapter import Adapter, Name, tolerated
from .._calls import Branch, Operation
from ..client import BaseClient
from ..errors import error_of
from ..types import Json, Settings, Tool
from ._model import CompactingProvider, Run, compacting, current_run

__all__ = ["ThroughlineRunner"]

HELD_BY_PROVIDER = ("conversation_id", "previous_response_id", "auto_previous_response_id")


class ThroughlineRunner:
    """Stands in for `Runner`. It archives a session, compacts what the model is sent, and adds the recovery tools.

    It wraps the model of each agent that it runs and adds to its tools, in place. Under another runner neither does
    anything. `caller` is the application and `end_user` its user: each a name, or a function from the run's `context`
    to one. With `may_pin`, the model can make a note hold for the rest of its session.
    """

    def __init__(
        self,
        line: BaseClient | None = None,
        *,
        caller: Name[Any] = None,
        end_user: Name[Any] = None,
        may_pin: bool = False,
        **settings: Unpack[Settings],
    ) -> None:
        self._adapter = Adapter(line, "responses", settings, caller=caller, end_user=end_user, may_pin=may_pin)
        self._tools = [_tool(spec) for spec in self._adapter.tools]

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """As `Runner.run`."""
        with self._running(starting_agent, options) as (run, ours):
            result = await Runner.run(starting_agent, input, **ours)
        await self._adapter.run_async(_archive_last_round(run, result))
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """As `Runner.run_sync`."""
        with self._running(starting_agent, options) as (run, ours):
            result = Runner.run_sync(starting_agent, input, **ours)
        self._adapter.run(_archive_last_round(run, result))
        return result

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        """As `Runner.run_streamed`."""
        with self._running(starting_agent, options) as (run, ours):
            result = Runner.run_streamed(starting_agent, input, **ours)
        own_events = result.stream_events

        async def stream_events() -> AsyncIterator[StreamEvent]:
            async with contextlib.aclosing(own_events()) as events:  # type: ignore[type-var]
                async for event in events:
                    yield event
            await self._adapter.run_async(_archive_last_round(run, result))

        result.stream_events = stream_events  # type: ignore[method-assign]
        return result

    @contextlib.contextmanager
    def _running(self, agent: Agent[Any], options: Json) -> Iterator[tuple[Run, Json]]:
        """Gives our run, and the options for `Runner`. The tasks that it starts inherit `current_run`."""
        for name in HELD_BY_PROVIDER:
            if options.get(name):
                remedy = "pass a session in its place, or use the SDK's own Runner"
                raise error_of(
                    "usage", f"with {name} the provider holds the history, so it cannot be compacted; {remedy}"
                )
        given = options.get("run_config") or {}
        config = RunConfig(**given) if isinstance(given, dict) else given
        model = compacting(config.model) if isinstance(config.model, Model) else config.model
        config = dataclasses.replace(config, model=model, model_provider=CompactingProvider(config.model_provider))

        session = options.get("session")
        id = session.session_id if session is not None else config.group_id or f"run-{uuid.uuid4()}"
        run = Run(self._adapter, self._adapter.session(id, options.get("context")))
        _equip(agent, self._tools, set())
        token = current_run.set(run)
        try:
            yield run, options | {"run_config": config}
        finally:
            current_run.reset(token)


def _archive_last_round(run: Run, result: RunResult | RunResultStreaming) -> Operation[None]:
    """No request follows a result that ends the run."""
    if result.new_items and result.new_items[-1].type == "tool_call_output_item":
        yield from tolerated(run.session.ingest(result.to_input_list(mode="normalized")))


def _equip(agent: Agent[Any], tools: list[FunctionTool], seen: set[int]) -> None:
    """Equips an agent, and those that it can hand over to."""
    if id(agent) in seen:
        return
    seen.add(id(agent))
    if isinstance(agent.model, Model):
        agent.model = compacting(agent.model)
    present = list(agent.tools)
    names = {tool.name for tool in present}
    agent.tools = present + [tool for tool in tools if tool.name not in names]
    for target in agent.handoffs:
        if isinstance(target, Agent):
            _equip(target, tools, seen)
        elif not isinstance(target.on_invoke_handoff, _EquipTarget):
            target.on_invoke_handoff = _EquipTarget(target, tools)


class _EquipTarget:
    """A `Handoff` names its agent only when it is taken."""

    def __init__(self, handoff: Handoff[Any, Any], tools: list[FunctionTool]) -> None:
        self._invoke = handoff.on_invoke_handoff
        self._tools = tools

    async def __call__(self, context: Any, arguments: str) -> Any:
        agent = await self._invoke(context, arguments)
        _equip(agent, self._tools, set())
        return agent


def _tool(spec: Tool) -> FunctionTool:
    async def invoke(context: Any, arguments: str) -> str:
        run = current_run.get()
        assert run is not None
        branch = run.branches.get((context.tool_call_id, arguments), Branch())
        return await run.adapter.run_async(run.session.tool(spec.name, arguments, branch, may_pin=run.adapter.may_pin))

    def is_enabled(_context: Any, _agent: Any) -> bool:
        run = current_run.get()
        return run is not None and run.adapter.has_tool(spec.name)

    return FunctionTool(
        spec.name, spec.description, spec.parameters, invoke, strict_json_schema=False, is_enabled=is_enabled
    )
