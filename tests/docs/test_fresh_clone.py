"""The guides' installations, for real: in a clone of the last commit, with cargo, pip and npm.

They compile the workspace twice, so they run only with `-m fresh_clone`.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pages import REPOSITORY, blocks

pytestmark = pytest.mark.fresh_clone

SEARCH = "throughline compact {0} --session demo --budget 600\nthroughline search --session demo 'held batch'"
# What follows each page's installation. All of them find the batch.
PROOFS = {
    "agent.md": SEARCH.format("examples/invoice-bug.json"),
    "command-line.md": SEARCH.format("examples/invoice-bug.json"),
    "python.md": "cp ../../first.py . && python first.py",
    "typescript.md": SEARCH.replace("throughline", "npx --offline throughline").format("invoice-bug.json"),
    "rust.md": "",
}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fresh") / "work/throughline"
    subprocess.run(["git", "clone", "--quiet", REPOSITORY, folder], check=True)
    return folder


@pytest.mark.parametrize("name", PROOFS)
def test_the_installation_works(clone, name, tmp_path):
    page = list(blocks((REPOSITORY / "docs/guides" / name).read_text()))
    script = ["rm -rf ../my-agent"]
    for block in page:
        is_ours = any(Path(__file__).name in suite for suite in block.marked("run by"))
        if is_ours or block.text.startswith("mkdir ../my-agent"):
            script.append(block.text)
        for file in block.marked("file"):
            (clone.parents[1] / file).write_text(block.text)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    for variable in ("THROUGHLINE_BIN", "THROUGHLINE_STORE", "THROUGHLINE_CONFIG", "CARGO_TARGET_DIR"):
        variables.pop(variable, None)
    variables |= {
        "HOME": str(tmp_path),
        "THROUGHLINE_HOME": str(tmp_path / "archive"),
        "CARGO_HOME": os.environ.get("CARGO_HOME", str(Path.home() / ".cargo")),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "CARGO_INSTALL_ROOT": str(tmp_path),
        "PATH": f"{tmp_path}/bin:{tmp_path}/venv/bin:{os.environ['PATH']}",
    }
    command = ["bash", "-e", "-c", "\n".join([*script, PROOFS[name]])]
    done = subprocess.run(command, cwd=clone, env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-4000:]
    assert "B-4471" in done.stdout
