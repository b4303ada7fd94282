"""LongMemEval: one question over many chats with an assistant."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from corecall.bench.formats.fields import (
    Name,
    Text,
    answer_text,
    checked_session,
    evidence_of,
)
from corecall.bench.histories import History, Question, text_of
from corecall.errors import InputError
from corecall.memory.records import values


def _longmemeval_time(text: object) -> datetime:
    written = re.sub(r" \(\w+\)", "", str(text).strip())
    return values.moment(datetime.strptime(written, "%Y/%m/%d %H:%M").replace(tzinfo=UTC))


_LongMemEvalTime = Annotated[datetime, BeforeValidator(_longmemeval_time)]


class _LongMemEvalTurn(BaseModel):
    role: str
    content: Any
    has_answer: bool | None = None


class LongMemEval(BaseModel):
    question_id: Name | None = None
    question_type: Name
    question: Text
    question_date: _LongMemEvalTime
    answer: Any = None
    haystack_dates: list[_LongMemEvalTime]
    haystack_sessions: list[list[_LongMemEvalTurn]] = Field(min_length=1)

    def history(self, number: int) -> History:
        """Sessions are numbered afresh, because the published ids show which hold the answer."""
        if len(self.haystack_dates) != len(self.haystack_sessions):
            raise InputError(
                f"haystack_dates: there are {len(self.haystack_dates)} dates for "
                f"{len(self.haystack_sessions)} sessions."
            )
        sessions, marked = [], []
        for n, turns in enumerate(self.haystack_sessions):
            messages = [{"role": turn.role, "content": turn.content} for turn in turns]
            place = f"haystack_sessions[{n}]"
            sessions.append(checked_session(f"s{n}", self.haystack_dates[n], messages, place))
            marked += [m for m, turn in zip(messages, turns, strict=True) if turn.has_answer]
        name = self.question_id or str(number)
        # The authors' mark for a question that the history cannot answer.
        evidence = [] if name.endswith("_abs") else evidence_of(map(text_of, marked))
        asked = (self.question, self.question_type, self.question_date)
        return History(name, sessions, [Question(*asked, evidence, answer_text(self.answer))])
