"""Closing any descriptor of a live store's files would drop its locks, and lose writes."""

from contextlib import suppress
from pathlib import Path

import pytest

from corecall import InputError, Memory
from corecall.bench.data import DataSet
from corecall.integrations.replies import as_json
from corecall.server.tokens import read_tokens
from corecall.transfer import export_user, import_file
from tests.fakes import python, said

USES = {
    "export": lambda memory, path: export_user(memory.user("ada"), path),
    "import": lambda memory, path: import_file(memory.user("ada"), path),
    "backup": lambda memory, path: memory.backup(path),
    "store": lambda memory, path: Memory(path if path.name != "memory.db" else f"{path}-wal"),
    "benchmark": lambda memory, path: list(DataSet(path, None)),
    "tokens": lambda memory, path: read_tokens(path),
    "attachment": lambda memory, path: as_json({"data": path}),
}
# Another process can leave WAL mode only if no other has the store open.
IS_LOCKED = """
import sqlite3, sys
try:
    sqlite3.connect(sys.argv[1], timeout=0).execute("PRAGMA journal_mode = DELETE")
except sqlite3.OperationalError as error:
    print(error)
"""


def test_no_call_opens_them_by_any_name(local_memory, tmp_path):
    local_memory.user("ada").add(said("hello"))
    store, links = tmp_path / "memory.db", tmp_path / "links"
    links.mkdir()
    (links / "hard.md").hardlink_to(store)
    (links / "hard.jsonl").hardlink_to(store)
    (links / "soft.json").symlink_to(f"{store}-shm")
    for path in (store, Path(f"{store}-wal"), *links.iterdir()):
        for use in USES.values():
            with pytest.raises(InputError):
                use(local_memory, path)
    for use in (USES["import"], lambda memory, path: memory.world.add_folder(path)):
        with suppress(InputError):  # Within a folder, such a file may be skipped instead.
            use(local_memory, links)
    assert "locked" in python("-c", IS_LOCKED, store).stdout
