"""Reads a data file one history at a time, since published ones run to gigabytes."""

import gzip
import io
import json
import os
import reprlib
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from corecall.bench import formats
from corecall.bench.histories import History
from corecall.errors import InputError
from corecall.memory.databases.live_files import refuse_live
from corecall.transfer.readers.json_values import Value, json_values
from corecall.transfer.readers.reading import BrokenError, Reading

BUILT_IN = Path(__file__).with_name("built-in.json")

_BEAM_QUESTIONS = "probing_questions/probing_questions.json"
_MEMORYCODE_DIALOGUES = "dialogue_*.json"
_CHUNK = 2**20
_PROBLEMS = {
    "missing": "it is missing",
    "extra_forbidden": "there is no such field",
    "model_type": "it must be an object",
    "too_short": "it is empty",
}


class DataSet:
    """A file or folder that has been checked to its end, or to its `limit` of histories.

    Iterating gives each history that has a scorable question, without its other questions.
    """

    def __init__(self, path: str | os.PathLike[str] | None, limit: int | None) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"The data must be a file's path, not {reprlib.repr(path)}.")
        self._path, self._limit = BUILT_IN if path is None else Path(path), limit
        self.name = "built-in" if path is None else self._path.name
        self.digests: list[str] = []
        self.questions = self.answers = self.unscorable = 0
        for history, unscorable in self._scorable():
            self.digests += [history.digest] if history.questions else []
            self.questions += len(history.questions)
            self.answers += sum(question.answer is not None for question in history.questions)
            self.unscorable += unscorable
        if not self.questions:
            raise InputError(f"{self._path} has no question with evidence, so nothing to score.")

    def __iter__(self) -> Iterator[History]:
        return (history for history, _ in self._scorable() if history.questions)

    def _scorable(self) -> Iterator[tuple[History, int]]:
        given = 0
        for history in _read(self._path):
            questions = [question for question in history.questions if question.evidence]
            yield replace(history, questions=questions), len(history.questions) - len(questions)
            if (given := given + bool(questions)) == self._limit:
                return


class _Strict(Reading):
    def broken(self, place: str, error: BrokenError) -> None:
        raise InputError(f"{place}: {error.problem}.") from None


def _read(path: Path) -> Iterator[History]:
    for number, (place, record) in enumerate(_records(path), 1):
        try:
            history = formats.history(record, number)
        except (InputError, ValidationError) as error:
            raise InputError(
                f"{place}, record {number}{_label(record)}: {_problem(error)}"
            ) from None
        yield history


def _records(path: Path) -> Iterator[tuple[str, object]]:
    """Each history's JSON, and its place. BEAM and MemoryCode are published as folders."""
    if not path.is_dir():
        for value in _values(path):
            several = value.data.get("dialogues") if isinstance(value.data, dict) else None
            for record in several if isinstance(several, list) else [value.data]:
                yield value.place, record
        return
    for questions in sorted(path.rglob(_BEAM_QUESTIONS)):
        chat = questions.parents[1] / "chat.json"
        probes = next((value.data for value in _values(questions)), None)
        yield str(chat.parent), {"chat": [v.data for v in _values(chat)], "questions": probes}
    for dialogue in sorted(path.rglob(_MEMORYCODE_DIALOGUES)):
        yield from _records(dialogue)


def _values(path: Path) -> Iterator[Value]:
    return json_values(_chunks(path), str(path), _Strict())


def _chunks(path: Path) -> Iterator[str]:
    refuse_live(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. The data is read twice, so it cannot be a pipe.")
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            if raw.peek(4).startswith(b"PK\x03\x04"):
                raise InputError(f"{path} is a zip. Unpack it, and give the JSON file.")
            if raw.peek(16).startswith(b"SQLite format 3\0"):
                raise InputError(f"{path} is a store. To replay it, give it as --db.")
            packed = raw.peek(2).startswith(b"\x1f\x8b")
            stream = stack.enter_context(gzip.GzipFile(fileobj=raw)) if packed else raw
            encoding = json.detect_encoding(stream.peek(4)[:4])
            text = stack.enter_context(io.TextIOWrapper(stream, encoding))
            yield from iter(partial(text.read, _CHUNK), "")
    except UnicodeError:
        raise InputError(f"{path} is not Unicode text. Save it as JSON in UTF-8.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _label(record: object) -> str:
    fields = record if isinstance(record, dict) else {}
    ids = (fields[key] for key in ("id", "sample_id", "question_id") if key in fields)
    return next((f" ({reprlib.repr(id)})" for id in ids), "")


def _problem(error: InputError | ValidationError) -> str:
    if isinstance(error, InputError):
        return str(error)
    first = error.errors()[0]
    field = "".join(f"[{p}]" if isinstance(p, int) else f".{p[:60]}" for p in first["loc"])
    problem = _PROBLEMS.get(first["type"], first["msg"].removeprefix("Value error, "))
    return f"{field.removeprefix('.')}: {problem.removesuffix('.')}."
