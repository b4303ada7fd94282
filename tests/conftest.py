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
# These start servers or many processes.
_SLOW_PATHS = tuple(
    f"tests/{path}"
    for path in (
        *("coding/", "examples/", "faults/", "server/", "cli/test_serve", "cli/test_ui"),
        *("handles/test_many_machines", "handles/test_processes", "memory/test_pgbouncer"),
        *("retrieval/test_chroma", "retrieval/test_reranker", "stores/test_upgrade"),
        *("tools/test_mcp", "test_docs.py::test_examples_run"),
    )
)


def pytest_collection_modifyitems(items):
    """Marks as slow the tests that need a server, a browser, a download or many processes."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if (
            parameters.get("location") == "postgres"
            or _SLOW_FIXTURES & set(item.fixturenames)
            or item.nodeid.startswith(_SLOW_PATHS)
        ):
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
