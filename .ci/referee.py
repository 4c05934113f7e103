"""Has the outside scorers score a binary, and prints the figures that `cargo xtask eval --cross-check` takes.

It fails if the archive is not exact, or if repeated compaction drifts from a single one.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MOST_DRIFT = 2.0
RECALL = ("closed-book", "with search")
MEASURES = (
    ("referee.py", "cycles"),
    ("referee.py", "recall"),
    ("carry_on.py", "hand-over"),
    ("carry_on.py", "next-edit"),
    ("carry_on.py", "next-value"),
)


def figures(scorer_and_measure: tuple[str, str]) -> dict[str, float]:
    tools, binary = sys.argv[1:]
    scorer, measure = scorer_and_measure
    command = [sys.executable, str(Path(tools) / scorer), measure, "--bin", binary]
    scored = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    found: dict[str, float] = json.loads(scored.stdout.splitlines()[-1])
    print(measure, found, file=sys.stderr)
    return found


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        cycles, once, hand_over, next_edit, next_value = pool.map(figures, MEASURES)
    if once["in archive"] != 100 or cycles["archive exact"] != 100:
        sys.exit("the archive lost or repeated something")
    if any(abs(once[name] - cycles[name]) > MOST_DRIFT for name in RECALL):
        sys.exit(f"repeated compaction is more than {MOST_DRIFT} points from a single one")
    every = once | hand_over | next_edit | next_value
    print(json.dumps({name: every[name] for name in (*RECALL, "hand-over", "next edit", "next value")}))
