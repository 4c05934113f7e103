"""Where the `throughline` program is."""

import os
import shutil
import sys
from importlib import metadata
from pathlib import Path

from .errors import error_of

NAME = "throughline.exe" if sys.platform == "win32" else "throughline"


def find_program() -> str:
    """THROUGHLINE_BIN, else the program that was installed with this package, else the one on PATH."""
    found = os.environ.get("THROUGHLINE_BIN") or _installed() or shutil.which(NAME)
    if not found:
        remedy = "install the wheel of throughline-ai, or name the program in THROUGHLINE_BIN"
        raise error_of("process", f"cannot find the throughline program; {remedy}")
    return found


def _installed() -> str | None:
    try:
        files = metadata.files("throughline-ai") or []
    except metadata.PackageNotFoundError:
        files = []
    # `pip install --target` moves the program here after it has recorded another place.
    beside_package = Path(__file__).parent.parent / "bin" / NAME
    recorded = [Path(str(file.locate())) for file in files if file.name == NAME]
    return next((str(path.resolve()) for path in [beside_package, *recorded] if path.is_file()), None)
