import pytest

from tests.compression.sessions import Session


@pytest.fixture
def session(tmp_path):
    session = Session(tmp_path / "memory.db")
    yield session
    session.store.database.close()
