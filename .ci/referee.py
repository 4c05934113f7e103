"""Has the outside referee score a binary, and prints the figures that `cargo xtask eval --cross-check` takes.

It fails if the archive is not exact, or if repeated compaction drifts from a single one.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

MOST_DRIFT = 2.0
RECALL = ("closed-book", "with search")


def figures(measure: str) -> dict[str, float]:
    referee, binary = sys.argv[1:]
    scored = subprocess.run([sys.executable, referee, measure, "--bin", binary], stdout=subprocess.PIPE, check=True)
    found: dict[str, float] = json.loads(scored.stdout.splitlines()[-1])
    print(measure, found, file=sys.stderr)
    return found


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        cycles, once, next_use = pool.map(figures, ["cycles", "recall", "next-use"])
    if once["in archive"] != 100 or cycles["archive exact"] != 100:
        sys.exit("the archive lost or repeated something")
    if any(abs(once[name] - cycles[name]) > MOST_DRIFT for name in RECALL):
        sys.exit(f"repeated compaction is more than {MOST_DRIFT} points from a single one")
    print(json.dumps({name: once[name] for name in RECALL} | next_use))
