"""A runner for the OpenAI Agents SDK.

result = await ThroughlineRunner(caller="shop").run(agent, "Go on.", session=session)
"""

import contextlib
import uuid
from collections.abc import AsyncIterator, Iterator
from typing import Any

try:
    from agents import Agent, RunConfig, RunContextWrapper, Runner, RunResult, RunResultStreaming, RunState
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}; install throughline-ai with its extra `openai-agents`", name=error.name
    ) from error
from agents.stream_events import StreamEvent
from typing_extensions import Unpack

from .._adapter import Adapter, Name, Options
from .._calls import Operation
from ..client import BaseClient
from ..errors import error_of
from ..types import Json
from ._agents import compacting_config, equip, recovery_tool
from ._model import Run, current_run

__all__ = ["ThroughlineRunner"]

HELD_BY_PROVIDER = ("conversation_id", "previous_response_id", "auto_previous_response_id")


class ThroughlineRunner:
    """Stands in for `Runner`. It archives a session, compacts what the model is sent, and adds the recovery tools.

    `caller` is the application and `end_user` its user: each a name, or a function from the run's `context` to one.

    It changes each agent in place: it wraps its model, adds to its tools, and keeps a lookup from ending the run. Under
    another runner the agent behaves as before. A guardrail's agent is left alone, unless this runner has run it before.

    A session with a `limit` is read whole once in each run, to tell what slid out from what you deleted.
    """

    def __init__(
        self,
        line: BaseClient | None = None,
        *,
        caller: Name[Any] = None,
        end_user: Name[Any] = None,
        **options: Unpack[Options],
    ) -> None:
        self._adapter = Adapter(line, "responses", options, caller, end_user)
        self._tools = [recovery_tool(name) for name in self._adapter.tool_names]

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """As `Runner.run`."""
        with self._running(starting_agent, input, options) as (run, ours):
            result = await Runner.run(starting_agent, input, **ours)
        await self._adapter.run_async(_archive_last_round(run, result))
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        """As `Runner.run_sync`."""
        with self._running(starting_agent, input, options) as (run, ours):
            result = Runner.run_sync(starting_agent, input, **ours)
        self._adapter.run(_archive_last_round(run, result))
        return result

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        """As `Runner.run_streamed`."""
        with self._running(starting_agent, input, options) as (run, ours):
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
    def _running(self, agent: Agent[Any], input: Any, options: Json) -> Iterator[tuple[Run, Json]]:
        """Gives our run, and the options for `Runner`. The tasks that it starts inherit `current_run`."""
        for name in HELD_BY_PROVIDER:
            if options.get(name):
                remedy = "pass a session in its place, or use the SDK's own Runner"
                raise error_of(
                    "usage", f"with {name} the provider holds the history, so it cannot be compacted; {remedy}"
                )
        given = options.get("run_config") or {}
        config = compacting_config(RunConfig(**given) if isinstance(given, dict) else given)

        session = options.get("session")
        id = session.session_id if session is not None else config.group_id or f"run-{uuid.uuid4()}"
        context = _own_context(input, options)
        run = Run(self._adapter, self._adapter.session(id, context), self._adapter.documents(context))
        # The runs of a group each have an input of their own, and none of them begins the group anew.
        run.may_be_anew = session is not None
        run.limited_session = session if _is_only_limited(session, config) else None
        equip(agent, self._tools, set())
        token = current_run.set(run)
        try:
            yield run, options | {"run_config": config}
        finally:
            current_run.reset(token)


def _archive_last_round(run: Run, result: RunResult | RunResultStreaming) -> Operation[None]:
    """No request follows a result that ends the run."""
    if result.new_items and result.new_items[-1].type == "tool_call_output_item":
        yield from run.adapter.tolerated(run.session.ingest(result.to_input_list(mode="normalized")))


def _own_context(input: Any, options: Json) -> Any:
    """The application's object. A run that is resumed, as after an approval, has it in its state."""
    context = options.get("context")
    if context is None and isinstance(input, RunState):
        context = input._context
    return context.context if isinstance(context, RunContextWrapper) else context


def _is_only_limited(session: Any, config: RunConfig) -> bool:
    """Whether the SDK sends only the session's newest items, and nothing else takes any out."""
    settings = (config.session_settings, getattr(session, "session_settings", None))
    has_limit = any(getattr(each, "limit", None) is not None for each in settings)
    return has_limit and config.session_input_callback is None and config.call_model_input_filter is None
