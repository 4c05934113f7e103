"""What a user sees and can do on an agent's own screen."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

import pytest

from hosts import ClaudeCode, Host, Opencode, Pi
from model import NOTE_QUESTION, Model, Seen, note
from replies import Reply
from rules import history
from scenario import RULE, checkpoints, detail
from screen import Screen

NOTICE = r"compacted \d+K → \d+K tokens in \d+ m?s, with.* model call"
SKILL = "Always run the zebra check before the yak step."
Start = Callable[..., Screen]


@pytest.fixture
def start(host: Host, model: Model) -> Iterator[Start]:
    host.point_at(model.url)
    model.checks_signatures = False
    screens: list[Screen] = []

    def start(*flags: str) -> Screen:
        screens.append(Screen(host, [*host.interactive(), *flags]))
        screens[-1].wait_for(host.ready)
        return screens[-1]

    yield start
    for screen in screens:
        screen.close()


def read_tables(host: Host, tables: range) -> list[Reply]:
    """Plan mode allows `cat`."""
    for table in tables:
        lines = (f"shard {table} pallet {at} went to bay {table * at * 257}, and was counted" for at in range(450))
        (host.project / f"{table}.txt").write_text("\n".join(lines))
    return [host.shell(f"cat {table}.txt") for table in tables]


def write_skill(host: Host) -> None:
    skill = host.settings.parent / "skills/deploy/SKILL.md"
    skill.parent.mkdir(parents=True, exist_ok=True)
    skill.write_text(f"---\nname: deploy\ndescription: Deploys\n---\n{SKILL}\n")


def after_compactions(model: Model) -> list[int]:
    """The indexes of the main agent's requests that follow one."""
    pairs = enumerate(pairwise(model.of("main")), start=1)
    return [at for at, (before, now) in pairs if now.tokens < before.tokens]


def assert_steers(screen: Screen, model: Model) -> None:
    """Uses /throughline, which must call no model."""
    requests = len(model.seen)
    screen.enter("/throughline")
    assert re.search(r"\d compactions.*Kept: .*Left out", screen.wait_for("The largest:"), re.DOTALL)
    screen.enter("/throughline search shard 1 pallet 217")
    [*_, reference] = re.findall(r"\[#(\d+) tool\]", screen.wait_for(detail(217)).rpartition(detail(217))[0])
    screen.enter(f"/throughline restore {reference}")
    screen.wait_for("is back in view")
    screen.enter("/throughline pin Ship on Fridays.")
    screen.wait_for("in every checkpoint")
    screen.enter("/throughline stats")
    screen.wait_for("Waiting avoided")
    assert [seen.asker for seen in model.seen[requests:]] == []

    assert detail(333) not in model.of("main")[-1].text
    model.scripts["main"].append(Reply("Noted all that."))
    screen.enter("Go on.")
    screen.wait_for("Noted all that.")
    last = model.of("main")[-1].text
    assert detail(333) in last
    assert "pinned this: Ship on Fridays." in last
    assert "Waiting avoided" not in last
    assert "The largest:" not in last


def fill_halfway(screen: Screen, model: Model) -> None:
    """Reads one table a turn, so that it does not matter where an automatic compaction falls."""
    for table in range(30, 45):
        reply = f"That took {len(model.seen)} requests."
        model.scripts["main"].extend([*read_tables(screen.host, range(table, table + 1)), Reply(reply)])
        screen.enter("Go on.")
        screen.wait_for(reply)
        if 52_000 <= model.of("main")[-1].tokens <= 64_000:
            return
    pytest.fail("the context never had that size")


def assert_compact_waits_for_a_note(screen: Screen, model: Model, *, needs_filling: bool) -> None:
    model.seconds_for_a_note = 2
    # Only the second is sure to find no note that was asked for before.
    for reply in ("Once.", "Twice."):
        if needs_filling:
            fill_halfway(screen, model)
        model.scripts["main"].append(Reply(reply))
        screen.enter("Go on.")
        screen.wait_for(reply)
        screen.enter("/compact the pallets")
        # A reply that the compaction keeps is drawn again, below the notice.
        shown = screen.wait_until(lambda text, reply=reply: re.search(NOTICE, text.split(reply, 1)[-1]) is not None)
    assert re.search(r"in \d+ s, with a hand-over note \(one model call\)", shown.split("Twice.", 1)[-1])
    assert "the pallets" in model.of("note")[-1].text.rpartition(NOTE_QUESTION)[2]

    model.scripts["main"].append(Reply("Thrice."))
    screen.enter("Go on.")
    screen.wait_for("Thrice.")
    assert note(len(model.of("note"))) in model.of("main")[-1].text


def said(seen: Seen, *roles: str) -> str:
    turns = [message["content"] for message in history(seen.request) if message["role"] in roles]
    blocks = [block for turn in turns for block in ([{"text": turn}] if isinstance(turn, str) else turn)]
    return "\n\n".join(block.get("text", "") for block in blocks)


@pytest.mark.parametrize("host", [ClaudeCode], indirect=True)
def test_claude_code_plans_with_a_skill_through_two_compactions(host, model, throughline, start):
    write_skill(host)

    def work() -> Screen:
        model.seen.clear()
        skill = Reply(calls=[("Skill", {"skill": "deploy"})])
        model.scripts["main"].extend([skill, *read_tables(host, range(1, 16)), Reply("All read.")])
        screen = start("--permission-mode", "plan", *host.flags_to_compact_early)
        screen.enter(f"Read every table. {RULE}")
        screen.wait_for("All read.")
        return screen

    work().close()
    # Each paragraph that Claude Code says again after its own compaction. The plan's file has a new name each time.
    again = said(model.of("main")[after_compactions(model)[0]], "system").split("\n\n")
    restored = {it.strip() for it in again if it.strip() in said(model.of("main")[0], "system") and "/plans/" not in it}
    for start_of in ("Plan mode is active", "# Environment", "- deploy: Deploys", "Available agent types"):
        assert any(paragraph.startswith(start_of) for paragraph in restored), start_of

    throughline("install", "claude")
    assert not host.settings.exists()
    screen = work()
    main, compacted = model.of("main"), after_compactions(model)
    assert len(compacted) >= 2
    assert model.of("summary") == []
    for at in compacted:
        assert [own for own in restored if own not in said(main[at], "system", "user")] == []
        assert SKILL in main[at].text
    assert {seen.text.count("The following skills are available") for seen in main} == {1}

    shown = screen.text()
    assert len(re.findall(NOTICE, shown)) == len(compacted)
    assert re.search(r"plan mode on.*Throughline \d+K → \d+K", shown, re.DOTALL)
    assert "checkpoint of the earlier conversation" in shown
    assert "history-checkpoint" not in shown
    assert shown.count(RULE) == 1

    # Plan mode asks for no permission to search.
    model.scripts["main"].extend([host.search("shard 2 pallet 7"), Reply("Searched.")])
    screen.enter("Look one up.")
    screen.wait_for("Searched.")
    assert "pallet 7 went to bay 3598," in model.of("main")[-1].text
    assert_steers(screen, model)
    assert_compact_waits_for_a_note(screen, model, needs_filling=False)


@pytest.mark.parametrize("host", [Pi], indirect=True)
def test_pi_works_with_a_skill_through_two_compactions(host, model, throughline, start):
    write_skill(host)
    throughline("install", host.name)
    model.scripts["main"].extend([*read_tables(host, range(1, 25)), Reply("All read.")])
    screen = start()
    screen.wait_for("Throughline")
    screen.enter(f"/skill:deploy Read every table. {RULE}")
    shown = screen.wait_for("All read.")

    assert len(after_compactions(model)) >= 2
    assert model.of("summary") == []
    assert all(SKILL in seen.text and RULE in seen.text for seen in model.of("main"))
    assert re.search(NOTICE, shown)
    assert re.search(r"Throughline \d+K → \d+K\s*$", shown)
    assert_steers(screen, model)
    # pi refuses to compact a short history.
    assert_compact_waits_for_a_note(screen, model, needs_filling=True)


@pytest.mark.parametrize("host", [Opencode], indirect=True)
def test_opencode_has_the_label_and_the_command(host, model, throughline, start):
    throughline("install", host.name)
    model.scripts["main"].extend([*read_tables(host, range(1, 16)), Reply("All read.")])
    screen = start()
    screen.enter("Read every table.")
    screen.wait_for("All read.")
    screen.wait_until(lambda text: re.search(r"Throughline \d+K → \d+K", text) is not None)
    screen.enter("/throughline")
    screen.wait_for("The largest:")
    screen.enter("restore 3")
    screen.wait_for("is back in view")
    screen.press("Escape")
    screen.wait_until(lambda text: "is back in view" not in text)

    assert detail(333) not in model.of("main")[-1].text
    model.scripts["main"].append(Reply("Noted all that."))
    screen.enter("Go on.")
    screen.wait_for("Noted all that.")
    assert detail(333) in model.of("main")[-1].text
    assert checkpoints(model.of("main")[-1:])
