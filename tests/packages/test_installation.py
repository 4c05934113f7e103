"""What `cargo xtask dist` made, as it is installed."""

import os
import shutil
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import pytest
import throughline_ai

HERE = Path(__file__).parent
VERSION = f"throughline {throughline_ai.__version__}\n"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, cwd=HERE, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_these_tests_run_on_the_installed_wheel_without_rust():
    assert "site-packages" in throughline_ai.__file__
    assert [shutil.which("cargo"), shutil.which("rustc"), os.environ.get("THROUGHLINE_BIN")] == [None] * 3
    assert all("extra ==" in requirement for requirement in metadata.requires("throughline-ai"))


@pytest.mark.parametrize("command", [["throughline"], ["throughline-ai"], ["npx", "--offline", "throughline-ai"]])
def test_each_package_has_the_command_and_passes_on_its_exit_code(command):
    assert run(*command, "--version") == VERSION
    assert subprocess.run([*command, "--no-such-flag"], capture_output=True, cwd=HERE).returncode == 2


def test_the_client_finds_its_program_in_an_environment_that_is_not_activated(tmp_path):
    code = "from throughline_ai import Throughline; print(Throughline().sessions())"
    assert run(sys.executable, "-c", code, env={"HOME": str(tmp_path), "PATH": ""}) == "[]\n"


def test_the_archive_holds_the_program(tmp_path):
    [archive] = (HERE / "../dist").glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    [program] = tmp_path.glob("*/throughline")
    assert run(program, "--version") == VERSION


def test_the_release_workflows_own_trials():
    run(sys.executable, "smoke/smoke.py")
    run("node", "smoke/smoke.mjs")


def test_the_typescript_client():
    assert "# fail 0" in run("node", "--test", "--test-reporter=tap", "node/*.test.ts")


def test_a_users_typescript_checks_against_the_installed_types():
    run("node_modules/.bin/tsc", "--project", "node")
