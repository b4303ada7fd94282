"""LoCoMo: long conversations between two people."""

import re
import reprlib
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter

from corecall.bench.formats.fields import (
    MONTHS,
    Name,
    Text,
    answer_text,
    checked_session,
    evidence_of,
    listed,
)
from corecall.bench.histories import History, Question, day_after
from corecall.errors import InputError
from corecall.memory.records import values

_LOCOMO_TIME = re.compile(rf"(\d+):(\d+) ([ap])m on (\d+) ({'|'.join(MONTHS)})\w*,? (\d+)")
_LOCOMO_ID = re.compile(r"D:?0*(\d+):0*(\d+)")
_LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def _locomo_time(text: object) -> datetime:
    if not (found := _LOCOMO_TIME.fullmatch(str(text).strip().lower())):
        raise ValueError(f"{reprlib.repr(text)} is not a time like '9:05 am on 2 March, 2024'")
    hour, minute, half, day, month, year = found.groups()
    clock = (int(hour) % 12 + 12 * (half == "p"), int(minute))
    return values.moment(datetime(int(year), MONTHS.index(month) + 1, int(day), *clock, tzinfo=UTC))


class _LocomoTurn(BaseModel):
    speaker: Name
    dia_id: Name
    text: str
    blip_caption: str | None = None

    @property
    def said(self) -> str:
        return f"{self.text} [photo: {self.blip_caption}]" if self.blip_caption else self.text


class _LocomoQuestion(BaseModel):
    question: Text
    category: int = Field(ge=1, le=5)
    evidence: Annotated[list[str], BeforeValidator(listed)]
    answer: Any = None


_LOCOMO_TURNS = TypeAdapter(dict[str, dict[str, list[_LocomoTurn]]])
_LOCOMO_TIMES = TypeAdapter(
    dict[str, dict[str, Annotated[datetime, BeforeValidator(_locomo_time)]]]
)


class Locomo(BaseModel):
    sample_id: Name | None = None
    conversation: dict[str, Any]
    qa: list[_LocomoQuestion]

    def history(self, number: int) -> History:
        """The first speaker plays the user. Category 5 has no answer in the text."""
        chat, field = self.conversation, "conversation"
        names = [key for key in chat if re.fullmatch(r"session_\d{1,9}", key)]
        if not names or not chat.keys() >= {"speaker_a", "speaker_b"}:
            raise InputError(f'{field}: it needs "speaker_a", "speaker_b" and "session_1".')
        roles = {
            str(chat["speaker_b"]).strip(): "assistant",
            str(chat["speaker_a"]).strip(): "user",
        }
        names.sort(key=lambda name: int(name.removeprefix("session_")))
        turns = _LOCOMO_TURNS.validate_python({field: {name: chat[name] for name in names}})[field]
        written = {f"{name}_date_time": chat.get(f"{name}_date_time") for name in names}
        times = _LOCOMO_TIMES.validate_python({field: written})[field]

        def message(turn: _LocomoTurn) -> dict[str, str]:
            if turn.speaker not in roles:
                raise InputError(f"turn {turn.dia_id}: {turn.speaker!r} is neither speaker.")
            return {"role": roles[turn.speaker], "name": turn.speaker, "content": turn.said}

        sessions = [
            checked_session(name, at, list(map(message, turns[name])), f"{field}.{name}")
            for name, at in zip(names, times.values(), strict=True)
        ]
        texts = {turn.dia_id: turn.said for name in names for turn in turns[name]}
        questions = []
        for qa in self.qa:
            # One string may hold several ids, one that no turn has, or a slip such as D:3:07.
            labels = [f"D{s}:{t}" for s, t in _LOCOMO_ID.findall(" ".join(qa.evidence))]
            kind = _LOCOMO_KINDS.get(qa.category)
            evidence = evidence_of(texts[label] for label in labels if kind and label in texts)
            asked = (qa.question, kind or "adversarial", day_after(sessions))
            questions.append(Question(*asked, evidence, answer_text(qa.answer)))
        return History(self.sample_id or str(number), sessions, questions)
