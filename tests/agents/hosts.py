"""The real agents, each in a scratch home and project."""

import json
import os
import subprocess
import uuid
from abc import ABC, abstractmethod
from itertools import takewhile
from pathlib import Path
from urllib.request import Request, urlopen

from replies import Reply
from rules import Json, history, tool_names

PATIENCE_SECONDS = 300
DUMMY_KEY = "dummy-key"
# Claude Code and Codex run with their default models. The others take a model of ours, with this window.
SMALL_WINDOW = 100_000

# Long enough that excerpts could not hold them by chance.
INSTRUCTIONS = [f"- Convention {at}: module {at * 37} belongs to team {at % 9}, who review it." for at in range(120)]


def write_json(path: Path, value: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


class Host(ABC):
    name: str
    instructions_file: str
    # Within the user's home.
    settings_file: str
    logs_path: str
    flags_to_compact_early: tuple[str, ...] = ()
    tool_prefix = ""
    # What its screen shows once it takes a prompt.
    ready = ""

    def __init__(self, folder: Path) -> None:
        self.home, self.project = folder / "user", folder / "project"
        self.settings, self.logs = self.home / self.settings_file, self.home / self.logs_path
        self.home.mkdir()
        self.project.mkdir()
        self.variables = {"HOME": str(self.home), "PATH": os.environ["PATH"], "TMPDIR": str(folder), "LANG": "C.UTF-8"}
        (self.project / self.instructions_file).write_text("\n".join(["# Conventions", *INSTRUCTIONS, ""]))
        self.run("git", "init", "--quiet")
        self.flags: tuple[str, ...] = ()
        # What stands before the program on its command line.
        self.launcher: tuple[str, ...] = ()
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
        self.stderr = done.stderr
        return done.stdout

    def serving(self, command: list[str]) -> subprocess.Popen[str]:
        """Starts a program that talks in lines, and ends with its input."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        limited = ["timeout", str(PATIENCE_SECONDS), *command]
        return subprocess.Popen(limited, cwd=self.project, env=self.variables, text=True, **pipes)

    @staticmethod
    def program(name: str) -> str:
        """The fresh copy, never one that is on this machine's path."""
        return str(Path(os.environ["THROUGHLINE_TEST_AGENTS"]) / name)

    def interactive(self) -> list[str]:
        """The command that opens its screen, with no question first."""
        return [self.program(self.name)]

    def begin_anew(self) -> None:
        self.has_begun = False

    def search(self, query: str) -> Reply:
        return self.call("history_search", query=query)

    def call(self, tool: str, **arguments: object) -> Reply:
        """The reply that calls an installed recovery tool."""
        return Reply(calls=[(f"{self.tool_prefix}{tool}", arguments)])

    @abstractmethod
    def point_at(self, url: str) -> None:
        """Sets the model's address as a user of a gateway would."""

    @abstractmethod
    def prompt(self, text: str) -> str:
        """Starts the program, which resumes the conversation if there is one, and gives its last words."""

    @abstractmethod
    def fork(self, text: str) -> str:
        """The same in a copy of the conversation, which is the conversation from then on."""

    @abstractmethod
    def compact(self, focus: str = "") -> str:
        """The host's own /compact. It gives what the host printed."""

    @staticmethod
    @abstractmethod
    def asker_of(headers: dict[str, str], request: Json) -> str:
        """See `model.Seen`."""

    @staticmethod
    def tools_of(request: Json) -> set[str]:
        """The names of the tools that the model can call."""
        return set(tool_names(request))

    @staticmethod
    @abstractmethod
    def shell(command: str) -> Reply:
        """The reply that runs a command."""

    @staticmethod
    def delegation(_: str) -> list[Reply]:
        """The replies that start a subagent and wait for it. There are none where the host has no subagents."""
        return []


class ClaudeCode(Host):
    name = "claude-code"
    instructions_file = "CLAUDE.md"
    settings_file, logs_path = ".claude/settings.json", ".claude/projects"
    tool_prefix = "mcp__throughline__"
    flags_to_compact_early = ("--autocompact", "100k")
    ready = "❯"  # noqa: RUF001

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.session = str(uuid.uuid4())
        switches = ["TELEMETRY", "AUTOUPDATER", "ERROR_REPORTING"]
        self.variables |= {f"DISABLE_{switch}": "1" for switch in switches}
        self.variables |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "ANTHROPIC_API_KEY": DUMMY_KEY}

    def point_at(self, url: str) -> None:
        self.variables["ANTHROPIC_BASE_URL"] = url

    def interactive(self) -> list[str]:
        answered = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [DUMMY_KEY]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        write_json(self.home / ".claude.json", answered)
        return [self.program("claude"), "--allowedTools", "Bash,Skill"]

    def prompt(self, text: str) -> str:
        which = "--resume" if self.has_begun else "--session-id"
        self.has_begun = True
        return self.converse(text, which, self.session)

    def converse(self, text: str, *which: str) -> str:
        flags = ["--allowedTools", "Bash,mcp__throughline__history_pin", *self.flags, *which]
        return self.run(*self.launcher, self.program("claude"), *flags, "-p", text)

    def fork(self, text: str) -> str:
        parent, self.session = self.session, str(uuid.uuid4())
        return self.converse(text, "--resume", parent, "--fork-session", "--session-id", self.session)

    def compact(self, focus: str = "") -> str:
        with_notices = ["--output-format", "stream-json", "--verbose"]
        return self.converse(f"/compact {focus}".strip(), "--resume", self.session, *with_notices)

    def begin_anew(self) -> None:
        self.session, self.has_begun = str(uuid.uuid4()), False

    def move_gateway(self, url: str) -> None:
        """Names the model's address in the settings, which outrank the variable."""
        del self.variables["ANTHROPIC_BASE_URL"]
        write_json(self.settings, {"env": {"ANTHROPIC_BASE_URL": url}})

    @staticmethod
    def asker_of(headers: dict[str, str], request: Json) -> str:
        last = [message for message in history(request) if message["role"] == "user"][-1]
        if "Respond with TEXT ONLY" in json.dumps(last):
            return "summary"
        if not request.get("tools"):
            return "other"
        return "subagent" if "x-claude-code-agent-id" in headers else "main"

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
    settings_file, logs_path = ".codex/config.toml", ".codex/sessions"
    flags_to_compact_early = ("-c", "model_auto_compact_token_limit=60000")
    trusts_hooks = True

    def point_at(self, url: str) -> None:
        self.variables["SCRIPTED_KEY"] = DUMMY_KEY
        (self.home / ".codex").mkdir()
        self.settings.write_text(f"""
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

    def move_gateway(self, url: str) -> None:
        """Names the model's address for the built-in provider."""
        self.variables["CODEX_API_KEY"] = DUMMY_KEY
        own_provider = 'model_provider = "scripted"'
        self.settings.write_text(self.settings.read_text().replace(own_provider, f'openai_base_url = "{url}/v1"'))

    def call(self, tool: str, **arguments: object) -> Reply:
        return Reply(calls=[("exec", f"text(await tools.mcp__throughline__{tool}({json.dumps(arguments)}))")])

    def prompt(self, text: str) -> str:
        return self.converse(text, *(["resume", self.session] if self.has_begun else []))

    def fork(self, text: str) -> str:
        return self.converse(text, "fork", self.session)

    def converse(self, text: str, *which: str) -> str:
        flags = ["--json", *(["--dangerously-bypass-hook-trust"] if self.trusts_hooks else []), *self.flags]
        output = self.run(*self.launcher, self.program("codex"), "exec", *flags, *which, text)
        events = [json.loads(line) for line in output.splitlines()]
        self.session, self.has_begun = events[0]["thread_id"], True
        said = [event["item"]["text"] for event in events if event.get("item", {}).get("type") == "agent_message"]
        return said[-1]

    def compact(self, _: str = "") -> str:
        """Only the terminal interface has /compact, so this makes the call that it makes."""
        calls = [
            ("initialize", {"clientInfo": {"name": "codex_tests", "version": "1"}}),
            ("thread/resume", {"threadId": self.session}),
            ("thread/compact/start", {"threadId": self.session}),
        ]
        with self.serving([self.program("codex"), "app-server"]) as server:
            messages = map(json.loads, server.stdout)
            for number, (method, params) in enumerate(calls):
                print(json.dumps({"id": number, "method": method, "params": params}), file=server.stdin, flush=True)
                answer = next(message for message in messages if message.get("id") == number)
                if "error" in answer:
                    raise RuntimeError(answer)
            return json.dumps(next(message for message in messages if message.get("method") == "turn/completed"))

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


class Pi(Host):
    name = "pi"
    instructions_file = "AGENTS.md"
    settings_file, logs_path = ".pi/agent/models.json", ".pi/agent/sessions"
    ready = "scripted"
    api = "anthropic-messages"
    window = SMALL_WINDOW

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.variables |= {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"}

    def point_at(self, url: str) -> None:
        model = {"id": "scripted", "contextWindow": self.window, "maxTokens": 8_000, "input": ["text", "image"]}
        provider = {"baseUrl": url, "api": self.api, "apiKey": DUMMY_KEY, "models": [model]}
        write_json(self.settings, {"providers": {"scripted": provider}})

    def command(self, *arguments: str) -> list[str]:
        which = ["--session", self.session] if self.has_begun else []
        model = ["--provider", "scripted", "--model", "scripted"]
        return [*self.launcher, self.program("pi"), *model, *which, *arguments]

    def interactive(self) -> list[str]:
        return self.command()

    def prompt(self, text: str) -> str:
        return self.converse(self.command("--mode", "json", "-p", text))

    def converse(self, command: list[str]) -> str:
        events = [json.loads(line) for line in self.run(*command).splitlines()]
        self.session, self.has_begun = events[0]["id"], True
        last = [event["message"] for event in events if event["type"] == "message_end"][-1]
        return "".join(part.get("text", "") for part in last["content"])

    def fork(self, text: str) -> str:
        parent, self.has_begun = self.session, False
        return self.converse(self.command("--fork", parent, "--mode", "json", "-p", text))

    def compact(self, focus: str = "") -> str:
        """Only the terminal interface has /compact, so this makes the call that it makes."""
        with self.serving(self.command("--mode", "rpc")) as server:
            print(json.dumps({"type": "compact", "customInstructions": focus}), file=server.stdin, flush=True)
            return "".join(takewhile(lambda line: json.loads(line).get("command") != "compact", server.stdout))

    @staticmethod
    def asker_of(_: dict[str, str], request: Json) -> str:
        return "main" if request.get("tools") else "summary"

    @staticmethod
    def shell(command: str) -> Reply:
        return Reply(calls=[("bash", {"command": command})])


class Opencode(Host):
    name = "opencode"
    instructions_file = "AGENTS.md"
    settings_file, logs_path = ".config/opencode/opencode.json", ".local/share/opencode/opencode.db"
    ready = "Ask anything"
    window = SMALL_WINDOW

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE"]
        self.variables |= {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
        # With any plugin it first asks npm for a package of its own, and would wait for that through every retry.
        self.variables["npm_config_offline"] = "true"

    def point_at(self, url: str) -> None:
        provider = {
            "options": {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY},
            "models": {"scripted": {"limit": {"context": self.window, "output": 8_000}}},
        }
        settings = {"model": "anthropic/scripted", "provider": {"anthropic": provider}}
        write_json(self.settings, settings)

    def prompt(self, text: str, *flags: str) -> str:
        which = ["--session", self.session] if self.has_begun else []
        output = self.run(self.program("opencode"), "run", "--format", "json", *which, *flags, text)
        events = [json.loads(line) for line in output.splitlines()]
        self.session, self.has_begun = events[0]["sessionID"], True
        return [event["part"]["text"] for event in events if event["type"] == "text"][-1]

    def fork(self, text: str) -> str:
        return self.prompt(text, "--fork")

    def compact(self, _: str = "") -> str:
        """Only the terminal interface has /compact, so this makes the call that it makes."""
        with self.serving([self.program("opencode"), "serve", "--hostname", "127.0.0.1"]) as server:
            try:
                url = next(line for line in server.stdout if "http://" in line).split()[-1]
                model = json.dumps({"providerID": "anthropic", "modelID": "scripted"}).encode()
                call = Request(f"{url}/session/{self.session}/summarize", model, {"content-type": "application/json"})
                with urlopen(call, timeout=PATIENCE_SECONDS) as reply:
                    return reply.read().decode()
            finally:
                server.terminate()

    @staticmethod
    def asker_of(headers: dict[str, str], request: Json) -> str:
        if request.get("tools"):
            return "subagent" if "x-parent-session-id" in headers else "main"
        return "other" if "title" in json.dumps(request["system"])[:200] else "summary"

    @staticmethod
    def shell(command: str) -> Reply:
        return Reply(calls=[("bash", {"command": command, "description": "Reads a table"})])

    @staticmethod
    def delegation(task: str) -> list[Reply]:
        return [Reply(calls=[("task", {"description": "Read tables", "prompt": task, "subagent_type": "general"})])]
