"""Most tests run on both databases, with a toy embedder and a counter that needs no download."""

import pytest
from hypothesis import HealthCheck, settings

from corecall import Memory
from tests.fakes import ToyEmbedder, count_words
from tests.servers import chroma_server, postgres_server, postgres_url  # noqa: F401

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

_SLOW_FIXTURES = {"postgres_url", "postgres_server", "chroma_server", "browser", "real"}


def pytest_collection_modifyitems(items):
    """Marks as slow the tests whose fixtures start a server or a browser, or download a model."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if parameters.get("location") == "postgres" or _SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "memory.db")


@pytest.fixture
def open_memory():
    """Opens stores with the fakes, unless told otherwise, and closes them after the test."""
    opened = []

    def open_(location, **options):
        opened.append(
            Memory(location, **{"embedder": ToyEmbedder(), "counter": count_words} | options)
        )
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close(wait=False)


@pytest.fixture
def memory(location, open_memory):
    return open_memory(location)


@pytest.fixture
def user(memory):
    return memory.user("ada")


@pytest.fixture
def local_memory(open_memory, tmp_path):
    """On SQLite alone, for tests that do not depend on the database."""
    return open_memory(tmp_path / "memory.db")
