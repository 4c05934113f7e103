import threading
from collections.abc import Iterator
from pathlib import Path

import pytest

from reader import Reader
from scripted import Model


@pytest.fixture
def model() -> Iterator[Model]:
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    assert server.strays == []


@pytest.fixture
def reader(tmp_path: Path, model: Model) -> Reader:
    return Reader(tmp_path, model.url)
