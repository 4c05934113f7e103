import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import pytest

from process import Proxy
from upstream import Upstream

FOREIGN_PREFIXES = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "LANGCHAIN_", "LANGSMITH_", "XDG_")


class Start(Protocol):
    def __call__(self, *flags: str, **variables: str) -> Proxy: ...


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    """The SDKs must find no real key, endpoint or profile."""
    for name in list(os.environ):
        if name.upper().startswith(FOREIGN_PREFIXES) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def upstream() -> Iterator[Upstream]:
    with Upstream() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
    # The proxy answers a refusal with other requests, so the client need not see one. A test clears those it expects.
    assert server.rejections == []


@pytest.fixture
def start(upstream: Upstream, tmp_path: Path) -> Iterator[Start]:
    started: list[Proxy] = []

    def start_one(*flags: str, **variables: str) -> Proxy:
        started.append(Proxy(tmp_path, upstream.url, flags, variables))
        return started[-1]

    yield start_one
    assert [proxy.stop() for proxy in started] == [0] * len(started)
