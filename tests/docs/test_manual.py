"""The manual must do what it says."""

import pytest

from pages import REPOSITORY, blocks, broken_links

README = REPOSITORY / "README.md"
GUIDES = sorted(REPOSITORY.glob("docs/guides/*.md"))
# Their other blocks show forms and fragments.
REFERENCE = [REPOSITORY / f"docs/reference/{name}.md" for name in ("command-line", "search", "timing")]


def name_of(path):
    return str(path.relative_to(REPOSITORY))


@pytest.mark.parametrize("path", [README, *GUIDES], ids=name_of)
def test_a_reader_gets_what_the_page_shows(reader, path):
    page = list(blocks(path.read_text()))
    assert page
    reader.follow(page)


@pytest.mark.parametrize("path", REFERENCE, ids=name_of)
def test_a_reference_page_shows_real_output(reader, path):
    page = [block for block in blocks(path.read_text()) if block.language == "console"]
    assert page
    reader.follow(page)


def test_every_link_leads_somewhere():
    paths = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
    broken = [f"{name_of(path)}: {link}" for path in paths for link in broken_links(path)]
    assert not broken, "\n".join(broken)


def test_the_readme_links_to_every_page():
    paths = [path for path in REPOSITORY.glob("docs/*/*.md") if path.parent.name != "eval"]
    assert [name for name in map(name_of, paths) if f"]({name}" not in README.read_text()] == []
