"""What a release's manual shows must still work, whatever it now prints. `cargo xtask examples` runs this."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace

import pytest

from pages import GAP, REPOSITORY, Block, Command, blocks, commands
from reader import Reader, only_parsing


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=REPOSITORY, capture_output=True, text=True, check=True).stdout


def released_pages() -> Iterator[str]:
    for commit in os.environ.get("THROUGHLINE_TEST_RELEASES", "").split():
        for name in git("ls-tree", "-r", "--name-only", commit, "README.md", "docs").split():
            if name.endswith(".md") and any(blocks(git("show", f"{commit}:{name}"))):
                yield f"{commit}:{name}"


def with_any_output(block: Block, steps: list[Command]) -> Block:
    """A block of these commands, of which only the exit codes count."""
    lines = []
    for step in steps:
        shown = step.shown if step.text == "echo $?" and step.shown else [GAP]
        lines += [f"$ {step.text}", *shown]
    given = tuple(mark for mark in block.marks if mark[0] == "given")
    return replace(block, language="console", text="\n".join(lines), marks=given)


def runnable(page: str) -> Iterator[Block]:
    commit, _, name = page.partition(":")
    # Only pages that were tested can be followed from top to bottom. Others name files that a reader is to bring.
    was_tested = bool(git("ls-tree", commit, "tests/docs")) and name.startswith(("README", "docs/guides/"))
    for block in blocks(git("show", page)):
        if block.marked("file"):
            yield block
        elif block.language not in ("console", "sh") or block.marked("from"):
            continue
        elif (was_tested or block.language == "console") and not block.marked("run by"):
            yield with_any_output(block, commands(block))
        else:
            yield with_any_output(block, only_parsing(block))


@pytest.mark.parametrize("page", list(released_pages()))
def test_a_released_page_still_works(reader: Reader, page: str) -> None:
    scripted_model = reader.stand_ins["https://api.openai.com"]
    for provider in ("https://api.anthropic.com", "https://generativelanguage.googleapis.com"):
        reader.stand_ins[provider] = scripted_model
    reader.follow(runnable(page))
