import asyncio

import pytest

from tests.model_server import ModelServer


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


@pytest.fixture
def model():
    """Set its `script`."""
    with ModelServer() as server:
        yield server


@pytest.fixture
def run():
    """Runs coroutines on one loop, which an async client's connections belong to."""
    with asyncio.Runner() as runner:
        yield runner.run
