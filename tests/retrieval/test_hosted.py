"""An embedder at a URL, against a small server on this machine."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from corecall import CorecallWarning, EmbeddingModel, InputError, ModelError, StoreError
from corecall.handles.memory import engine_of
from corecall.models.retry_after import retry_after
from corecall.retrieval import hosted
from corecall.retrieval.embedding_model import prefixes
from corecall.retrieval.hosted import HostedEmbedder
from tests.fakes import ToyEmbedder, corecall, replied, said

KEY = "sk-test-7f3a"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(body | {"path": self.path, "key": self.headers["Authorization"]})
        server.may_answer.wait()
        rows = enumerate(ToyEmbedder().embed(body["input"]).tolist())
        reply = {"data": [{"index": n, "embedding": row} for n, row in rows][::-1]}
        status, headers, reply = server.script.pop(0) if server.script else (200, {}, reply)
        if any("unspeakable" in text for text in body["input"]):
            status, reply = server.refusal, {"error": "refused"}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv(hosted.KEY_VARIABLE, KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.script, server.may_answer = [], [], threading.Event()
        server.may_answer.set()
        server.handle_error = lambda *_: None  # A client that has given up hangs up.
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when the embedder sleeps."""
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(hosted, "time", clock)
    return clock


def embedder(server, model="small", **options):
    return HostedEmbedder(EmbeddingModel(server.url, model=model, **options))


def sent(server):
    return [text for request in server.requests for text in request["input"]]


def test_texts_go_in_batches_and_come_back_in_order(server):
    texts = ["one", "two", "three", "lone \ud800", ""]
    vectors = embedder(server, batch=2).embed(texts)
    assert (vectors[:3] == ToyEmbedder().embed(texts[:3])).all()
    assert [len(request["input"]) for request in server.requests] == [2, 2, 1]
    first = server.requests[0]
    assert (first["path"], first["model"]) == ("/v1/embeddings", "small")
    assert first["key"] == f"Bearer {KEY}"


def test_a_busy_server_is_waited_for_as_long_as_it_asks(server, clock):
    server.script = [(429, {"Retry-After": "7.5"}, {}), (503, {}, {})]
    assert embedder(server).embed(["tea"]).shape == (1, 64)
    assert clock.now == 100 + 7.5 + 1


def test_a_long_wait_puts_the_work_off_and_a_question_never_waits(server, clock):
    server.script, model = [(429, {"Retry-After": "600"}, {})], embedder(server)
    for query in (False, True, False):
        with pytest.raises(ModelError, match="HTTP 429"):
            model.embed(["tea"], query=query)
    assert (len(server.requests), clock.now) == (1, 100)
    clock.now += 600
    assert model.embed(["tea"], query=True).shape == (1, 64)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "nan"}, None),
        ({}, None),
    ],
)
def test_every_form_of_retry_after_is_read(headers, seconds):
    assert retry_after(headers) == seconds


def test_a_silent_server_is_given_up_on_and_then_left_alone(server, clock):
    server.may_answer.clear()
    model = embedder(server, timeout=0.2)
    for _ in range(3):
        with pytest.raises(ModelError, match=r"no reply within 0\.2 seconds"):
            model.embed(["tea"])
    assert len(server.requests) <= 2


@pytest.mark.parametrize(
    ("status", "reply", "cause"),
    [
        (401, f"{KEY} is wrong", r"\[key\] is wrong.*CORECALL_EMBEDDER_KEY"),
        (200, {"data": []}, "not one embedding for each"),
        (200, ["tea"], "not one embedding for each"),
    ],
)
def test_a_failure_names_its_cause_and_not_the_key(server, status, reply, cause):
    server.script = [(status, {}, reply)]
    with pytest.raises(ModelError, match=cause):
        embedder(server).embed(["tea"])


@pytest.mark.parametrize("status", [400, 500, 504])
def test_a_refused_text_holds_up_no_other(server, clock, open_memory, tmp_path, status):
    server.refusal, setting = status, EmbeddingModel(server.url, model="small")
    memory = open_memory(tmp_path / "m.db", embedder=setting, background=False, capture=False)
    ada = memory.user("ada")
    with pytest.warns(CorecallWarning, match="keywords alone"):
        ada.add([said(text) for text in ("one", "two", "unspeakable", "four", "five")])
    assert len(ada.search("six", by="vectors")) == 4
    assert ada.search("unspeakable", by="keywords")


def test_reindex_pending_tries_a_skipped_passage_again(server, open_memory, tmp_path):
    path, setting = tmp_path / "m.db", EmbeddingModel(server.url, model="small")
    ada = open_memory(path, embedder=setting, background=False, capture=False).user("ada")
    ada.add(said("one"))
    server.refusal = 400
    with pytest.warns(CorecallWarning, match="keywords alone"):
        ada.add(said("unspeakable"))
    server.requests.clear()
    assert corecall("reindex", "--db", path, "--pending").returncode == 0
    assert "user: unspeakable" in sent(server) and "user: one" not in sent(server)


def test_a_passage_that_is_refused_whole_is_embedded_by_its_start(server, open_memory, tmp_path):
    server.refusal, setting = 500, EmbeddingModel(server.url, model="small")
    ada = open_memory(tmp_path / "m.db", embedder=setting, background=False).user("ada")
    ada.add(replied("Green tea. " * 40 + "unspeakable"))
    assert ada.search("green tea", by="vectors")[0].similarity > 0.5


def test_a_store_remembers_the_url_and_never_the_key(server, open_memory, tmp_path):
    path = tmp_path / "m.db"
    with open_memory(path, embedder=EmbeddingModel(server.url, model="small")) as memory:
        memory.user("ada").add(said("green tea"))
    with open_memory(path, embedder=None) as memory:
        assert memory.user("ada").search("tea", by="vectors")[0].text == "green tea"
    assert KEY.encode() not in path.read_bytes()
    with pytest.raises(StoreError, match="from small, not large"):
        open_memory(path, embedder=EmbeddingModel(server.url, model="large"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("intfloat/multilingual-e5-large", ("query: ", "passage: ")),
        ("/models/E5-small-v2", ("query: ", "passage: ")),
        ("nomic-embed-text:latest", ("search_query: ", "search_document: ")),
        ("intfloat/multilingual-e5-large-instruct", ("", "")),
        ("acme/zone5-base", ("", "")),
    ],
)
def test_a_family_that_needs_prefixes_is_known_by_name(name, expected):
    assert prefixes(EmbeddingModel(name)) == expected


def test_a_store_keeps_its_prefixes_and_others_need_a_reindex(server, open_memory, tmp_path):
    def opened(**options):
        return open_memory(tmp_path / "m.db", embedder=EmbeddingModel(server.url, **options))

    with opened(model="small", query_prefix="Q: ") as memory:
        memory.user("ada").add(said("green tea"))
    opened(model="small").user("ada").search("drink")
    assert {"user: green tea", "Q: drink"} <= set(sent(server))
    with pytest.raises(StoreError, match="corecall reindex"):
        opened(model="small", query_prefix="Ask: ")


def test_an_e5_store_made_without_prefixes_gets_them_only_at_a_reindex(
    server, open_memory, tmp_path
):
    path, e5 = tmp_path / "m.db", EmbeddingModel(server.url, model="intfloat/e5-small-v2")
    with open_memory(path, embedder=ToyEmbedder(e5.model)) as memory:
        memory.user("ada").add(said("green tea"))
        engine_of(memory).store.set_setting("embedder_by_name", e5.model)  # As in format 1.
    open_memory(path, embedder=e5, background=False).user("ada").search("drink")
    assert sent(server)[0] == "drink"
    open_memory(path, embedder=None).user("ada").search("cup")
    assert "cup" in sent(server)
    with pytest.raises(StoreError, match="corecall reindex"):
        open_memory(path, embedder=EmbeddingModel(server.url, model=e5.model, query_prefix="q: "))
    open_memory(path, embedder=None, reindex=True).user("ada").search("drink")
    assert {"passage: user: green tea", "query: drink"} <= set(sent(server))


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("http://127.0.0.1:1/v1", {}),
        ("http://ada:secret@127.0.0.1:1/v1", {"model": "small"}),
        ("http://127.0.0.1:1/v1?key=secret", {"model": "small"}),
        ("ftp://127.0.0.1/v1", {"model": "small"}),
        ("a-local-model", {"model": "small"}),
        ("a-local-model", {"query_prefix": 3}),
        ("http://127.0.0.1:1/v1", {"model": "small", "batch": 0}),
        ("http://127.0.0.1:1/v1", {"model": "small", "timeout": float("nan")}),
    ],
)
def test_a_bad_setting_is_refused(source, options):
    with pytest.raises(InputError) as refused:
        EmbeddingModel(source, **options)
    assert "secret" not in str(refused.value)


def test_the_command_line_takes_a_url(server, open_memory, tmp_path):
    with open_memory(path := tmp_path / "m.db") as memory:
        memory.user("ada").add(said("green tea"))
    done = corecall("reindex", "--db", path, "--embedder", server.url, "--embedder-model", "small")
    assert done.returncode == 0, done.stderr
    assert "user: green tea" in sent(server)


@pytest.mark.skipif("CORECALL_TEST_EMBEDDER_URL" not in os.environ, reason="needs a real server")
def test_a_real_server_finds_by_meaning(open_memory, tmp_path):
    model = os.environ.get("CORECALL_TEST_EMBEDDER_MODEL", "default")
    setting = EmbeddingModel(os.environ["CORECALL_TEST_EMBEDDER_URL"], model=model, batch=3)
    memory = open_memory(tmp_path / "m.db", embedder=setting)
    texts = [
        "Our spaniel hates the vacuum.",
        "The invoice is late.",
        "東京🙂" * 210,
        "Rain. " * 400,
    ]
    memory.user("ada").add([said(text) for text in texts])
    memory.flush()
    hits = memory.user("ada").search("Which pet do I have?", by="vectors")
    assert hits[0].text == texts[0]
    assert {hit.text.strip() for hit in hits} == {text.strip() for text in texts}
    assert memory.verify() == []
