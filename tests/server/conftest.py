import pytest
from fastapi.testclient import TestClient

from corecall.server.app import create_app


@pytest.fixture
def client_for():
    """Calls an app in this process, with no socket."""
    clients = []

    def start(memory, **options):
        client = TestClient(create_app(memory, **options), base_url="http://localhost")
        clients.append(client)
        return client.__enter__()

    yield start
    for client in clients:
        client.__exit__(None, None, None)


@pytest.fixture
def client(local_memory, client_for):
    return client_for(local_memory)
