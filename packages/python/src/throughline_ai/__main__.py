"""`python -m throughline_ai` and `uvx throughline-ai` run the program."""

import os
import subprocess
import sys

from ._program import find_program
from .errors import ThroughlineError


def main() -> None:
    try:
        command = [find_program(), *sys.argv[1:]]
        if sys.platform == "win32":
            sys.exit(subprocess.call(command))
        os.execvp(command[0], command)
    except (ThroughlineError, OSError) as error:
        sys.exit(f"error: cannot run throughline: {error}")


if __name__ == "__main__":
    main()
