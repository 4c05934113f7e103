"""A chat model whose messages are compacted, for a graph of the application's own."""

import dataclasses
import functools
import operator
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
    ensure_config,
)
from langchain_core.runnables.base import RunnableBindingBase

from .. import _chat
from .._adapter import Adapter
from .._calls import Operation
from .._chat import Outgoing
from .._notes import name_of
from ..types import Json
from ._threads import Run, Threads
from ._turn import Place, Turn, read_note, read_only_among, with_documents

AnyRunnable = Runnable[Any, Any]
# A provider refuses these in a request without tools.
TOOL_OPTIONS = ("tools", "tool_choice", "parallel_tool_calls")


@dataclasses.dataclass(frozen=True)
class Wrapping:
    """What `ThroughlineMiddleware.wrap` gives each model."""

    adapter: Adapter[Any]
    threads: Threads
    agent: str | None
    read_only: Sequence[str] = ()

    def apply(self, runnable: AnyRunnable) -> AnyRunnable:
        """The same chain around compacting models. One without a chat model in it is taken for a model itself."""
        models: list[BaseChatModel] = []

        def wrap(model: BaseChatModel) -> AnyRunnable:
            models.append(model)
            return model if isinstance(model, CompactingModel) else self._around(model)

        chain = _with_models(runnable, wrap)
        return chain if models else self._around(runnable)

    def _around(self, model: AnyRunnable) -> "CompactingModel":
        profile = model.profile if isinstance(model, BaseChatModel) else None
        return CompactingModel(wrapped=model, wrapping=self, profile=profile)


class CompactingModel(BaseChatModel):
    """It takes the place of the public methods, so that callbacks and traces see one call: the wrapped model's."""

    wrapped: Any
    wrapping: Any

    @property
    def _llm_type(self) -> str:
        return "throughline"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "wrapped":
            return super().__getattr__(name)  # type: ignore[misc]
        return getattr(self.wrapped, name)

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Any:
        wrapping = dataclasses.replace(self.wrapping, read_only=read_only_among(tools))
        return wrapping.apply(self.wrapped.bind_tools(tools, **kwargs))

    def with_structured_output(self, schema: Any = None, **kwargs: Any) -> Any:
        return self.wrapping.apply(self.wrapped.with_structured_output(schema, **kwargs))

    def invoke(self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any) -> AIMessage:
        call = _Call(self, input, config, kwargs, is_async=False)
        return call.adapter.run(call.whole())

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        call = _Call(self, input, config, kwargs, is_async=True)
        return await call.adapter.run_async(call.whole())

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        call = _Call(self, input, config, kwargs, is_async=False)
        call.adapter.run(call.begin())
        chunks: list[AIMessageChunk] = []
        while True:
            try:
                for chunk in call.send(self.wrapped.stream, call.exchange.outgoing):
                    chunks.append(chunk)
                    yield chunk
                break
            except Exception as error:
                if chunks or not call.adapter.run(call.exchange.mend(error)):
                    raise
        yield from call.adapter.run(call.last_chunks(chunks))

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        call = _Call(self, input, config, kwargs, is_async=True)
        await call.adapter.run_async(call.begin())
        chunks: list[AIMessageChunk] = []
        while True:
            try:
                async for chunk in call.send(self.wrapped.astream, call.exchange.outgoing):
                    chunks.append(chunk)
                    yield chunk
                break
            except Exception as error:
                if chunks or not await call.adapter.run_async(call.exchange.mend(error)):
                    raise
        for chunk in await call.adapter.run_async(call.last_chunks(chunks)):
            yield chunk

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        """For `generate` and its like, which have told the callbacks already."""
        reply = self.invoke(messages, {"callbacks": []}, stop=stop, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class _Call:
    def __init__(
        self, model: CompactingModel, input: Any, config: RunnableConfig | None, options: Json, *, is_async: bool
    ) -> None:
        wrapping: Wrapping = model.wrapping
        self.adapter = wrapping.adapter
        self._model = model.wrapped
        self._config = config
        self._options = options
        self._is_async = is_async
        self._invoke = self._model.ainvoke if is_async else self._model.invoke

        run = Run(ensure_config(config))
        messages = model._convert_input(input).to_messages()
        self._place = Place(wrapping.threads, run, {}, wrapping.threads.agent(run, messages, wrapping.agent))
        if documents := self.adapter.documents(run):
            instructions = messages[0] if messages and isinstance(messages[0], SystemMessage) else None
            messages = [with_documents(instructions, documents), *(it for it in messages if it is not instructions)]
        bound = options.get("tools") or []
        self._own_tools = [tool for tool in bound if name_of(tool) not in self.adapter.tool_names]
        self._has_our_tools = len(self._own_tools) < len(bound)
        tools = [tool for tool in self._own_tools if isinstance(tool, dict)]
        self._turn = Turn(self.adapter, self._place, self._model, messages, options | {"tools": tools})
        self.exchange = self._turn.exchange
        self.exchange.read_only = wrapping.read_only

    def begin(self) -> Operation[None]:
        # A node that classifies or rewrites also sends a history without a reply.
        may_be_anew = self._place.threads.has_started_over(self._place.run, self.exchange.session)
        return self.exchange.begin(may_be_anew=may_be_anew)

    def whole(self) -> Operation[AIMessage]:
        yield from self.begin()
        reply: AIMessage = yield from self.exchange.send(functools.partial(self.send, self._invoke))
        if metadata := (yield from self._end(reply)):
            reply.response_metadata = reply.response_metadata | metadata
        return reply

    def last_chunks(self, chunks: list[AIMessageChunk]) -> Operation[list[AIMessageChunk]]:
        metadata = (yield from self._end(functools.reduce(operator.add, chunks))) if chunks else {}
        return [AIMessageChunk(content="", response_metadata=metadata)] if metadata else []

    def send(self, method: Callable[..., Any], outgoing: Outgoing, config: RunnableConfig | None = None) -> Any:
        return method(self._turn.messages(outgoing), config or self._config, **self._with_offered_tools())

    def _end(self, reply: object) -> Operation[Json]:
        # A runnable that we took for a model can give anything.
        if not isinstance(reply, AIMessage):
            return {}
        ask = functools.partial(self.send, self._invoke, config={"callbacks": []})
        self.exchange.ask_for_note(ask, lambda note: read_note([note]), is_async=self._is_async)
        return (yield from self._turn.end([reply]))

    def _with_offered_tools(self) -> Json:
        if not self._has_our_tools:
            return self._options
        ours = [_chat.tool(tool.name, tool.description, tool.parameters) for tool in self.exchange.tools]
        # Only the model knows its provider's form of a tool.
        tools = self._own_tools + (self._model.bind_tools(ours).kwargs["tools"] if ours else [])
        if tools:
            return self._options | {"tools": tools}
        return {key: value for key, value in self._options.items() if key not in TOOL_OPTIONS}


def _with_models(runnable: AnyRunnable, replace: Callable[[BaseChatModel], AnyRunnable]) -> AnyRunnable:
    """Looks into what `bind`, `with_retry`, `with_fallbacks`, `with_structured_output` and `|` make."""
    inner = functools.partial(_with_models, replace=replace)
    if isinstance(runnable, BaseChatModel):
        return replace(runnable)
    if isinstance(runnable, RunnableBindingBase):
        return runnable.model_copy(update={"bound": inner(runnable.bound)})
    if isinstance(runnable, RunnableWithFallbacks):
        fallbacks = [inner(fallback) for fallback in runnable.fallbacks]
        return runnable.model_copy(update={"runnable": inner(runnable.runnable), "fallbacks": fallbacks})
    if isinstance(runnable, RunnableSequence):
        return RunnableSequence(*map(inner, runnable.steps), name=runnable.name)
    if isinstance(runnable, RunnableParallel):
        return RunnableParallel({key: inner(step) for key, step in runnable.steps__.items()})
    return runnable
