"""An agent in which Throughline is installed must carry on after a compaction as if nothing had happened."""

import json
import re
import shutil
from itertools import pairwise, product
from pathlib import Path

import pytest

from hosts import ClaudeCode, Codex, Opencode, Pi
from replies import Reply
from scenario import RULE, assert_keeps_instructions, checkpoints, detail, prompt_and_look_up, reading

REPOSITORY = Path(__file__).parents[2]


def hosts(*kinds):
    return pytest.mark.parametrize("host", kinds, indirect=True)


@pytest.fixture(autouse=True)
def _ready(host, model):
    host.point_at(model.url)
    host.flags = host.flags_to_compact_early
    # The host writes these requests and keeps its own messages whole, with reasoning that an earlier history signed.
    model.checks_signatures = False


def export(throughline, host, session=None):
    return throughline("export", "--host", host.name, "--session", session or host.session)


def addition(host):
    """How the text starts that a hook adds after the host's own summary."""
    return "<history-checkpoint>" if isinstance(host, Codex) else "Facts from the archive"


def sessions(throughline):
    return {session["session"]: session for session in json.loads(throughline("sessions", "--json"))}


@hosts(ClaudeCode, Pi, Opencode)
def test_the_plugin_compacts_with_no_summary_and_survives_a_resume_and_a_fork(host, model, throughline):
    throughline("install", host.name)
    assert "has not reached us yet" in throughline("doctor")
    main = model.scripts["main"]

    main.extend(reading(host, range(1, 26)))
    prompt_and_look_up(host.prompt, model, f"Read every table. {RULE}", 217, host.search)
    assert len(checkpoints(model.of("main"))) >= 2
    [checkpoint] = checkpoints(model.of("main")[-1:])
    [named] = re.findall(r"Find them with (\S+)", checkpoint)
    assert named in host.tools_of(model.of("main")[-1].request)

    # A new process goes on from the same checkpoint, and so does a fork, which is a second session in the folder.
    before = len(model.of("main"))
    prompt_and_look_up(host.prompt, model, "Look up another.", 131, host.search)
    assert checkpoints(model.of("main")[before : before + 1]) == {checkpoint}
    parent = host.session
    main.extend(reading(host, range(30, 42)))
    prompt_and_look_up(host.fork, model, "Read more in a fork.", 302, host.search)
    assert checkpoint not in checkpoints(model.of("main")[-1:])

    assert model.of("summary") == []
    assert all(RULE in seen.text for seen in model.of("main"))
    assert all(seen.text.count("<history-checkpoint>") <= 1 for seen in model.of("main"))
    assert_keeps_instructions(model.of("main"))

    # Each result is archived once, and no checkpoint is.
    archive = export(throughline, host)
    assert [archive.count(f"shard {table} pallet 449 ") for table in [*range(1, 26), *range(30, 42)]] == [1] * 37
    assert "history-checkpoint" not in archive
    known = sessions(throughline)
    assert known[host.session]["parent"] == parent
    assert known[host.session]["messages"] < known[parent]["messages"]
    throughline("ingest", str(host.logs))
    assert {name: session["messages"] for name, session in sessions(throughline).items()} == {
        name: session["messages"] for name, session in known.items()
    }
    assert re.search(rf"{host.name}: .*last reached us \d+s ago", throughline("doctor"))


@hosts(ClaudeCode, Pi, Opencode)
def test_it_compacts_at_the_chosen_size_in_the_middle_of_a_turn_in_a_larger_window(host, model, throughline, tmp_path):
    host.flags, host.window = (), 1_000_000
    host.point_at(model.url)
    throughline("install", host.name)
    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home/config.toml").write_text('compact-at = "110k"')
    model.scripts["main"].extend(reading(host, range(1, 33)))
    host.prompt(f"Read every table. {RULE}")

    sizes = [seen.tokens for seen in model.of("main")]
    peaks = [before for before, now in pairwise(sizes) if now < before]
    assert len(peaks) >= 2, sizes
    assert all(100_000 < peak < 125_000 for peak in peaks), sizes
    assert model.of("summary") == []
    [row] = json.loads(throughline("stats", "--json"))
    assert row["compactions"] == len(peaks)
    assert row["tokens_saved"] > 0


@hosts(ClaudeCode, Pi)
@pytest.mark.parametrize("is_installed", [False, True])
def test_run_loads_the_plugin_and_a_plain_resume_goes_on_from_its_checkpoint(
    host, model, throughline, launch, is_installed
):
    if is_installed:
        throughline("install", host.name)
    host.flags, host.launcher = (), (*launch, "run", "--compact-at", "70k", "--")
    where = host.shell("echo address=${ANTHROPIC_BASE_URL-none}.")
    model.scripts["main"].extend([where, *reading(host, range(1, 13))])
    prompt_and_look_up(host.prompt, model, f"Read every table. {RULE}", 217, host.search)
    assert f"address={host.variables.get('ANTHROPIC_BASE_URL', 'none')}." in model.of("main")[1].text
    assert model.of("main")[0].text.count("Throughline archives this conversation") <= 1
    assert max(seen.tokens for seen in model.seen) < 85_000
    [checkpoint] = checkpoints(model.of("main")[-1:])

    host.launcher = ()
    host.prompt("Go on.")
    assert checkpoints(model.of("main")[-1:]) == {checkpoint}
    assert not list(host.home.parent.glob("throughline-run-*"))


@hosts(ClaudeCode, Codex, Pi, Opencode)
def test_a_projects_pins_are_in_view_from_the_start(host, model, throughline):
    throughline("install", host.name)
    throughline("pin", "add", "Ship on Fridays.", "--project")
    host.prompt("Say hello.")
    host.prompt("Again.")
    assert [seen.text.count("Ship on Fridays.") for seen in model.of("main")] == [1, 1]


@hosts(ClaudeCode, Opencode)
def test_a_subagent_is_compacted_and_searches_its_own_history(host, model, throughline):
    throughline("install", host.name)
    model.scripts["main"].extend(host.delegation(f"Read the tables. {RULE}"))
    model.scripts["subagent"].extend([*reading(host, range(1, 16)), host.search("shard 1 pallet 217")])
    host.prompt("Have a helper read the tables.")

    *_, before_search, after_search = model.of("subagent")
    assert checkpoints([before_search])
    assert RULE in before_search.text
    assert detail(217) not in before_search.text
    assert detail(217) in after_search.text
    assert model.of("summary") == []
    [subagent] = [name for name, session in sessions(throughline).items() if session["parent"] == host.session]
    assert export(throughline, host, subagent).count("shard 15 pallet 449 ") == 1
    assert "shard 15" not in export(throughline, host)


@hosts(ClaudeCode, Pi)
def test_the_compact_command_takes_a_focus_and_tells_the_user(host, model, throughline):
    throughline("install", host.name)
    # Only a focus makes one of these lines worth more than the thousands around it.
    names = map("".join, product("bdgkpt", "aeiou", "lmnr", "aeiou", "fsvxz"))
    crates = [f"crate {at} holds the {name} parts" for at, name in enumerate(names)]
    for page in range(6):
        (host.project / f"{page}.log").write_text("\n".join(crates[page * 500 : (page + 1) * 500]))
        model.scripts["main"].append(host.shell(f"cat {page}.log"))
    host.prompt(f"Read every table. {RULE}")

    said = host.compact(crates[170].split()[-2])
    assert len(re.findall(r"compacted \d+K (?:→|\\u2192) \d+K tokens in \d+ ms", said)) == 1
    host.prompt("Go on.")

    last = model.of("main")[-1].text
    assert crates[170] in last
    assert crates[670] not in last
    assert RULE in last
    assert "Facts from the archive" not in last
    assert model.of("summary") == []


@hosts(Opencode)
def test_a_checkpoint_takes_the_place_of_a_summary_that_the_user_asked_opencode_for(host, model, throughline):
    throughline("install", host.name)
    model.scripts["main"].extend(reading(host, range(1, 6)))
    host.prompt(f"Read every table. {RULE}")
    host.compact()
    host.prompt("Go on.")

    assert len(model.of("summary")) == 1
    assert RULE in next(iter(checkpoints(model.of("main")[-1:])))
    assert "This is summary 1." not in model.of("main")[-1].text


@hosts(ClaudeCode, Codex, Pi, Opencode)
def test_with_the_program_removed_the_host_compacts_by_itself_and_finishes(host, model, launch, tmp_path):
    copy = shutil.copy(launch[0], tmp_path / "throughline")
    host.run(str(copy), *launch[1:], "install", host.name)
    Path(copy).unlink()

    model.scripts["main"].extend([*reading(host, range(1, 16)), Reply("All read.")])
    assert host.prompt("Read every table.").strip() == "All read."
    assert model.of("summary")
    assert not checkpoints(model.seen)


@hosts(ClaudeCode, Codex)
def test_hooks_alone_add_what_the_hosts_summary_lost_and_a_search_needs_no_session(host, model, throughline):
    throughline("install", host.name, "--hooks-only")
    host.prompt("Say hello.")
    host.begin_anew()
    model.scripts["main"].extend(reading(host, range(1, 9)))
    owners = [f"Table {table} must only be changed by team {table * 7919}, who own it." for table in range(350)]
    prompt_and_look_up(host.prompt, model, "\n".join([f"Read every table. {RULE}", *owners]), 217, host.search)

    after = next(seen.text for seen in model.of("main") if "This is summary 1." in seen.text)
    facts = after.partition(addition(host))[2]
    assert RULE in facts
    # Codex takes more than its usual 2,500 tokens.
    assert len(facts.partition("</history-checkpoint>")[0]) > 20_000 or host.name != "codex"
    assert "mcp__throughline__history_search {" in facts

    parent = host.session
    prompt_and_look_up(host.fork, model, "Look up another in a fork.", 131, host.search)
    assert sessions(throughline)[host.session]["parent"] == parent
    assert export(throughline, host).count("shard 1 pallet 449 ") == 1


@hosts(ClaudeCode, Codex)
def test_the_addition_comes_once_if_the_user_quits_right_after_a_compaction(host, model, throughline):
    throughline("install", host.name, "--hooks-only")
    model.scripts["main"].extend(reading(host, [1, 2]))
    host.prompt(f"Read every table. {RULE}")
    host.compact()
    for _ in range(2):
        host.prompt("Go on.")
        assert model.of("main")[-1].text.count(addition(host)) == 1


@hosts(ClaudeCode)
def test_a_subagent_in_the_background_gets_no_facts_of_the_main_session(host, model, throughline):
    throughline("install", host.name, "--hooks-only")
    task = {"description": "Read tables", "prompt": "Read the tables.", "run_in_background": True}
    model.scripts["main"].append(Reply(calls=[("Agent", task)]))
    model.scripts["subagent"].extend(reading(host, range(1, 12)))
    host.prompt(f"Have a helper read the tables. {RULE}")
    assert "This is summary" in model.of("subagent")[-1].text
    assert all(RULE not in seen.text for seen in model.of("subagent"))


@hosts(ClaudeCode)
def test_a_tool_that_was_loaded_and_the_skill_in_use_outlast_two_compactions(host, model, throughline):
    step = "Always run the zebra check before the yak step."
    skill = host.home / ".claude/skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text(f"---\nname: deploy\ndescription: Deploys\n---\n{step}\n")
    throughline("install", host.name)
    loads = [Reply(calls=[("ToolSearch", {"query": "select:WebFetch"})]), Reply(calls=[("Skill", {"skill": "deploy"})])]
    model.scripts["main"].extend([*loads, *reading(host, range(1, 16))])
    host.prompt("Read every table.")

    first, _, *later = model.of("main")
    assert len(checkpoints(later)) >= 2
    assert "WebFetch" not in host.tools_of(first.request)
    assert all("WebFetch" in host.tools_of(seen.request) for seen in later)
    assert all(step in seen.text for seen in later)


@hosts(ClaudeCode)
def test_a_result_that_claude_code_kept_in_a_file_can_be_found(host, model, throughline):
    throughline("install", host.name)
    model.scripts["main"].extend(reading(host, [1], pallets=1500))
    prompt_and_look_up(host.prompt, model, "Read the large table.", 1217, host.search)


@hosts(Opencode)
@pytest.mark.parametrize("is_installed", [True, False])
def test_a_result_that_opencode_cut_is_archived_whole_and_once(host, model, throughline, is_installed):
    if is_installed:
        throughline("install", host.name)
    (host.project / "table.txt").write_text("\n".join(map(detail, range(3000))))
    # opencode drops the output that it has not read when a command ends.
    model.scripts["main"].append(host.shell("cat table.txt; sleep 2"))
    host.prompt("Read the large table.")
    assert detail(217) not in model.of("main")[-1].text
    if not is_installed:
        throughline("ingest", str(host.logs))
    assert detail(217) in export(throughline, host)

    # opencode deletes the file after a week.
    shutil.rmtree(host.logs.with_name("tool-output"))
    before = sessions(throughline)[host.session]["messages"]
    host.prompt("Say hello.")
    throughline("ingest", str(host.logs))
    assert sessions(throughline)[host.session]["messages"] == before + 2
    assert [export(throughline, host).count(detail(pallet)) for pallet in (217, 2999)] == [1, 1]


@hosts(Codex)
def test_codex_archives_its_subagents_and_doctor_notices_hooks_that_it_does_not_trust(host, model, throughline):
    throughline("install", host.name)
    host.trusts_hooks = False
    host.prompt("Say hello.")
    with pytest.raises(RuntimeError, match="its hooks have not; open /hooks"):
        throughline("doctor")

    host.trusts_hooks = True
    model.scripts["main"].extend(host.delegation("Read a table."))
    model.scripts["subagent"].extend(reading(host, [1]))
    host.prompt("Have a helper read a table.")
    assert "last reached us" in throughline("doctor")
    assert detail(217) in throughline("search", "--all", "shard 1 pallet 217")


@hosts(ClaudeCode)
def test_the_repository_is_a_marketplace_whose_plugin_needs_only_the_program(host, model, launch, tmp_path):
    claude = host.program("claude")
    # This also checks the module against the types of the plugin API.
    host.run(claude, "plugin", "validate", "--strict", str(REPOSITORY / "integrations/claude-code"))
    host.run(claude, "plugin", "marketplace", "add", str(REPOSITORY))
    host.run(claude, "plugin", "install", "throughline@throughline")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/throughline").symlink_to(launch[0])
    host.variables["PATH"] += f":{tmp_path / 'bin'}"

    model.scripts["main"].extend(reading(host, range(1, 12)))
    prompt_and_look_up(host.prompt, model, f"Read every table. {RULE}", 217, host.search)
    assert f"Find them with {host.tool_prefix}history_search" in model.of("main")[-1].text
    assert model.of("summary") == []


@hosts(ClaudeCode)
@pytest.mark.parametrize("way", ["plugin", "proxy"])
def test_a_slash_commands_prompt_outlasts_two_compactions_and_is_not_the_users(host, model, throughline, request, way):
    step = "Count the pallets of each table twice."
    command = host.home / ".claude/commands/audit.md"
    command.parent.mkdir(parents=True)
    command.write_text(f"{step}\n")
    if way == "plugin":
        throughline("install", host.name)
    else:
        host.flags = ()
        request.getfixturevalue("start_proxy")("--window", "90k")
    model.scripts["main"].extend(reading(host, range(1, 21)))
    host.prompt("/audit")

    made = checkpoints(model.of("main"))
    assert len(made) >= 2
    assert all(step in seen.text for seen in model.of("main"))
    assert all("the skill /audit" in checkpoint and step in checkpoint for checkpoint in made)
    assert not any(f"user] {step}" in checkpoint for checkpoint in made)
