"""What each release stored opens whole today."""

import json
from pathlib import Path

import pytest

from corecall.handles.jsonable import jsonable
from corecall.memory.databases import postgres_schema, sqlite_schema
from corecall.memory.records.events import KINDS
from corecall.transfer import import_file
from tests.counting_run import counting
from tests.fakes import said
from tests.stores.make import FORGOTTEN, install, seen

FORMATS = sorted(Path(__file__).parent.glob("format-*"))
each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


def expected(folder):
    return json.loads((folder / "seen.json").read_text())


def narrowed(value, old):
    """The value without the fields that have been added since `old`."""
    if isinstance(value, dict) and isinstance(old, dict):
        return {key: narrowed(value[key], old[key]) for key in value if key in old}
    if isinstance(value, list) and isinstance(old, list) and len(value) == len(old):
        return list(map(narrowed, value, old))
    return value


def test_the_current_format_has_a_store():
    assert len(FORMATS) == len(sqlite_schema.MIGRATIONS) == len(postgres_schema.MIGRATIONS)
    newest = expected(FORMATS[-1])
    kinds = {event["kind"].partition(".")[0] for event in newest["ada"]["log"] + newest["world"]}
    assert kinds == set(KINDS)


@each_format
def test_a_store_opens_whole_and_takes_writes(folder, location, open_memory):
    install(folder, location)
    memory = open_memory(location)
    ada, old = memory.user("ada"), expected(folder)
    assert narrowed({"ada": seen(ada), "world": jsonable(memory.world.log())}, old) == old
    assert memory.users() == ["ada", "bob"]
    for by in ("keywords", "vectors"):
        assert "ERR_4021" in ada.search("ERR_4021 kiln", by=by)[0].text

    ada.add(**FORGOTTEN)
    ada.add(said("A remark about zebras."), session="a")
    assert [hit.text for hit in ada.search("marzipan zebras", by="keywords")] == [
        "A remark about zebras."
    ]
    assert counting(ada).drive().seen == ["one", "two", "three"]
    assert "Backups run nightly." in ada.context("When do backups run?").text
    memory.flush()
    assert memory.verify() == []


@each_format
def test_an_export_imports_whole(folder, local_memory):
    ada, old = local_memory.user("ada"), expected(folder)["ada"]
    import_file(ada, folder / "export.jsonl")
    assert narrowed(seen(ada), old) == old
