"""Puts the `throughline` program into the wheel.

It is built with cargo, unless THROUGHLINE_WHEEL_BINARY names one. THROUGHLINE_WHEEL_PLATFORM is its platform tag.
"""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILD = ["build", "--locked", "--release", "--workspace", "--bin", "throughline"]
AS_JSON = "--message-format=json-render-diagnostics"


class ProgramHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        program = Path(os.environ.get("THROUGHLINE_WHEEL_BINARY") or self._build()).resolve(strict=True)
        this_platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        platform = os.environ.get("THROUGHLINE_WHEEL_PLATFORM") or this_platform
        build_data["shared_scripts"][str(program)] = "throughline.exe" if platform.startswith("win") else "throughline"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"

    def _build(self) -> str:
        cargo = shutil.which("cargo")
        if cargo is None:
            raise SystemExit("building throughline-ai from source needs Rust's cargo on PATH; or install its wheel")
        built = subprocess.run([cargo, *BUILD, AS_JSON], cwd=self.root, stdout=subprocess.PIPE, check=True)
        messages = [json.loads(line) for line in built.stdout.splitlines()]
        return str(next(message["executable"] for message in reversed(messages) if message.get("executable")))
