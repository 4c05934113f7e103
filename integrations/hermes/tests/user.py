"""A user with a scratch home, no provider's variables, and Hermes pointed at the scripted model."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from model import WINDOW, Json, Model

SETTINGS = """\
model:
  default: scripted
  provider: custom
  base_url: http://127.0.0.1:{port}/v1
  context_length: {window}  # so that Hermes asks nobody
compression:
  in_place: {in_place}
auxiliary:
  compression:
    context_length: {window}
model_catalog:
  enabled: false
security:
  tirith_enabled: false
  allow_lazy_installs: false
"""


def program() -> str:
    return str(Path(os.environ["THROUGHLINE_BIN"]).resolve())


class User:
    def __init__(self, folder: Path, model: Model) -> None:
        self.model = model
        self.home = folder / "home"
        self.hermes = self.home / "hermes home"
        self.project = folder / "project"
        self.variables = {"HOME": str(self.home), "HERMES_HOME": str(self.hermes), "PATH": os.defpath}
        self._port = model.server_port
        self.hermes.mkdir(parents=True)
        self.project.mkdir()

    def install(self, in_place: bool = False) -> None:
        settings = SETTINGS.format(port=self.model.server_port, window=WINDOW, in_place=json.dumps(in_place))
        (self.hermes / "config.yaml").write_text(settings)
        self.throughline("install", "hermes")

    @contextmanager
    def through_proxy(self) -> Iterator[None]:
        upstream = f"http://127.0.0.1:{self.model.server_port}"
        command = [program(), "proxy", "--listen", "127.0.0.1:0", "--upstream", upstream, "--window", "32k"]
        with subprocess.Popen(command, env=self.variables, stderr=subprocess.PIPE, text=True) as proxy:
            try:
                assert proxy.stderr is not None
                url = next(line for line in proxy.stderr if line.startswith("listening on")).split()[-1]
                self._port = int(url.rpartition(":")[2])
                self.throughline("install", "hermes", "--proxy", url)
                yield
            finally:
                proxy.terminate()

    def throughline(self, *arguments: str, given: str = "") -> str:
        return self._run([program(), *arguments], given)

    def json(self, *arguments: str) -> Any:
        return json.loads(self.throughline(*arguments))

    def converse(self, turns: list[str], script: list[Json], resume: str | None = None) -> Json:
        self.model.script = iter(script)
        plan, outcome = self.home / "plan.json", self.home / "outcome.json"
        plan.write_text(json.dumps({"port": self._port, "turns": turns, "resume": resume}))
        self._run([sys.executable, str(Path(__file__).with_name("drive.py")), str(plan), str(outcome)])
        result: Json = json.loads(outcome.read_text())
        assert result["strays"] == []
        assert next(self.model.script, None) is None, result
        return result

    def _run(self, command: list[str], given: str = "") -> str:
        done = subprocess.run(
            command, input=given, env=self.variables, cwd=self.project, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
