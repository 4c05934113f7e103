"""The plugins of pi and opencode against their hosts' own types. Claude Code checks its plugin in `test_installed`."""

import os
import shutil
import subprocess
from pathlib import Path

INTEGRATIONS = Path(__file__).parents[2] / "integrations"


def test_the_plugins_agree_with_the_types_of_their_hosts(tmp_path):
    programs = Path(os.environ["THROUGHLINE_TEST_AGENTS"])
    for folder in ("pi", "opencode", "shared"):
        shutil.copytree(INTEGRATIONS / folder, tmp_path / folder)
    shutil.copy(INTEGRATIONS / "tsconfig.json", tmp_path)
    (tmp_path / "node_modules").symlink_to(programs.parent)

    checked = subprocess.run([programs / "tsc"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert checked.returncode == 0, checked.stdout + checked.stderr
