"""Runs Hermes' own agent loop over the turns in a JSON file, and prints what happened.

It is a process of its own because Hermes reads its home and loads its plugins once.
"""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

plan = json.loads(Path(sys.argv[1]).read_text())
strays: list[str] = []


def only_the_model(event: str, args: tuple[Any, ...]) -> None:
    """Refuses every other address before it is looked up, and notes it for the test."""
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        address = args[1] if event == "socket.connect" else args
        if tuple(address[:2]) != ("127.0.0.1", plan["port"]):
            strays.append(str(address[:2]))
            raise OSError("only the scripted model may be reached")


def run_hooks_on_workers() -> None:
    """As Hermes does in versions that PyPI lacks: each hook gets a thread of its own."""
    from hermes_cli import plugins

    invoke = plugins.invoke_hook

    def on_a_worker(*args: Any, **kwargs: Any) -> Any:
        with ThreadPoolExecutor(1) as worker:
            return worker.submit(invoke, *args, **kwargs).result()

    plugins.invoke_hook = on_a_worker


def main() -> None:
    sys.addaudithook(only_the_model)
    from hermes_cli.config import load_config
    from hermes_cli.plugins import discover_plugins
    from hermes_state import SessionDB
    from run_agent import AIAgent

    discover_plugins()
    database = SessionDB()
    new_agent = partial(
        AIAgent,
        model="scripted",
        provider="custom",
        base_url=load_config()["model"]["base_url"],
        api_key="none",
        enabled_toolsets=["file", "todo", "context_engine"],
        session_db=database,
        quiet_mode=True,
        skip_memory=True,
        skip_context_files=True,
        tool_delay=0,
    )
    agent = new_agent(session_id=plan.get("resume"))
    history = database.get_messages_as_conversation(plan["resume"]) if plan.get("resume") else []
    answers = []
    for turn in plan["turns"]:
        if turn == "/kill":
            os.kill(agent.context_compressor._client.pid, signal.SIGKILL)
        elif turn == "/workers":
            run_hooks_on_workers()
        elif turn == "/interrupted":
            # What a turn leaves behind that never got an answer.
            agent.context_compressor._turns.before_request(session_id=agent.session_id, turn_id="interrupted")
        elif turn == "/crash":
            return report(agent, answers)
        elif turn == "/compress":
            history, _ = agent._compress_context(history, "", force=True)
        elif turn == "/new":
            agent.commit_memory_session(history)
            agent.session_id, history = "fresh", []
            agent.reset_session_state()
        elif turn.startswith("/chat "):
            # A gateway has an agent for each chat, all in one process and one folder.
            name = turn.removeprefix("/chat ")
            agent = new_agent(session_id=name, platform="telegram", user_id=name, gateway_session_key=name)
            history = database.get_messages_as_conversation(name)
        else:
            # A gateway passes the prompt twice, and Hermes writes the second over the first when the turn ends.
            typed = turn.removeprefix("[note] ")
            result = agent.run_conversation(turn, conversation_history=history, persist_user_message=typed)
            history = result["messages"]
            answers.append(result["final_response"])
    agent.shutdown_memory_provider(history)
    return report(agent, answers)


def report(agent: Any, answers: list[str]) -> None:
    engine = agent.context_compressor
    outcome = {
        "engine": engine.name,
        "compactions": engine.compression_count,
        "session": agent.session_id,
        "answers": answers,
        "strays": strays,
    }
    Path(sys.argv[2]).write_text(json.dumps(outcome))


if __name__ == "__main__":
    main()
