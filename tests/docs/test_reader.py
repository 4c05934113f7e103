"""A page that is wrong, or that nothing checks, must fail."""

import pytest

from pages import PageError, blocks, broken_links, shows
from reader import Reader

EXAMPLE = "crates/throughline/examples/agent_loop.rs"


def fenced(language, text, mark=None):
    return (f"<!-- {mark} -->\n" if mark else "") + f"```{language}\n{text}\n```\n"


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        (fenced("console", "$ echo 574\n575"), "The real output"),
        (fenced("console", "$ echo unshown >&2"), "The real output"),
        (fenced("console", "$ false | cat"), "exit code 1"),
        (fenced("console", "$ false\n$ echo $?\n2"), "The real output"),
        (fenced("console", "output without a command"), "starts with"),
        (fenced("sh", "false\ntrue"), "exit code 1"),
        (fenced("sh", "exit\ntrue"), "did not finish"),
        (fenced("sh", "echo https://example.invalid"), "no stand-in"),
        (fenced("python", "print()"), "nothing checks"),
        (fenced("", "words"), "nothing checks"),
        ("  ```toml\n  a = 1\n  ```\n", "nothing checks"),
        ("```sh\ntrue\n", "not closed"),
        (fenced("python", "print()", "file: idle.py"), "no later command"),
        (fenced("rust", "fn main() {}", "file: main.rs"), "not built here"),
        (fenced("rust", "loop {\nmod scripted;", f"from: {EXAMPLE}"), "does not have"),
        (fenced("text", "MIT", "from: LICENSE"), "nothing runs it"),
        (fenced("sh", "true", "run by: .ci/run no such step"), "does not hold"),
        (fenced("sh", "throughline run --no-such-flag -- claude", "run by: .ci/run cargo"), "exit code 2"),
        (fenced("sh", "true", "skip: always"), "is none of"),
    ],
    ids=lambda value: "page" if "\n" in value else value,
)
def test_a_faulty_page_fails(reader, page, complaint):
    with pytest.raises(PageError, match=complaint):
        reader.follow(blocks(page))


def test_a_page_has_one_shell_and_none_of_the_callers_variables(tmp_path, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    page = fenced("sh", "cd examples") + fenced(
        "console", '$ echo "$PWD$ANTHROPIC_API_KEY"\n/home/you/throughline/examples'
    )
    Reader(tmp_path, model.url).follow(blocks(page))


@pytest.mark.parametrize(
    ("shown", "output", "expected"),
    [
        (["574 tokens, 12 ms"], "574 tokens, 340 ms\n", True),
        (["574 tokens, 12 ms"], "575 tokens, 12 ms\n", False),
        (["a … c"], "a b c\n", True),
        (["a … c"], "a b\nb c\n", False),
        (["a", "…", "d"], "a\nb\nc\nd\n", True),
        (["a", "…", "d"], "a\nd\ne\n", False),
    ],
)
def test_only_times_and_gaps_may_differ(shown, output, expected):
    assert shows(shown, output) == expected


def test_a_link_to_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# What `run` does\n[a](#what-run-does) [b](page.md#gone) [c](gone.md)\n")
    assert broken_links(page) == ["page.md#gone", "gone.md"]
