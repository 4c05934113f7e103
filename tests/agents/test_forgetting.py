"""An agent keeps its own copy of what was forgotten, and must not bring it back into the archive."""

from collections.abc import Callable

import pytest

from hosts import ClaudeCode, Codex, Host, Opencode, Pi
from model import Model
from scenario import reading


@pytest.mark.parametrize("host", [ClaudeCode, Codex, Pi, Opencode], indirect=True)
def test_only_what_is_said_afterwards_is_archived(host: Host, model: Model, throughline: Callable[..., str]) -> None:
    host.point_at(model.url)
    throughline("install", host.name)
    model.scripts["main"].extend(reading(host, range(1, 3)))
    host.prompt("The vault opens with quince-lantern.")
    throughline("forget", "--session", host.session)

    model.scripts["main"].extend(reading(host, range(3, 5)))
    host.prompt("Read two more.")
    throughline("ingest", str(host.logs))
    archive = throughline("export", "--session", host.session)
    assert "quince-lantern" not in archive
    assert [archive.count(f"shard {table} pallet 449 ") for table in range(1, 5)] == [0, 0, 1, 1]
    assert archive.count("Read two more.") == 1
