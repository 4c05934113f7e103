"""The real Gemini CLI, against a scripted model behind Google's rules."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from gemini_api import MODEL, Gemini, Seen
from hosts import DUMMY_KEY, INSTRUCTIONS, PATIENCE_SECONDS, Host, write_json
from model import NOTE_QUESTION, note
from process import Proxy
from replies import Reply

WINDOW = 60_000
RULE = "never touch the billing tables"
SEARCH = ("history_search", {"query": "replica port", "max_tokens": 300})
SUMMARY = "<state_snapshot>Some tables were read.</state_snapshot>"
QUIET = {
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "security": {"folderTrust": {"enabled": False}},
}


class GeminiCli:
    """In a scratch home and project, with tables of about 5,000 tokens to read. The second one names a port."""

    def __init__(self, folder: Path):
        self.home, self.project, self.archive = folder / "user", folder / "project", folder / "home"
        self.project.mkdir()
        self.variables = {"HOME": str(self.home), "PATH": os.environ["PATH"], "TMPDIR": str(folder), "LANG": "C.UTF-8"}
        self.variables["GEMINI_API_KEY"] = DUMMY_KEY
        self.configure(QUIET)
        (self.project / "GEMINI.md").write_text("\n".join(INSTRUCTIONS))
        for table in range(30):
            rows = [f"row {row} of table {table} is in order" for row in range(500)]
            rows[250] = "the replica listens on port 54917" if table == 1 else rows[250]
            (self.project / f"table{table}.txt").write_text("\n".join(rows))

    def configure(self, settings):
        write_json(self.home / ".gemini/settings.json", settings)

    def point_at(self, url, **settings):
        self.variables["GOOGLE_GEMINI_BASE_URL"] = url
        security = {**QUIET["security"], "auth": {"selectedType": "gemini-api-key"}}
        self.configure({**QUIET, "security": security, **settings})

    def run(self, *command):
        options = {"cwd": self.project, "env": self.variables, "stdin": subprocess.DEVNULL, "timeout": PATIENCE_SECONDS}
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done

    def throughline(self, *arguments):
        return self.run(os.environ["THROUGHLINE_BIN"], "--home", str(self.archive), *map(str, arguments))

    @staticmethod
    def command(prompt, *flags):
        return [Host.program("gemini"), "--model", MODEL, "--yolo", *flags, "--prompt", prompt]

    def exported(self):
        """The archive's one session."""
        [session] = json.loads(self.throughline("sessions", "--json").stdout)
        return self.throughline("export", "--session", session["session"], "--to", "gemini").stdout

    def log(self):
        return max((self.home / ".gemini/tmp").glob("*/chats/*.jsonl"), key=lambda path: path.stat().st_size)


@pytest.fixture
def cli(tmp_path):
    return GeminiCli(tmp_path)


@pytest.fixture
def gemini():
    with Gemini(window=10 * WINDOW) as server:
        server.asides = []

        def aside(path, seen):
            if NOTE_QUESTION in seen.text:
                return Reply(note(1))
            if "alt=sse" in path:
                return None
            server.asides.append(seen)
            return Reply(SUMMARY)

        server.aside = aside
        yield server
    assert server.rejections == []


def read(*tables):
    return Reply("", [("read_file", {"file_path": f"table{table}.txt"}) for table in tables])


def name_the_port(seen: Seen) -> Reply:
    """Answers from the newest results alone."""
    found = re.search(r"port (\d+)", json.dumps(seen.request["contents"][-1]))
    return Reply(f"It is {found[1] if found else 'unknown'}.")


def results_in(converted):
    parts = [part for content in json.loads(converted)["contents"] for part in content["parts"]]
    return [part["functionResponse"]["response"]["output"] for part in parts if "functionResponse" in part]


def assert_has_each_table_once_and_whole(results, count):
    assert [re.search(r"of table (\d+)", result)[1] for result in results] == [str(table) for table in range(count)]
    assert all(result.count("\n") >= 499 for result in results)


def test_a_long_task_through_the_proxy(cli, gemini, tmp_path):
    proxy = Proxy(tmp_path, gemini.url, ("--window", str(WINDOW)), {})
    try:
        cli.point_at(proxy.url)
        gemini.script.extend([read(0, 1), *map(read, range(2, 28)), Reply("Looking.", [SEARCH]), name_the_port])
        assert "It is 54917." in cli.run(*cli.command(f"Read every table, and {RULE}.")).stdout

        (cli.project / "GEMINI.md").write_text("\n".join([*INSTRUCTIONS, "- A new convention."]))
        gemini.script.extend([Reply("", [SEARCH, *read(28).calls]), name_the_port])
        assert "It is 54917." in cli.run(*cli.command("Check it again.", "--resume", "latest")).stdout
        compactions = proxy.metric("compactions_total")
    finally:
        assert proxy.stop() == 0

    assert 2 <= compactions <= 6
    assert gemini.asides == []
    assert RULE in gemini.accepted[-1].text
    assert all(line in gemini.accepted[-1].text for line in [*INSTRUCTIONS, "A new convention"])
    # The CLI has shortened old results in its own history by now, and that started no branch.
    assert re.search("tool_output_masked|Tool output collapsed", cli.log().read_text())
    assert_has_each_table_once_and_whole(results_in(cli.exported()), 29)
    assert_has_each_table_once_and_whole(results_in(cli.throughline("convert", cli.log(), "--to", "gemini").stdout), 29)

    # The log joins the proxy's session, and adds only the context that opens it and the last reply.
    assert re.findall(r"(\d+) new messages", cli.throughline("ingest", cli.log()).stdout) == ["2"]
    assert_has_each_table_once_and_whole(results_in(cli.exported()), 29)


def test_ingest_reads_a_log_past_the_clis_own_summary(cli, gemini):
    cli.point_at(gemini.url, model={"compressionThreshold": 0.04})
    gemini.script.extend(map(read, range(7)))
    cli.run(*cli.command(f"Read every table, and {RULE}."))
    gemini.script.extend(map(read, range(7, 9)))
    cli.run(*cli.command("Go on.", "--resume", "latest"))
    assert "<state_snapshot>Some tables" in gemini.accepted[-1].text

    for _ in range(2):
        cli.throughline("ingest", cli.home / ".gemini")
    assert "54917" in cli.throughline("search", "replica port").stdout
    exported = cli.exported()
    assert_has_each_table_once_and_whole(results_in(exported), 9)
    assert exported.count(RULE) == 1
    assert "state_snapshot" not in exported


def test_run_needs_nothing_but_a_key(cli, gemini):
    settings = (cli.home / ".gemini/settings.json").read_bytes()
    cli.variables["GOOGLE_GEMINI_BASE_URL"] = gemini.url
    gemini.script.extend([*map(read, range(12)), Reply("", [SEARCH]), name_the_port])
    done = cli.throughline("run", "--window", WINDOW, "--", *cli.command("Read every table."))
    assert "It is 54917." in done.stdout
    assert "<history-checkpoint>" in gemini.accepted[-1].text
    assert gemini.accepted[-1].headers["x-goog-api-key"] == DUMMY_KEY
    assert (cli.home / ".gemini/settings.json").read_bytes() == settings
