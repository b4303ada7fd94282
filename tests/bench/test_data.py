import gzip
import json
from datetime import UTC, datetime

import pytest

from corecall import InputError
from corecall.bench.data import DataSet
from tests.bench.samples import locomo, longmemeval, own, write


def test_locomo_is_read_as_published(tmp_path):
    data = DataSet(write(tmp_path, [locomo()]), None)
    [history] = data
    assert [(s.id, s.at) for s in history.sessions] == [
        ("session_2", datetime(2024, 5, 9, 15, 40, tzinfo=UTC)),
        ("session_10", datetime(2024, 6, 1, 0, 5, tzinfo=UTC)),
    ]
    assert [m["role"] for m in history.sessions[0].messages] == ["assistant", "user"]
    assert [(q.kind, q.evidence, q.answer) for q in history.questions] == [
        ("multi-hop", ["iboughtakayak", "isoldthekayak"], "2024"),
        ("single-hop", ["lookatthisphotoaredbicycle"], "A bike"),
    ]
    assert (data.questions, data.unscorable) == (2, 2)


def test_longmemeval_gives_no_system_a_hint(tmp_path):
    data = DataSet(write(tmp_path, [longmemeval("q0_abs"), longmemeval()]), None)
    [history] = data
    assert "answer" not in repr(history.sessions)
    assert len({session.id for session in history.sessions}) == 3
    [question] = history.questions
    assert question.evidence == ["myvanisgreen"]
    assert question.at == datetime(2024, 5, 20, 8, 15, tzinfo=UTC)
    assert data.unscorable == 1


def test_own_evidence_is_messages_and_quotes(tmp_path):
    [history] = DataSet(write(tmp_path, own()), None)
    assert history.questions[1].evidence == ["zoëdrinksrooibos", "thegatecodeis9020"]
    assert history.questions[1].at == datetime(2026, 3, 4, tzinfo=UTC)
    assert all("id" not in m for s in history.sessions for m in s.messages)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: "\n".join(map(json.dumps, json.loads(text))).encode(),
    ],
    ids=["gzip", "windows", "utf-16", "lines"],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, save):
    records = [own("a"), own("b")]
    (path := tmp_path / "saved").write_bytes(
        save(json.dumps(records, indent=1, ensure_ascii=False))
    )
    assert list(DataSet(path, None)) == list(DataSet(write(tmp_path, records), None))


def test_a_quote_matches_however_its_accents_are_encoded(tmp_path):
    history = own() | {"questions": [{"question": "Who? \ud83d", "quotes": "Zoe\u0308 drinks"}]}
    [read] = DataSet(write(tmp_path, history), None)
    assert read.questions[0].evidence == ["zoëdrinks"]


def test_a_limit_stops_reading(tmp_path):
    assert [h.id for h in DataSet(write(tmp_path, [own("a"), own("b"), 7]), 2)] == ["a", "b"]


@pytest.mark.parametrize(
    ("make", "path", "value", "problem"),
    [
        (own, ["questions", 0, "evidence"], ["kye"], "questions[0].evidence: no message has"),
        (own, ["questions", 0, "evidence"], [], 'questions[0]: it needs "evidence"'),
        (own, ["questions", 1, "quotes"], ["9021"], "questions[1].quotes: no message says"),
        (own, ["questions", 1, "qoutes"], [], "questions[1].qoutes: there is no such field"),
        (own, ["questions", 1, "session"], "x", "questions[1].session: there is no session"),
        (own, ["sessions", 1, "at"], "3/4/26", "sessions[1].at: '3/4/26' is not an ISO"),
        (own, ["sessions", 1, "id"], "monday", "sessions[1].id: two sessions"),
        (own, ["sessions", 1, "messages", 0, "id"], "key", "sessions[1]: two messages"),
        (own, ["sessions", 0, "messages", 1, "role"], "bot", "sessions[0].messages[1]: Unknown"),
        (locomo, ["conversation", "session_2", 1], {}, "session_2[1].speaker: it is missing"),
        (locomo, ["conversation", "session_2_date_time"], "May", "session_2_date_time: 'May'"),
        (locomo, ["conversation", "session_2", 1, "speaker"], "INES", "turn D2:2: 'INES'"),
        (locomo, ["qa", 2, "category"], 9, "qa[2].category"),
        (longmemeval, ["haystack_dates"], [], "0 dates for 3 sessions"),
        (longmemeval, ["haystack_dates", 1], "soon", "haystack_dates[1]"),
        (longmemeval, ["haystack_sessions", 1, 0], "hi", "haystack_sessions[1][0]: it must be"),
    ],
)
def test_a_malformed_record_is_named(tmp_path, make, path, value, problem):
    part = record = make()
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    with pytest.raises(InputError, match=r"data\.json, line \d+, record 2 \('.+'\): ") as refusal:
        DataSet(write(tmp_path, [make(), record]), None)
    assert problem in str(refusal.value)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b"", "nothing to score"),
        (b"[1]", "record 1: this is not a history"),
        (b'[\n{"sessions": [', "line 2: this is not valid JSON: the file is cut short"),
        (gzip.compress(json.dumps(own()).encode())[:-20], "is damaged"),
        ('{"id": "café"}'.encode("cp1252"), "not Unicode"),
        (b"PK\x03\x04", "is a zip"),
        (b"SQLite format 3\0\xff", "give it as --db"),
        (None, "Cannot read"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_refused(tmp_path, data, problem):
    if data is not None:
        (tmp_path / "data").write_bytes(data)
    with pytest.raises(InputError, match=problem):
        DataSet(tmp_path / "data", None)
