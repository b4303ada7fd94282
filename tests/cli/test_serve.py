import json
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from corecall import CorecallError, Memory
from corecall.cli import cli
from tests.fakes import said
from tests.model_server import ModelServer, Reply
from tests.serving import serve_command, wait_for

TOKEN, ADAS = "admin-0123456789abcdef", "ada-0123456789abcdef"


@pytest.mark.parametrize(
    ("location", "workers"), [("sqlite", 1), ("postgres", 2)], indirect=["location"]
)
def test_it_counts_every_workers_requests_and_finishes_them_on_sigterm(tmp_path, location, workers):
    (tmp_path / "tokens.json").write_text(json.dumps({ADAS: "ada"}))
    release, log = threading.Event(), tmp_path / "log"
    env = {"CORECALL_TOKEN": TOKEN, "CORECALL_UPSTREAM_KEY": "upstream-key"}
    options = ["--db", location, "--workers", workers, "--tokens", tmp_path / "tokens.json"]
    with (
        ModelServer(Reply("Slow pomegranate.", wait=release)) as model,
        serve_command(*options, "--upstream", model.url, log=log, env=env) as (process, url),
        httpx.Client(
            base_url=url, headers={"X-Corecall-Token": TOKEN, "Connection": "close"}, timeout=120
        ) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        assert all(pool.map(lambda _: client.get("/api/state?user=zelda").is_success, range(24)))
        wait_for(lambda: 'route="/api/state",status="200"} 24.0' in client.get("/metrics").text)

        body = {"messages": [said("A pomegranate?")], "stream": True}
        slow = pool.submit(
            client.post, "/v1/chat/completions", json=body, headers={"X-Corecall-Token": ADAS}
        )
        wait_for(lambda: model.requests)
        process.terminate()
        wait_for(lambda: "Waiting for connections to close" in log.read_text())
        release.set()
        assert slow.result().text.endswith("data: [DONE]\n\n")
        assert process.wait(120) == 0

    assert model.requests[0].headers["authorization"] == "Bearer upstream-key"
    with Memory(location) as memory:
        assert memory.user("ada").history()[-1].text == "Slow pomegranate."
    logged = log.read_text()
    assert "POST /v1/chat/completions 200" in logged and "Traceback" not in logged
    assert not any(word in logged for word in ("pomegranate", "zelda", TOKEN, ADAS, "upstream-key"))


def test_bad_settings_are_refused_before_a_store_is_made(tmp_path, monkeypatch):
    def refusal(*options):
        with pytest.raises(CorecallError) as error:
            cli.main(["serve", "--db", str(tmp_path / "m.db"), *options], standalone_mode=False)
        return str(error.value)

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = ("--port", str(taken.getsockname()[1]))
        assert "Cannot listen" in refusal(*port)
        assert "needs a token" in refusal(*port, "--host", "0.0.0.0")
        assert "16 to 500" in refusal(*port, "--token", "")
        assert "must be a URL" in refusal(*port, "--upstream", "nowhere")
        monkeypatch.delitem(sys.modules, "corecall.server")
        monkeypatch.setitem(sys.modules, "fastapi", None)
        assert ".[server]" in refusal(*port)
    assert not (tmp_path / "m.db").exists()
