"""Whatever damage would make a call fail or give a wrong answer, `verify` reports."""

import sqlite3
from contextlib import closing

import pytest

from tests.fakes import said
from tests.servers import sql

DAMAGE = {
    "DELETE FROM labels WHERE version = 2": "metadata index",
    "UPDATE terms SET data = substr(data, 1, 11) WHERE version = 2": "cannot be read",
    "UPDATE vectors SET data = substr(data, 1, 2) WHERE number = 2": "cannot be read",
    "UPDATE vectors SET label = substr(label, 1, 1)": "cannot be read",
    "DELETE FROM payloads WHERE id = 1": "name of stream 1",
    "UPDATE payloads SET body = 'x' WHERE id = 1": "name of stream 1",
    "UPDATE heads SET digest = 'x'": "name of stream 1",
    "UPDATE heads SET version = 1": "its log goes further",
    "DELETE FROM heads": "its log goes further",
}


@pytest.mark.parametrize("statement", DAMAGE)
def test_a_damaged_row_is_reported(location, open_memory, statement):
    with open_memory(location) as memory:
        memory.user("ada").add([said(f"Crate {n} left.") for n in range(3)], metadata={"app": 1})
    if location.startswith("postgresql://"):
        sql(location, f"SET search_path = corecall; {statement}")
    else:
        with closing(sqlite3.connect(location, isolation_level=None)) as connection:
            connection.execute(statement)
    assert DAMAGE[statement] in " ".join(open_memory(location, background=False).verify())
