"""Follows a page as its reader would: in one shell, in a scratch home."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from pages import REPOSITORY, Block, Command, PageError, blocks, commands, first_missing, shows

PATIENCE_SECONDS = 180
SHOWN_DATABASE = "postgres://throughline@db.internal/archive"
# A page sees only these of the machine's programs, so it cannot start an agent or a build.
TOOLS = ("bash", "cat", "chmod", "cp", "curl", "grep", "head", "jq", "mkdir", "sleep", "tail", "wc")
RUNNERS = {"python": "python", "ts": "node"}
TYPE_CHECK = "tsc --noEmit --strict --skipLibCheck --module nodenext --types node"
END = "end of a command, with status"


def required(variable: str) -> str:
    if not os.environ.get(variable):
        raise PageError(f"this page needs {variable}; see CONTRIBUTING.md")
    return os.environ[variable]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def new_database() -> str:
    server = required("THROUGHLINE_TEST_POSTGRES")
    name = f"docs_{uuid.uuid4().hex}"
    subprocess.run(["psql", "--no-psqlrc", "--quiet", server, "--command", f"CREATE DATABASE {name}"], check=True)
    return urlsplit(server)._replace(path=f"/{name}").geturl()


def check_quotation(block: Block, name: str) -> None:
    source = (REPOSITORY / name).read_text()
    if name.startswith("docs/guides/"):
        source = "".join(other.text for other in blocks(source))
    elif not name.endswith(".rs"):
        raise PageError(f"line {block.line}: {name} is neither Rust nor a guide, so nothing runs it")
    if missing := first_missing(block.text, source):
        raise PageError(f"line {block.line}: {name} does not have this line there: {missing}")


def check_suite(block: Block, mark: str) -> None:
    name, _, words = mark.partition(" ")
    suite = REPOSITORY / name
    if not (words and suite.is_file() and words in suite.read_text()):
        raise PageError(f"line {block.line}: {name} does not hold {words!r}")


def only_parsing(block: Block) -> list[Command]:
    """Commands that do nothing, but fail on a subcommand or flag that the program lacks."""
    if block.language not in ("console", "sh"):
        return []
    ours = (command for command in commands(block) if command.text.startswith("throughline "))
    return [
        Command(command.line, re.split(r" (?:--|&&|[#&|>])(?: |$)", command.text)[0] + " --help", None)
        for command in ours
    ]


class Reader:
    def __init__(self, folder: Path, model_url: str) -> None:
        self.folder = folder.resolve()
        self.home = self.folder / "you"
        self.program = Path(required("THROUGHLINE_BIN")).resolve()
        shutil.copytree(REPOSITORY / "examples", self.home / "throughline/examples")
        self.tools = self.folder / "bin"
        self.tools.mkdir()
        (self.tools / "throughline").symlink_to(self.program)
        for name in TOOLS:
            if found := shutil.which(name):
                (self.tools / name).symlink_to(found)

        address = f"127.0.0.1:{free_port()}"
        self.stand_ins = {
            "/home/you/.cargo/bin/throughline": str(self.program),
            "/home/you": str(self.home),
            "127.0.0.1:8787": address,
            "https://api.openai.com": model_url,
        }
        self.variables = {
            "HOME": str(self.home),
            "PATH": str(self.tools),
            "TMPDIR": str(self.folder),
            "LANG": "C.UTF-8",
            "THROUGHLINE_LISTEN": address,
            "OPENAI_BASE_URL": f"{model_url}/v1",
            "OPENAI_API_KEY": "dummy-key",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "http_proxy": model_url,
            "https_proxy": model_url,
            "no_proxy": "127.0.0.1",
        }

    def follow(self, page: Iterable[Block]) -> None:
        """Raises a `PageError` with every command that did not do what the page says."""
        page = list(page)
        steps = [command for at, block in enumerate(page) for command in self.steps_of(block, page[at + 1 :])]
        results = self.run(steps)
        faults = []
        for at, (command, (output, status)) in enumerate(zip(steps, results, strict=False)):
            status_is_shown = at + 1 < len(steps) and steps[at + 1].text == "echo $?"
            failed = status != 0 and not status_is_shown
            if failed or (command.shown is not None and not shows(command.shown, output)):
                faults.append(f"line {command.line}, exit code {status}. The real output:\n$ {command.text}\n{output}")
        if len(results) < len(steps):
            unfinished = steps[len(results)]
            faults.append(f"line {unfinished.line}: this did not finish:\n$ {unfinished.text}")
        if faults:
            raise PageError("\n".join(faults))

    def steps_of(self, block: Block, later: list[Block]) -> list[Command]:
        for name in block.marked("given"):
            if name != "claude-code-log":
                raise PageError(f"line {block.line}: {name} cannot be given")
            self.write_claude_code_log()
        if suites := block.marked("run by"):
            for suite in suites:
                check_suite(block, suite)
            return only_parsing(block)
        if sources := block.marked("from"):
            for source in sources:
                check_quotation(block, source)
            return []
        if names := block.marked("file"):
            return self.saving(block, names[0], later)
        if block.language in ("console", "sh"):
            return commands(block)
        raise PageError(f"line {block.line}: nothing checks this block; see CONTRIBUTING.md for the marks")

    def saving(self, block: Block, name: str, later: list[Block]) -> list[Command]:
        saved = self.folder / f"block-{block.line}"
        saved.write_text(self.for_real(block.text))
        steps = [Command(block.line, f"cp {shlex.quote(str(saved))} {name}", [])]
        if block.language == "rust":
            raise PageError(f"line {block.line}: Rust is not built here; quote an example or a doctest")
        if runner := RUNNERS.get(block.language):
            if not any(f"{runner} {name}" in other.text and not other.marked("run by") for other in later):
                raise PageError(f"line {block.line}: no later command runs {name}")
            self.use_packages()
        if block.language == "ts":
            steps.append(Command(block.line, f"{TYPE_CHECK} {name}", []))
        return steps

    def use_packages(self) -> None:
        """Makes it as if the reader had installed the packages, from what `.ci/packages` left."""
        packages = Path(required("THROUGHLINE_TEST_PACKAGES")).resolve()
        modules = self.home / "node_modules"
        if not modules.exists():
            modules.symlink_to(packages / "tests/node_modules", target_is_directory=True)
            self.variables["PATH"] += f":{packages}/venv/bin:{modules}/.bin"

    def write_claude_code_log(self) -> None:
        example = REPOSITORY / "examples/invoice-bug.json"
        convert = [str(self.program), "convert", str(example), "--to", "anthropic"]
        converted = subprocess.run(convert, env=self.variables, capture_output=True, check=True)
        session = "5f0c2a9e-7b1d-4e36-9c58-d41a6e03b7f2"
        lines = []
        for at, message in enumerate(json.loads(converted.stdout)["messages"]):
            record = {
                "type": message["role"],
                "uuid": f"record-{at}",
                "parentUuid": f"record-{at - 1}" if at else None,
                "sessionId": session,
                "cwd": "/srv/shop",
                "timestamp": f"2026-03-02T09:{at:02}:00.000Z",
                "message": message,
            }
            lines.append(json.dumps(record) + "\n")
        log = self.home / f".claude/projects/-srv-shop/{session}.jsonl"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text("".join(lines))

    def for_real(self, text: str) -> str:
        if SHOWN_DATABASE in text and SHOWN_DATABASE not in self.stand_ins:
            self.stand_ins[SHOWN_DATABASE] = new_database()
        for shown, real in self.stand_ins.items():
            text = text.replace(shown, real)
        if stray := re.search(r"\w+://(?!([\w:]+@)?(127\.0\.0\.1|localhost)[:/])\S+", text):
            raise PageError(f"{stray[0]} has no stand-in")
        text = re.sub(r"cargo run (--quiet )?--bin throughline --", "throughline", text)
        return re.sub(r"cargo run -p \S+ --example ", lambda _: f"{self.program.parent}/examples/", text)

    def as_shown(self, output: str) -> str:
        for shown, real in self.stand_ins.items():
            output = output.replace(real, shown)
        return output

    def run(self, steps: list[Command]) -> list[tuple[str, int]]:
        """The output and exit code of each command that finished."""
        # The subshell hands the exit code on to an `echo $?`.
        ending = f'status=$?; echo "{END} $status"; (exit $status)'
        script = "".join(f"{self.for_real(command.text)}\n{ending}\n" for command in steps)
        transcript = self.folder / "transcript"
        with transcript.open("w") as output:
            shell = subprocess.Popen(
                ["bash", "--norc", "-o", "pipefail", "-c", script],
                cwd=self.home / "throughline",
                env=self.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        with suppress(subprocess.TimeoutExpired):
            shell.wait(PATIENCE_SECONDS)
        # This also ends what the page left running in the background.
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
        results = re.findall(rf"(.*?){END} (\d+)\n", self.as_shown(transcript.read_text()), flags=re.DOTALL)
        return [(printed, int(status)) for printed, status in results]
