import json
import logging
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client.parser import text_string_to_metric_families

from corecall.handles.memory import engine_of
from corecall.memory.backlog import backlog
from corecall.server import writers
from corecall.server.schemas import MOST_MESSAGES
from tests.fakes import said
from tests.serving import wait_for

TRACE = "4bf92f3577b34da6a3ce929d0e0e0001"


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return exporter.get_finished_spans


@pytest.fixture
def locked(local_memory, tmp_path):
    """Holds the store's write lock, as another process would, until it is rolled back."""
    with closing(sqlite3.connect(tmp_path / "memory.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield other


def figures(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_tokens_are_counted_by_part_and_against_the_whole_history(client, local_memory):
    local_memory.user("ada").add([said(f"Note {n} is about a long delay.") for n in range(200)])
    built = client.post("/api/context?user=ada", json={"query": "Delay?", "budget": 200}).json()
    counted = figures(client)
    for part, tokens in built["receipt"]["tokens"].items():
        assert counted["corecall_prompt_tokens_total", part] == tokens
    assert counted["corecall_prompts_total",] == 1
    assert 1200 < counted["corecall_tokens_saved_total",] < 2000
    assert ("corecall_backlog_age_seconds", "vectors") in counted


def test_the_backlog_is_what_the_jobs_have_not_read(location, open_memory):
    memory = open_memory(location, background=False, capture=False)
    store = engine_of(memory).store
    memory.user("ada").add(said("Read at once."))
    store.on_commit = lambda *_: None
    memory.user("ada").add([said("One"), said("Two")])
    memory.user("bo").add(said("Three"))
    behind = backlog(store.database, "vectors")
    assert behind.events == 3 and behind.seconds > 0
    memory.flush()
    assert backlog(store.database, "vectors") == (0, 0)


def test_spans_join_the_callers_trace_and_hold_no_text(client, spans, caplog, monkeypatch):
    def ask():
        headers = {"traceparent": f"00-{TRACE}-00f067aa0ba90001-01"}
        client.post("/api/messages?user=zelda", json={"messages": [said("quince")]})
        client.post("/api/search?user=zelda", json={"query": "quince"})
        client.delete("/api/items?user=zelda&id=quince")
        client.post("/api/context?user=zelda", json={"query": "quince?"}, headers=headers)
        return "".join(span.to_json() for span in spans())

    caplog.set_level(logging.DEBUG, "corecall")
    traced = ask()
    logged = "".join(r.getMessage() for r in caplog.records if r.name.startswith("corecall"))
    assert "tokens.question=" in logged and "NotFoundError" in traced
    assert "quince" not in traced + logged and "zelda" not in traced + logged
    joined = {s.name: s for s in spans() if s.context.trace_id == int(TRACE, 16)}
    assert joined["corecall.prompt"].parent.span_id == joined["POST /api/context"].context.span_id
    monkeypatch.setenv("CORECALL_LOG_TEXT", "1")
    assert json.dumps("quince?") in ask()


def test_writes_that_wait_for_the_lock_do_not_stop_reads(client, locked):
    def write(number):
        return client.post(f"/api/corrections?user=u{number}", json={"text": "Mine."}).status_code

    wait_for(lambda: client.get("/ready").is_success)
    with ThreadPoolExecutor(45) as pool:
        statuses = pool.map(write, range(45))
        try:
            wait_for(lambda: len(client.app.state.writers._by_owner) == 45, 30)
            assert client.get("/ready").is_success and client.get("/api/state?user=a").is_success
        finally:
            locked.rollback()
        assert set(statuses) == {200}


def test_a_write_that_never_gets_its_turn_is_503(client, local_memory, monkeypatch):
    monkeypatch.setattr(writers, "_AT_ONCE_FOR_AN_OWNER", 0)
    monkeypatch.setattr(writers, "_WAIT_SECONDS", 0)
    answer = client.post("/api/corrections?user=ada", json={"text": "Mine."})
    assert answer.status_code == 503 and local_memory.users() == []


def test_too_many_messages_are_refused_unread(client):
    answer = client.post("/api/messages?user=ada", json={"messages": [1] * (MOST_MESSAGES + 1)})
    assert answer.status_code == 422 and "limit for one request is 10,000" in answer.text
