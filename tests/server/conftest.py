import pytest
from fastapi.testclient import TestClient

from corecall.server.app import create_app


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path):
    """Nothing here speaks TLS, and each HTTP client would load them all."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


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
