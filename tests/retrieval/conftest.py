import pytest

from tests.retrieval.streams import Letters, Streams


@pytest.fixture
def open_streams(tmp_path):
    """Each call opens the same store again, as another process would."""
    opened = []

    def open_streams(**settings):
        opened.append(Streams(tmp_path, **{"embedder": Letters(), **settings}))
        return opened[-1]

    yield open_streams
    for each in opened:
        each.close()


@pytest.fixture
def streams(open_streams):
    return open_streams()


@pytest.fixture
def real(open_streams):
    """With the default model."""
    return open_streams(embedder=None)
