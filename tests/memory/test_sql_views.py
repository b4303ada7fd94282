import sqlite3
from contextlib import closing

import pytest

from corecall.handles.owner import stream_of
from corecall.memory.databases.sqlite_views import SQL_VIEWS
from corecall.memory.records.base import Item
from corecall.memory.records.tasks import Task
from tests.fakes import called, replied, returned, said


@pytest.fixture
def select(local_memory, tmp_path):
    """Queries the store as an outside tool would."""
    uri = f"{(tmp_path / 'memory.db').as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        yield lambda sql: connection.execute(sql).fetchall()


def test_messages_have_the_role_and_text_that_the_library_gives(local_memory, select):
    ada = local_memory.user("ada")
    parts = [{"type": "text", "text": "one"}, {"type": "text", "text": "two"}]
    use = {"type": "tool_use", "id": "t", "name": "f", "input": {"text": "not said"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": parts}
    messages = [said("C:\\udo \\u0000 é"), said(parts), called("c"), returned("c", "42")]
    messages += [replied([{"type": "thinking", "thinking": "hm"}, use]), said([result])]
    messages += [{"type": "function_call_output", "call_id": "c", "output": "ok"}]
    ada.add([*messages, {"role": "developer", "content": "Be brief."}])
    rows = select("SELECT role, text FROM messages ORDER BY version")
    assert rows == [(message.role, message.text) for message in ada.history()]


def test_nul_and_lone_surrogates_are_spelled_out(local_memory, select):
    local_memory.user("a\ud800").add([said("x\0y\udc00z")])
    assert select("SELECT user, text FROM messages") == [("a\\ud800", "x\\u0000y\\udc00z")]


def test_views_show_what_holds_now(local_memory, select):
    ada = local_memory.user("ada")
    ids = ada.add([said("secret"), said("kept")], session="s", at="2025-03-04T10:30+01:00")
    ada.prefer("editor", "vi")
    ada.prefer("editor", "vim")
    ada.add_task("Ship").finish()
    local_memory.world.set("office", "Lyon")
    ada.forget(ids[0])
    local_memory.user("bob").add([said("secret")])
    local_memory.user("bob").erase()

    assert select("SELECT user, messages FROM users") == [("ada", 1)]
    at = "2025-03-04T09:30:00Z"
    assert select("SELECT * FROM sessions") == [("ada", "s", 1, at, at, None)]
    assert select("SELECT type, key, text FROM core_items") == [("preference", "editor", "vim")]
    assert select("SELECT title, status FROM tasks") == [("Ship", "done")]
    assert select("SELECT key, text FROM knowledge") == [("office", "Lyon")]
    assert len(select("SELECT * FROM log WHERE user = 'ada'")) == ada.version
    assert not any("secret" in str(select(f"SELECT * FROM {name}")) for name in SQL_VIEWS)


def test_what_is_only_possible_is_not_listed_as_core_state(local_memory, select):
    ada = local_memory.user("ada")
    ada.prefer("editor", "vim")
    with stream_of(ada).write() as draft:
        guess = {"origin": "captured", "sure": False, "at": draft.now()}
        draft.put(Item(type="fact", text="I might move.", **guess))
        draft.put(Task(title="Call the dentist sometime", **guess))
    assert select("SELECT text FROM core_items") == [("vim",)]
    assert select("SELECT title FROM tasks") == []
