"""The proxy as a user runs it."""

import http.client
import os
import re
import subprocess
import time
from pathlib import Path

PATIENCE_SECONDS = 120


class Proxy:
    def __init__(self, folder: Path, upstream: str, flags: tuple[str, ...], variables: dict[str, str]) -> None:
        self.home, self.log = folder / "home", folder / "log"
        self.command = [str(Path(os.environ["THROUGHLINE_BIN"]).resolve()), "--home", str(self.home), "proxy"]
        self.command += ["--upstream", upstream, "--log", "debug", *flags]
        self.environment = {"HOME": str(folder), **variables}
        self.port = 0
        self.start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def start(self) -> None:
        """A second start takes the same port."""
        with self.log.open("w") as log:
            command = [*self.command, "--listen", f"127.0.0.1:{self.port}"]
            self.process = subprocess.Popen(command, env=self.environment, stderr=log)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"listening on http://127.0.0.1:(\d+)\n", self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"exit code {self.process.wait()}: {self.log.read_text()}")
            time.sleep(0.02)
        self.port = int(found[1])

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def metric(self, name: str) -> float:
        """The sum over all labels."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        return sum(map(float, re.findall(rf"^throughline_{name}(?:{{.*}})? (\S+)$", text, re.MULTILINE)))
