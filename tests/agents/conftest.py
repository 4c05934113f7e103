import os
import socket
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from hosts import Host
from model import Model
from process import Proxy


def pytest_configure() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"] or "THROUGHLINE_TEST_AGENTS" not in os.environ:
        raise pytest.UsageError("real agents must not reach a network; start these tests with tests/agents/run")


def pytest_make_parametrize_id(val: object) -> str | None:
    return val.name if isinstance(val, type) and issubclass(val, Host) else None


@pytest.fixture
def host(request: pytest.FixtureRequest, tmp_path: Path) -> Host:
    return request.param(tmp_path)


@pytest.fixture
def model(host: Host) -> Iterator[Model]:
    with Model(host.asker_of) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
    assert server.rejections == []


@pytest.fixture
def launch(tmp_path: Path) -> tuple[str, ...]:
    """The program, on a scratch archive."""
    return os.environ["THROUGHLINE_BIN"], "--home", str(tmp_path / "home")


@pytest.fixture
def throughline(host: Host, launch: tuple[str, ...]) -> Callable[..., str]:
    """Runs the program as the host's user."""
    return lambda *arguments: host.run(*launch, *arguments)


@pytest.fixture
def start_proxy(
    host: Host, model: Model, throughline: Callable[..., str], tmp_path: Path
) -> Iterator[Callable[..., Proxy]]:
    """Starts a proxy with these flags, and installs it in a host that used the model as its gateway."""
    started: list[Proxy] = []

    def start(*flags: str) -> Proxy:
        started.append(Proxy(tmp_path, model.url, flags, {}))
        host.point_at(model.url)
        throughline("install", host.name, "--proxy", started[0].url)
        return started[0]

    yield start
    assert [proxy.stop() for proxy in started] == [0]
