import dataclasses
import json
import subprocess
from pathlib import Path

DRIVER = Path(__file__).parent.parent / "node/agent.ts"


def converse(plan):
    given = json.dumps(dataclasses.asdict(plan))
    done = subprocess.run(["node", DRIVER], input=given, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    assert "ThroughlineWarning" not in done.stderr
    return json.loads(done.stdout)
