"""Reads the blocks of a Markdown page, and compares shown output with real output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
MARKS = ("file", "from", "run by", "given")
GAP = "…"
# A duration, a date and time, an age, and a generated session id.
VARYING = re.compile(r"\b\d+ ms\b|\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d+[smh] ago\b|\b[0-9a-f]{12}\b")


class PageError(Exception):
    """What a page says is not so, or cannot be checked."""


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    marks: tuple[tuple[str, str], ...]

    def marked(self, kind: str) -> list[str]:
        return [value for name, value in self.marks if name == kind]


@dataclass
class Command:
    line: int
    text: str
    # None where the page shows no output, and any will do.
    shown: list[str] | None


def blocks(page: str) -> Iterator[Block]:
    marks: list[tuple[str, str]] = []
    lines = enumerate(page.splitlines(), start=1)
    for number, line in lines:
        if mark := re.fullmatch(r"<!-- ([a-z ]+): (.+) -->", line):
            if mark[1] not in MARKS:
                raise PageError(f"line {number}: the mark {mark[1]!r} is none of {MARKS}")
            marks.append((mark[1], mark[2]))
        elif fence := re.fullmatch(r"( *)(```+|~~~+)(.*)", line):
            yield Block(number, fence[3], until_fence(lines, fence[1], fence[2]), tuple(marks))
            marks = []
        elif marks:
            raise PageError(f"line {number}: a mark must stand directly before a block")


def until_fence(lines: Iterator[tuple[int, str]], indent: str, fence: str) -> str:
    text = ""
    for _, line in lines:
        if line == indent + fence:
            return text
        text += line.removeprefix(indent) + "\n"
    raise PageError("the last block is not closed")


def commands(block: Block) -> list[Command]:
    """Those of a `console` or `sh` block."""
    found: list[Command] = []
    for number, line in enumerate(block.text.splitlines(), start=block.line + 1):
        if found and found[-1].text.endswith("\\"):
            found[-1].text += f"\n{line}"
        elif block.language == "sh":
            if line.strip() and not line.startswith("#"):
                found.append(Command(number, line, None))
        elif line.startswith("$ "):
            found.append(Command(number, line.removeprefix("$ "), []))
        elif found and found[-1].shown is not None:
            found[-1].shown.append(line)
        else:
            raise PageError(f"line {number}: a console block starts with `$ command`")
    return found


def shows(shown: list[str], output: str) -> bool:
    def steady(line: str) -> str:
        return VARYING.sub("\0", line.rstrip())

    def pattern(line: str) -> str:
        if line == GAP:
            return r"(?:.*\n)*"
        return ".*".join(map(re.escape, steady(line).split(GAP))) + r"\n"

    real = "".join(f"{steady(line)}\n" for line in output.rstrip("\n").splitlines())
    return re.fullmatch("".join(map(pattern, shown)), real) is not None


def first_missing(quoted: str, source: str) -> str | None:
    """The first line of a quotation that does not follow the ones before it in the source, comments aside."""

    def bare(line: str) -> str:
        return line.strip().removeprefix("//!").partition("  # ")[0].strip()

    remaining = map(bare, source.splitlines())
    return next((line for line in quoted.splitlines() if bare(line) and bare(line) not in remaining), None)


def broken_links(path: Path) -> list[str]:
    def is_there(link: str) -> bool:
        name, _, heading = link.partition("#")
        target = path.parent / name if name else path
        return target.exists() and (not heading or heading in anchors(target.read_text()))

    links = re.findall(r"\]\(([^)\s]+)\)", prose(path.read_text()))
    return [link for link in links if "://" not in link and not is_there(link)]


def anchors(page: str) -> set[str]:
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def prose(page: str) -> str:
    return re.sub(r"^```.*?^```", "", page, flags=re.MULTILINE | re.DOTALL)
