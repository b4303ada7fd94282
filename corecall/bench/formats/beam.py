"""BEAM: long working chats, each with a file of probing questions."""

import re
import reprlib
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from corecall.bench.formats.fields import MONTHS, Text, answer_text, checked_session, evidence_of
from corecall.bench.histories import History, Question, Session, day_after

_DAY = re.compile(rf"({'|'.join(MONTHS)})\w*-(\d+)-(\d+)")
_GENERATORS_MARK = re.compile(r"\s*->->.*", re.DOTALL)
_UNDATED = datetime(2024, 1, 1, tzinfo=UTC)


def _day(text: object) -> datetime | None:
    if text is None:
        return None
    if not (found := _DAY.fullmatch(str(text).strip().lower())):
        raise ValueError(f"{reprlib.repr(text)} is not a day like 'March-15-2024'")
    return datetime(int(found[3]), MONTHS.index(found[1]) + 1, int(found[2]), tzinfo=UTC)


class _BeamTurn(BaseModel):
    id: int
    role: str
    content: str
    time_anchor: Annotated[datetime | None, BeforeValidator(_day)] = None

    @property
    def said(self) -> str:
        return _GENERATORS_MARK.sub("", self.content)


class _Batch(BaseModel):
    turns: list[list[_BeamTurn]]


class _Probe(BaseModel):
    question: Text
    source_chat_ids: Any = None
    answer: Any = None


class Beam(BaseModel):
    chat: list[_Batch] = Field(min_length=1)
    questions: dict[str, list[_Probe]]

    def history(self, number: int) -> History:
        """Each batch is a session. One that names no day has that of the batch before it."""
        sessions: list[Session] = []
        texts: dict[int, str] = {}
        at = _UNDATED
        for n, batch in enumerate(self.chat):
            turns = [turn for exchange in batch.turns for turn in exchange]
            texts |= {turn.id: turn.said for turn in turns}
            at = next((turn.time_anchor for turn in turns if turn.time_anchor), at)
            messages = [{"role": turn.role, "content": turn.said} for turn in turns]
            sessions.append(checked_session(f"s{n}", at, messages, f"chat[{n}].turns"))
        questions = [
            Question(
                probe.question,
                kind.replace("_", "-"),
                day_after(sessions),
                evidence_of(texts.get(id, "") for id in _ids(probe.source_chat_ids)),
                answer_text(probe.answer),
            )
            for kind, probes in self.questions.items()
            for probe in probes
        ]
        return History(str(number), sessions, questions)


def _ids(nested: object) -> Iterator[int]:
    """The sources of a question come in lists and objects of any depth."""
    if isinstance(nested, int):
        yield nested
    elif isinstance(nested, list | dict):
        for part in nested.values() if isinstance(nested, dict) else nested:
            yield from _ids(part)
