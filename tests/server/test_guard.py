import logging

import pytest
from fastapi.testclient import TestClient

from corecall import InputError, ModelError, StoreError
from corecall.server.access import Access
from corecall.server.app import create_app
from corecall.server.monitoring import log_warning
from corecall.server.tokens import read_tokens
from tests.fakes import said
from tests.serving import wait_for

ADMIN, ADAS = "admin-0123456789abcdef", "ada-0123456789abcdef"
TOKENS = {ADMIN: None, ADAS: "ada"}
STATE = "/api/state?user=ada"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def guarded(local_memory, client_for):
    return client_for(local_memory, access=Access(tokens=TOKENS))


def test_only_loopback_names_and_allowed_hosts_are_served(local_memory, client_for):
    client = client_for(local_memory, access=Access(hosts=["Memory.Test"]))
    for host in ("localhost:8420", "127.0.0.1", "[::1]:1", "memory.test:443"):
        assert client.get(STATE, headers={"Host": host}).status_code == 200
    for host in ("other.test", "localhost.other.test", "localhost@other.test", "192.0.2.1", ""):
        assert client.get(STATE, headers={"Host": host}).json()["error"]["param"] == "Host"


def test_with_a_token_it_can_be_called_by_address(guarded):
    assert guarded.get("/health", headers={"Host": "192.0.2.1:8420"}).status_code == 200
    assert guarded.get("/health", headers={"Host": "other.test"}).status_code == 403


def test_pages_of_other_sites_are_refused_unless_allowed(local_memory, client_for):
    client = client_for(local_memory, access=Access(tokens=TOKENS, origins=["https://app.test/"]))
    for origin, status in [
        ("http://localhost", 200),
        ("https://app.test", 200),
        ("http://localhost:3000", 403),
        ("https://other.test", 403),
        ("null", 403),
    ]:
        assert client.get(STATE, headers={"Origin": origin, **bearer(ADMIN)}).status_code == status
    preflight = {"Origin": "https://app.test", "Access-Control-Request-Method": "DELETE"}
    allowed = client.options("/api/users", headers=preflight).headers
    assert allowed["access-control-allow-origin"] == "https://app.test"


def test_without_a_token_no_other_machine_is_served(local_memory):
    app = create_app(local_memory)
    with TestClient(app, base_url="http://localhost", client=("192.0.2.1", 1)) as client:
        assert client.get(STATE).status_code == 403
    for host in ("0.0.0.0", "::", "", "memory.test"):
        with pytest.raises(InputError, match="needs a token"):
            Access().check_listening(host)
        Access(tokens=TOKENS).check_listening(host)


def test_a_users_token_implies_the_user(guarded, local_memory):
    guarded.post("/api/corrections", json={"text": "Mine."}, headers={"X-Corecall-Token": ADAS})
    assert guarded.get(STATE, headers=bearer(ADMIN)).json()["corrections"][0]["text"] == "Mine."


def test_an_oversized_body_is_413_with_or_without_a_length(local_memory, client_for):
    client = client_for(local_memory, max_body=100)
    body = b'{"text": "%s"}' % (b"x" * 100)
    for content in (body, iter([body])):
        headers = {"Content-Type": "application/json"}
        response = client.post("/api/corrections?user=ada", content=content, headers=headers)
        assert response.status_code == 413 and "100 bytes" in response.text
    assert local_memory.users() == []


@pytest.mark.parametrize("content", ["", "[]", "{}", f'{{"{ADMIN}": 1}}', f"{ADMIN} ada"])
def test_a_bad_token_file_is_refused_and_not_quoted(tmp_path, content):
    (path := tmp_path / "tokens.json").write_text(content)
    with pytest.raises(InputError, match="must hold JSON") as refusal:
        read_tokens(path)
    assert ADMIN not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_file_is_read_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "tokens.json").write_text(f'{{"{ADAS}": "é"}}\r\n', encoding)
    assert read_tokens(path) == {ADAS: "é"}


@pytest.mark.parametrize(
    "options",
    [{"tokens": {"short": None}}, {"tokens": {ADAS: ""}}, {"origins": ["*"]}, {"hosts": ["*"]}],
)
def test_weak_settings_are_refused(options):
    with pytest.raises(InputError):
        Access(**options)


def test_the_log_and_the_metrics_hold_no_key_id_or_text(guarded, local_memory, caplog, monkeypatch):
    def crash(draft, messages):
        raise RuntimeError(messages[0].text)

    caplog.set_level(logging.INFO, "corecall.server")
    request = {"json": {"messages": [said("pomegranate")]}, "headers": bearer(ADMIN)}
    assert guarded.post("/api/messages?user=zelda", **request).status_code == 200
    assert guarded.post("/pomegranate", **request).status_code == 404
    monkeypatch.setattr(local_memory._engine, "add", crash)
    assert guarded.post("/api/messages?user=zelda", **request).status_code == 500
    metrics = guarded.get("/metrics", headers=bearer(ADMIN)).text

    assert "POST /api/messages 200" in caplog.text and "RuntimeError" in caplog.text
    assert 'corecall_requests_total{method="POST",route="/api/messages",status="500"} 1' in metrics
    assert not any(word in caplog.text + metrics for word in ("pomegranate", "zelda", ADMIN))


def test_a_warning_is_logged_without_a_models_words(caplog):
    for error in (StoreError("The disk is full."), ModelError("It refused 'pomegranate'.")):
        try:
            raise error
        except (StoreError, ModelError):
            log_warning(f"Going on: {error}")
    assert caplog.messages == ["Going on: The disk is full.", "Going on"]


def test_a_failed_store_is_503_and_not_ready_but_alive(client, local_memory, monkeypatch):
    def down(*_):
        raise StoreError("Cannot reach db.test.")

    wait_for(lambda: client.get("/ready").is_success)
    monkeypatch.setattr(local_memory._engine.store, "view", down)
    assert [client.get(path).status_code for path in (STATE, "/ready", "/health")] == [
        503,
        503,
        200,
    ]
    assert "db.test" not in client.get("/ready").text
