"""What a compaction took out of view comes back: a screenshot when it is read, and a detail that a prompt points to."""

import struct
import zlib

import pytest

from hosts import ClaudeCode, Opencode, Pi
from replies import Reply
from scenario import checkpoints, detail, reading

# How the base64 of every PNG file starts.
PNG = "iVBORw0KGgo"
VIEWERS = {ClaudeCode: ("Read", "file_path"), Pi: ("read", "path"), Opencode: ("read", "filePath")}


def screenshot() -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 32, 32, 8, 0, 0, 0, 0))
    rows = b"".join(b"\0" + bytes(range(row, row + 32)) for row in range(32))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def pictures(value: object) -> list[str]:
    """The bytes of each block of a request that is a picture."""
    if isinstance(value, dict):
        return [value["source"]["data"]] if value.get("type") == "image" else pictures(list(value.values()))
    return [picture for each in value for picture in pictures(each)] if isinstance(value, list) else []


def look_compact_and_read_again(host, model, call) -> None:
    (host.project / "screen.png").write_bytes(screenshot())
    tool, key = VIEWERS[type(host)]
    look = Reply(calls=[(tool, {key: str(host.project / "screen.png")})])
    # The screenshot is the result of the first call, after however many messages the host begins with.
    model.scripts["main"].extend([look, *reading(host, range(1, 16)), call("history_read", references="2-6")])
    host.prompt("Look at the screen, then read the tables.")

    _, first_look, *_, before, after = model.of("main")
    [seen] = pictures(first_look.request)
    assert seen.startswith(PNG)
    assert checkpoints([before])
    assert pictures(before.request) == []
    assert pictures(after.request) == [seen]


@pytest.fixture
def _installed(host, model, throughline):
    host.point_at(model.url)
    host.flags = host.flags_to_compact_early
    model.checks_signatures = False
    throughline("install", host.name)


@pytest.mark.usefixtures("_installed")
@pytest.mark.parametrize("host", [ClaudeCode, Pi, Opencode], indirect=True)
def test_a_screenshot_comes_back_through_the_plugin(host, model):
    look_compact_and_read_again(host, model, host.call)


@pytest.mark.parametrize("host", [ClaudeCode], indirect=True)
def test_a_screenshot_comes_back_through_the_proxy(host, model, start_proxy):
    start_proxy("--window", "90k")
    look_compact_and_read_again(host, model, lambda tool, **arguments: Reply(calls=[(tool, arguments)]))


@pytest.mark.usefixtures("_installed")
@pytest.mark.parametrize("host", [ClaudeCode, Pi, Opencode], indirect=True)
def test_a_prompt_brings_back_what_it_points_to_and_small_talk_nothing(host, model):
    model.scripts["main"].extend(reading(host, range(1, 16)))
    host.prompt("Read the tables.")
    host.prompt("go on")
    before = model.of("main")[-1]
    assert checkpoints([before])
    assert "history-recall" not in before.text

    # No other table has the bay of a prime.
    pallet = next(pallet for pallet in (211, 223, 227, 229) if detail(pallet) not in before.text)
    host.prompt(f"What went to bay {pallet * 257}?")
    assert detail(pallet) in model.of("main")[-1].text
    # It stays where it was, so the cache holds.
    host.prompt("Thanks.")
    assert model.of("main")[-1].text.count("<history-recall>") == 1
