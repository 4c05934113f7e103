"""These tests use the installed packages. `.ci/packages` builds and installs them, and runs a copy of this folder.

The providers, in `upstream`, `gemini_api`, `replies` and `rules`, and the proxy's `process` are copied in from
tests/proxy.
"""

import threading

import pytest
from throughline_ai import Throughline

from upstream import Upstream


@pytest.fixture
def line(tmp_path):
    with Throughline(home=tmp_path / "archive") as line:
        yield line


@pytest.fixture
def upstream(monkeypatch):
    monkeypatch.setattr(Upstream, "request_queue_size", 128)
    with Upstream() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    assert server.rejections == []
