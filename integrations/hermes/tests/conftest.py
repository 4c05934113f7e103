import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import pytest
from user import User

from model import Model

# Importing any part of Hermes may read its home.
_scratch = tempfile.TemporaryDirectory()
os.environ.update(HOME=_scratch.name, HERMES_HOME=_scratch.name)


@pytest.fixture
def user(tmp_path: Path) -> Iterator[User]:
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield User(tmp_path, model)
        model.shutdown()
