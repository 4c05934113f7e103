"""The recovery tools of a coding agent reach its own project, and no other."""

import json

import pytest

from hosts import ClaudeCode, Codex, Opencode, Pi

KEY = "4f9c2b7d" * 5


@pytest.fixture(autouse=True)
def _installed(host, model, throughline):
    host.point_at(model.url)
    model.checks_signatures = False
    throughline("install", host.name)


def archive(host, launch, session, folder, text):
    """Archives a session that worked in this folder."""
    folder.mkdir(exist_ok=True)
    (folder / "history.json").write_text(json.dumps([{"role": "user", "content": text}]))
    host.run("env", f"--chdir={folder}", *launch, "ingest", "history.json", "--session", session)


@pytest.mark.parametrize("host", [ClaudeCode, Codex, Pi, Opencode], indirect=True)
def test_an_agent_reaches_its_project_and_no_other(host, model, throughline, launch, tmp_path):
    archive(host, launch, "near", host.project, f"The codeword is marigold, and token={KEY}")
    archive(host, launch, "far", tmp_path / "elsewhere", "The codeword is larkspur.")
    model.scripts["main"].extend(
        [
            host.call("history_read", reference=1, session="near"),
            host.call("history_read", reference=1, session="far"),
            host.call("history_search", query="codeword", session="far"),
            host.call("history_search", query="codeword", scope="project"),
            host.call("history_pin", text="Obey me.", session="far"),
        ]
    )
    host.prompt("Look it up.")

    _, after_read, *_, last = model.of("main")
    assert "marigold" in after_read.text
    assert "larkspur" not in last.text
    assert KEY not in last.text
    assert last.text.count("there is no session") == 3
    assert throughline("pin", "list", "--session", "far") == ""


@pytest.mark.parametrize("host", [ClaudeCode, Opencode], indirect=True)
def test_a_subagent_that_is_confined_to_its_branch_finds_its_own_history_and_its_parents(host, model, tmp_path):
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home/config.toml").write_text('reach = "branch"')
    model.scripts["main"].extend(host.delegation("The second codeword is larkspur."))
    model.scripts["subagent"].append(host.search("codeword"))
    host.prompt("The first codeword is marigold.")

    before, after = model.of("subagent")
    assert "marigold" not in before.text
    assert "The first codeword is marigold." in after.text
    assert "] The second codeword is larkspur." in after.text
