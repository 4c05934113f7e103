"""The real Claude Code and Codex, each with its default model, in a scratch home and project."""

import json
import os
import subprocess
import uuid
from abc import ABC, abstractmethod
from pathlib import Path

from replies import Reply
from rules import Json, history, tool_names

PATIENCE_SECONDS = 300
DUMMY_KEY = "dummy-key"

# Long enough that excerpts could not hold them by chance.
INSTRUCTIONS = [f"- Convention {at}: module {at * 37} belongs to team {at % 9}, who review it." for at in range(120)]


class Host(ABC):
    name: str
    instructions_file: str
    flags_to_compact_early: tuple[str, ...]

    def __init__(self, folder: Path) -> None:
        self.home, self.project = folder / "user", folder / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.variables = {"HOME": str(self.home), "PATH": os.environ["PATH"], "TMPDIR": str(folder), "LANG": "C.UTF-8"}
        (self.project / self.instructions_file).write_text("\n".join(["# Conventions", *INSTRUCTIONS, ""]))
        self.run("git", "init", "--quiet")
        self.flags: tuple[str, ...] = ()
        self.has_begun = False

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"{command} ended with {done.returncode}: {done.stdout[-2000:]} {done.stderr[-2000:]}")
        return done.stdout

    @staticmethod
    def program(name: str) -> str:
        """The fresh copy, never one that is on this machine's path."""
        return str(Path(os.environ["THROUGHLINE_TEST_AGENTS"]) / name)

    @abstractmethod
    def point_at(self, url: str) -> None:
        """Sets the model's address as a user of a gateway would."""

    @abstractmethod
    def prompt(self, text: str) -> str:
        """Starts the program, which resumes the conversation if there is one, and gives its last words."""

    @abstractmethod
    def compact(self) -> None:
        """The host's own /compact."""

    @staticmethod
    @abstractmethod
    def asker_of(headers: dict[str, str], request: Json) -> str:
        """See `model.Seen`."""

    @staticmethod
    @abstractmethod
    def tools_of(request: Json) -> set[str]:
        """The names of the tools that the model can call."""

    @staticmethod
    @abstractmethod
    def shell(command: str) -> Reply:
        """The reply that runs a command."""

    @staticmethod
    @abstractmethod
    def delegation(task: str) -> list[Reply]:
        """The replies that start a subagent and wait for it."""


class ClaudeCode(Host):
    name = "claude-code"
    instructions_file = "CLAUDE.md"
    flags_to_compact_early = ("--autocompact", "100k")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.session = str(uuid.uuid4())
        switches = ["TELEMETRY", "AUTOUPDATER", "ERROR_REPORTING"]
        self.variables |= {f"DISABLE_{switch}": "1" for switch in switches}
        self.variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ANTHROPIC_API_KEY": DUMMY_KEY}

    def point_at(self, url: str) -> None:
        self.variables["ANTHROPIC_BASE_URL"] = url

    def prompt(self, text: str) -> str:
        which = "--resume" if self.has_begun else "--session-id"
        self.has_begun = True
        return self.run(self.program("claude"), "--allowedTools", "Bash", *self.flags, which, self.session, "-p", text)

    def compact(self) -> None:
        self.prompt("/compact")

    @staticmethod
    def asker_of(headers: dict[str, str], request: Json) -> str:
        last = [message for message in history(request) if message["role"] == "user"][-1]
        if "Respond with TEXT ONLY" in json.dumps(last):
            return "summary"
        if not request.get("tools"):
            return "other"
        return "subagent" if "x-claude-code-agent-id" in headers else "main"

    @staticmethod
    def tools_of(request: Json) -> set[str]:
        return set(tool_names(request))

    @staticmethod
    def shell(command: str) -> Reply:
        return Reply(calls=[("Bash", {"command": command})])

    @staticmethod
    def delegation(task: str) -> list[Reply]:
        arguments = {"description": "Read tables", "prompt": task, "run_in_background": False}
        return [Reply(calls=[("Agent", arguments)])]


class Codex(Host):
    name = "codex"
    instructions_file = "AGENTS.md"
    flags_to_compact_early = ("-c", "model_auto_compact_token_limit=60000")

    def point_at(self, url: str) -> None:
        self.variables["SCRIPTED_KEY"] = DUMMY_KEY
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").write_text(f"""
model_provider = "scripted"
check_for_update_on_startup = false
approval_policy = "never"
sandbox_mode = "danger-full-access"
analytics.enabled = false
feedback.enabled = false
features = {{ daemon_auto_start = false, daemon_updates = false, remote_plugin = false }}

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
""")

    def prompt(self, text: str) -> str:
        which = ["resume", self.session] if self.has_begun else []
        flags = ["--json", "--dangerously-bypass-hook-trust", *self.flags]
        output = self.run(self.program("codex"), "exec", *flags, *which, text)
        events = [json.loads(line) for line in output.splitlines()]
        self.session, self.has_begun = events[0]["thread_id"], True
        said = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
        return said[-1]

    def compact(self) -> None:
        """Only the terminal interface has /compact, so this makes the call that it makes."""
        command = [self.program("codex"), "app-server"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        calls = [
            ("initialize", {"clientInfo": {"name": "codex_tests", "version": "1"}}),
            ("thread/resume", {"threadId": self.session}),
            ("thread/compact/start", {"threadId": self.session}),
        ]
        with subprocess.Popen(
            ["timeout", str(PATIENCE_SECONDS), *command], cwd=self.project, env=self.variables, text=True, **pipes
        ) as server:
            messages = map(json.loads, server.stdout)
            for number, (method, params) in enumerate(calls):
                print(json.dumps({"id": number, "method": method, "params": params}), file=server.stdin, flush=True)
                answer = next(message for message in messages if message.get("id") == number)
                if "error" in answer:
                    raise RuntimeError(answer)
            next(message for message in messages if message.get("method") == "turn/completed")

    @staticmethod
    def asker_of(headers: dict[str, str], _: Json) -> str:
        about_turn = json.loads(headers["x-codex-turn-metadata"])
        if about_turn.get("request_kind") == "compaction":
            return "summary"
        return {"subagent": "subagent", "thread_title": "other"}.get(about_turn.get("thread_source"), "main")

    @staticmethod
    def tools_of(request: Json) -> set[str]:
        declared = [tool for item in history(request) for tool in item.get("tools", [])]
        members = [member for tool in declared for member in tool.get("tools", [tool])]
        return {*tool_names(request), *(member["name"] for member in members)}

    @staticmethod
    def shell(command: str) -> Reply:
        arguments = json.dumps({"cmd": command, "max_output_tokens": 10_000})
        return Reply(calls=[("exec", f"text((await tools.exec_command({arguments})).output)")])

    @staticmethod
    def delegation(task: str) -> list[Reply]:
        return [
            Reply(calls=[("collaboration.spawn_agent", {"task_name": "tables", "message": task})]),
            Reply(calls=[("collaboration.wait_agent", {"timeout_ms": PATIENCE_SECONDS * 1000})]),
        ]
