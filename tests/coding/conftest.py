import os
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from corecall.coding import client


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A home folder of the test's own, with the real one's downloaded models."""
    monkeypatch.setenv("XDG_CACHE_HOME", os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache")))
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in ("XDG_STATE_HOME", "XDG_DATA_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.delenv(name, raising=False)
    yield home
    client.stop_residents()
    for lock in client.hooks_folder().glob("*.lock"):
        with FileLock(lock, timeout=30):  # It is free once the resident has closed its store.
            pass


@pytest.fixture
def repo(tmp_path):
    (repo := tmp_path / "shop").mkdir()
    subprocess.run(["git", "init", "-q", repo], check=True)
    return repo.resolve()
