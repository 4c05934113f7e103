"""Makes the README's picture: the real Claude Code at a compaction. CONTRIBUTING.md has the command."""

from io import StringIO
from pathlib import Path

import pytest
from rich.console import Console
from rich.text import Text

from hosts import ClaudeCode, Host
from model import Model
from replies import Reply
from screen import Screen

PICTURE = Path(__file__).parents[2] / "docs/screen.svg"
COLUMNS, ROWS = 110, 34
NIGHTS = range(1, 26)
REQUEST = "Read the nightly billing logs, and find out why some invoices are off by a cent."
FINDING = "Tax is rounded on each line, while the ledger rounds once on the total."
NOTE = "The goal is to find why invoices are off by a cent. The logs so far agree with the ledger. Next: read the rest."
# Few fonts have Claude Code's marks.
LOOKALIKES = str.maketrans("⎿⏵⏺", "└▸●")
# Rich's own template loads a font from the network.
TEMPLATE = """\
<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img">
<style>
.{unique_id}-matrix {{ font-family: Menlo, Consolas, "DejaVu Sans Mono", monospace; font-size: {char_height}px }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


def read_log(host: Host, night: int) -> Reply:
    invoices = range(20_000 + 450 * night, 20_450 + 450 * night)
    lines = (f"INFO invoice {number} written, {number % 7 + 1} lines, ledger agrees" for number in invoices)
    (host.project / f"night-{night}.log").write_text("\n".join(lines))
    return host.shell(f"cat night-{night}.log")


def draw(ansi: str) -> str:
    console = Console(record=True, width=COLUMNS, file=StringIO())
    console.print(Text.from_ansi(ansi.translate(LOOKALIKES)), no_wrap=True, crop=True)
    return console.export_svg(title="claude", code_format=TEMPLATE, unique_id="screen")


@pytest.mark.parametrize("host", [ClaudeCode], indirect=True)
def test_draw_the_picture(host: Host, model: Model, launch: tuple[str, ...]) -> None:
    host.point_at(model.url)
    model.checks_signatures = False
    model.scripts["main"].extend([*(read_log(host, night) for night in NIGHTS), Reply(FINDING)])
    model.scripts["note"].append(Reply(NOTE))

    screen = Screen(host, [*launch, "run", "--compact-at", "160k", "--", *host.interactive()])
    try:
        screen.tmux("resize-window", "-x", str(COLUMNS), "-y", str(ROWS))
        # Without this, Claude Code shows a hint about tmux.
        screen.tmux("set", "-g", "focus-events", "on")
        screen.wait_for(host.ready)
        screen.enter(REQUEST)
        screen.wait_for(FINDING)
        screen.enter("/throughline")
        assert "compacted" in screen.wait_for("The largest:")
        PICTURE.write_text(draw(screen.tmux("capture-pane", "-p", "-e").rstrip()))
    finally:
        screen.close()
