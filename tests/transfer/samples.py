"""Sample files, and a way to read one without a store."""

import json
from dataclasses import replace
from pathlib import Path

from corecall.transfer.formats import read_files
from corecall.transfer.readers.files import text_files
from corecall.transfer.readers.reading import Reading, ReadOptions
from corecall.transfer.readers.times import Times

FIXTURES = Path(__file__).parent / "fixtures"


def read(path, encoding=None, **options):
    reading = Reading(ReadOptions(**options))
    with text_files(path, encoding=encoding) as files:
        return list(read_files(files, reading, Times(reading.options), lambda _: None)), reading


def essence(entries):
    return [replace(entry, place="") for entry in entries]


def contents(entries):
    return [entry.message["content"] for entry in entries]


def fixture(name):
    return (FIXTURES / name).read_text(encoding="utf-8")


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def said(text, **more):
    return {"role": "user", "content": text, **more}
