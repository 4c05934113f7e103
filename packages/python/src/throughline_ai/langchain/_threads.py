"""Which session, and which history in it, a call of a model or of a tool belongs to."""

import contextlib
import dataclasses
import json
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeVar

from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolCall
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import get_runtime

from .._adapter import BRANCH_KEY, HISTORY_KEY, Adapter, Name, digest, named
from .._calls import SessionCalls
from ..errors import error_of
from ..types import Json

Value = TypeVar("Value")

MAX_REMEMBERED = 10_000


class Run(dict[str, Any]):
    """The config of a run, which also has the `context` of its runtime."""

    def __init__(self, config: RunnableConfig) -> None:
        super().__init__(config)
        self.context: Any = None
        # Outside a graph there is no runtime.
        with contextlib.suppress(RuntimeError, KeyError):
            self.context = getattr(get_runtime(), "context", None)

    @property
    def thread(self) -> str | None:
        thread = self.get("configurable", {}).get("thread_id")
        return None if thread is None else str(thread)

    @property
    def enclosing_nodes(self) -> list[str]:
        """The nodes of other graphs within which this one runs. A tool's agent is a new one for each call."""
        tasks = [task.partition(":") for task in self.get("configurable", {}).get("checkpoint_ns", "").split("|")[:-1]]
        return [f"{node}-{id[-8:]}" if node == "tools" else node for node, _, id in tasks if not node.isdigit()]


class Threads:
    """A thread is a session. So is each agent that works within it, as `THREAD/@AGENT`."""

    def __init__(self, adapter: Adapter[Any], session_name: Name[Any]) -> None:
        self._adapter = adapter
        self._session_name = session_name
        # The marks of the calls of our tools that have not run yet.
        self._waiting: dict[Hashable, list[Json]] = {}
        self._last_steps: dict[Hashable, int] = {}

    def agent(self, run: Run, messages: Sequence[BaseMessage], name: str | None = None) -> str | None:
        """None for the thread's own agent. One node can run many at once, which differ in their first message."""
        if self._session_name is not None or run.thread is None:
            return name
        nodes = run.enclosing_nodes
        is_sent = run.get("metadata", {}).get("langgraph_path", [None])[0] == "__pregel_push"
        if not nodes and not is_sent:
            return name
        name = name or run.get("metadata", {}).get("langgraph_node" if is_sent else "lc_agent_name")
        first = next((message.text for message in messages if not isinstance(message, SystemMessage)), "")
        opening = None if self._adapter.options.get("sliding_window") else digest(first)[:8]
        return ".".join(dict.fromkeys(part for part in [*nodes, name, opening] if part))

    def session(self, run: Run, state: Mapping[str, Any], agent: str | None) -> SessionCalls:
        id = named("session", self._session_name, run) or run.thread or state.get("throughline_session")
        if id is None:
            raise error_of("usage", 'this run has no thread; pass config={"configurable": {"thread_id": ...}}')
        return self._adapter.session(id, run, agent)

    def has_started_over(self, run: Run, session: SessionCalls) -> bool:
        """False if this process saw an earlier step of the thread. The steps are counted anew once it is deleted."""
        step = run.get("metadata", {}).get("langgraph_step", 0)
        key = (session.caller, session.end_user, session.id)
        last = self._last_steps.pop(key, step)
        remember(self._last_steps, key, step)
        return bool(step <= last)

    def expect(self, run: Run, state: Mapping[str, Any], call: ToolCall, mark: Json) -> None:
        """Remembers a call's mark, for a tool that is run without the reply that called it."""
        key = self._key(run, state, call["name"], call["args"])
        remember(self._waiting, key, [*self._waiting.pop(key, []), mark])

    def mark_of(self, run: Run, runtime: object, name: str, arguments: Json) -> Json:
        """The agent and the branch that a call may read. Empty if that is unknown, or if it could be one of several."""
        key = self._key(run, state_of(runtime), name, arguments)
        waiting = self._waiting.pop(key, [])
        mark = _only(_marks_on_replies(runtime) or waiting)
        if mark in waiting:
            waiting.remove(mark)
        else:
            # Nobody knows which of them this was, so none of the others can be told either.
            waiting = [{}] * (len(waiting) - 1)
        if waiting:
            self._waiting[key] = waiting
        return mark

    def _key(self, run: Run, state: Mapping[str, Any], name: str, arguments: Json) -> Hashable:
        session = self.session(run, state, None)
        call = json.dumps([name, arguments], sort_keys=True, default=str)
        return (session.caller, session.end_user, session.id, *run.enclosing_nodes, call)


def state_of(runtime: object) -> Mapping[str, Any]:
    """Only a ToolNode gives a tool a runtime."""
    return runtime.state if isinstance(runtime, ToolRuntime) and isinstance(runtime.state, Mapping) else {}


def calls_of(message: object) -> list[ToolCall]:
    return message.tool_calls if isinstance(message, AIMessage) else []


def digest_of(messages: Sequence[BaseMessage]) -> str:
    return digest([message.text for message in messages])


def with_window(session: SessionCalls, held: Sequence[BaseMessage], sent: Sequence[BaseMessage]) -> SessionCalls:
    """Sliding, if a middleware sends only the newest messages of a thread from which nothing was deleted."""
    older = len(held) - len(sent)
    if older <= 0 or [message.id for message in held[older:]] != [message.id for message in sent]:
        return session
    for at in reversed(range(len(held))):
        if noted := held[at].response_metadata.get(HISTORY_KEY):
            return dataclasses.replace(session, sliding=session.sliding or noted == digest_of(held[:at]))
    return session


def _marks_on_replies(runtime: object) -> list[Json]:
    """The marks on the replies that made a call of this id. A graph can keep its messages under any key."""
    if not isinstance(runtime, ToolRuntime):
        return []
    state = runtime.state
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {"messages": state})
    marks: list[Json] = []
    for messages in fields.values():
        for message in reversed(messages) if isinstance(messages, list) else []:
            if any(call["id"] == runtime.tool_call_id for call in calls_of(message)):
                marks.append(message.response_metadata.get(BRANCH_KEY, {}))
                break
    return marks if any(marks) else []


def _only(marks: list[Json]) -> Json:
    return marks[0] if marks and all(mark == marks[0] for mark in marks) else {}


def remember(memory: dict[Hashable, Value], key: Hashable, value: Value, most: int = MAX_REMEMBERED) -> None:
    memory[key] = value
    if len(memory) > most:
        for oldest in list(memory)[: most // 2]:
            memory.pop(oldest, None)
