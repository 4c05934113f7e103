"""Prepares agents, in place, for runs of ours. Under another runner none of it changes what they do."""

import dataclasses
import inspect
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    FunctionToolResult,
    Handoff,
    Model,
    RunConfig,
    ToolOutputFileContent,
    ToolOutputImage,
    ToolOutputText,
    ToolsToFinalOutputResult,
)
from agents.tool_context import ToolContext

from .._adapter import AGENT_MARK, PIN, READ, SEARCH, is_picture, url_of
from ..types import Json
from ._model import CompactingProvider, Run, compacting, current_run


def compacting_config(config: RunConfig) -> RunConfig:
    model = compacting(config.model) if isinstance(config.model, Model) else config.model
    return dataclasses.replace(config, model=model, model_provider=CompactingProvider(config.model_provider))


def equip(agent: Agent[Any], tools: list[FunctionTool], seen: set[int]) -> None:
    """Equips an agent, those that it can hand over to, and those that are its tools."""
    if id(agent) in seen:
        return
    seen.add(id(agent))
    if isinstance(agent.model, Model):
        agent.model = compacting(agent.model)
    behavior = agent.tool_use_behavior
    if (behavior == "stop_on_first_tool" or callable(behavior)) and not isinstance(behavior, _WithoutLookups):
        agent.tool_use_behavior = _WithoutLookups(behavior)
    present = list(agent.tools)
    names = {tool.name for tool in present}
    agent.tools = present + [tool for tool in tools if tool.name not in names]
    for tool in present:
        if isinstance(tool, FunctionTool) and isinstance(inner := getattr(tool, "_agent_instance", None), Agent):
            equip(inner, tools, seen)
            if not isinstance(tool.on_invoke_tool, _InOwnSession):
                tool.on_invoke_tool = _InOwnSession(tool)
    for target in agent.handoffs:
        if isinstance(target, Agent):
            equip(target, tools, seen)
        elif not isinstance(target.on_invoke_handoff, _EquipTarget):
            target.on_invoke_handoff = _EquipTarget(target, tools)


class _WithoutLookups:
    """An agent's rule for which result ends its run. A lookup is never the answer."""

    def __init__(self, behavior: Any) -> None:
        self._behavior = behavior

    async def __call__(self, context: Any, results: list[FunctionToolResult]) -> ToolsToFinalOutputResult:
        own = [result for result in results if result.tool.name not in (SEARCH, READ, PIN)]
        if not own:
            return ToolsToFinalOutputResult(is_final_output=False)
        if not callable(self._behavior):
            return ToolsToFinalOutputResult(is_final_output=True, final_output=own[0].output)
        decided = self._behavior(context, own)
        outcome: ToolsToFinalOutputResult = await decided if inspect.isawaitable(decided) else decided
        return outcome


class _InOwnSession:
    """Runs an agent that is used as a tool, each time in a new session."""

    def __init__(self, tool: FunctionTool) -> None:
        self._invoke = tool.on_invoke_tool
        resolve_config = getattr(tool, "_resolve_agent_tool_run_config", None)
        # A configuration that was given to `as_tool` takes the place of the run's.
        if config := resolve_config and resolve_config(None):
            ours = compacting_config(config)
            config.model, config.model_provider = ours.model, ours.model_provider

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        outer = current_run.get()
        if outer is None:
            return await self._invoke(context, arguments)
        id = f"{outer.session.id}{AGENT_MARK}{context.tool_name}.{context.tool_call_id}"
        token = current_run.set(Run(outer.adapter, dataclasses.replace(outer.session, id=id), outer.documents))
        try:
            return await self._invoke(context, arguments)
        finally:
            current_run.reset(token)


class _EquipTarget:
    """A `Handoff` names its agent only when it is taken."""

    def __init__(self, handoff: Handoff[Any, Any], tools: list[FunctionTool]) -> None:
        self._invoke = handoff.on_invoke_handoff
        self._tools = tools

    async def __call__(self, context: Any, arguments: str) -> Any:
        agent = await self._invoke(context, arguments)
        equip(agent, self._tools, set())
        return agent


def recovery_tool(name: str) -> FunctionTool:
    async def invoke(context: Any, arguments: str) -> Any:
        run = current_run.get()
        assert run is not None
        branch = run.branches.get((context.tool_call_id, arguments), {})
        answer = await run.adapter.run_async(run.adapter.look_up(run.session, name, arguments, branch))
        return (
            [ToolOutputText(text=answer.text), *map(_file, answer.attachments)] if answer.attachments else answer.text
        )

    def is_enabled(context: Any, _agent: Any) -> bool:
        run = current_run.get()
        if run is None:
            return False
        # The SDK asks this before each request, and shows its context to no model.
        run.context = context
        return name in run.adapter.tool_names

    # Each request gets the program's own description.
    schema = {"type": "object", "properties": {}}
    return FunctionTool(name, name, schema, invoke, strict_json_schema=False, is_enabled=is_enabled)


def _file(attachment: Json) -> ToolOutputImage | ToolOutputFileContent:
    if is_picture(attachment):
        return ToolOutputImage(image_url=url_of(attachment))
    return ToolOutputFileContent(file_data=url_of(attachment), filename=attachment.get("name", "document"))
