"""Corecall's own format, for questions that people label themselves."""

import reprlib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from corecall.bench.formats.fields import Name, Text, Texts, Time, checked_session, evidence_of
from corecall.bench.histories import History, Question, Session, day_after, letters_only, text_of
from corecall.errors import InputError


class _OwnSession(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Name | None = None
    at: Time
    messages: list[Any]


class _OwnQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt field would silently change a score.

    question: Text
    evidence: Texts = []
    quotes: Texts = []
    kind: Name | None = None
    answer: Text | None = None
    at: Time | None = None
    session: Name | None = None


class OwnHistory(BaseModel):
    id: Name | None = None
    sessions: list[_OwnSession] = Field(min_length=1)
    questions: list[_OwnQuestion]

    def history(self, number: int) -> History:
        sessions: dict[str, Session] = {}
        texts: dict[str, str] = {}
        for n, given in enumerate(self.sessions):
            name = given.id or f"session-{n + 1}"
            if name in sessions:
                raise InputError(f"sessions[{n}].id: two sessions have the id {name!r}.")
            sessions[name] = checked_session(
                name, given.at, given.messages, f"sessions[{n}].messages"
            )
            for message in sessions[name].messages:
                # A Responses item's id is the provider's, but it serves as a label all the same.
                if (label := message.pop("id", None)) is None:
                    continue
                if (label := str(label).strip()) in texts:
                    raise InputError(f"sessions[{n}]: two messages have the id {label!r}.")
                texts[label] = text_of(message)

        ordered = list(sessions.values())
        said = " ".join(letters_only(text_of(m)) for session in ordered for m in session.messages)
        questions = []
        for n, asked in enumerate(self.questions):
            if asked.session is not None and asked.session not in sessions:
                raise InputError(f"questions[{n}].session: there is no session {asked.session!r}.")
            evidence = _own_evidence(asked, texts, said, f"questions[{n}]")
            kind, at = asked.kind or "other", asked.at or day_after(ordered)
            questions.append(
                Question(asked.question, kind, at, evidence, asked.answer, asked.session)
            )
        return History(self.id or str(number), ordered, questions)


def _own_evidence(asked: _OwnQuestion, texts: dict[str, str], said: str, place: str) -> list[str]:
    for label in map(str.strip, asked.evidence):
        if label not in texts:
            raise InputError(f"{place}.evidence: no message has the id {reprlib.repr(label)}.")
    for quote in asked.quotes:
        if letters_only(quote) not in said:
            raise InputError(f"{place}.quotes: no message says {reprlib.repr(quote)}.")
    if evidence := evidence_of(
        [*(texts[label.strip()] for label in asked.evidence), *asked.quotes]
    ):
        return evidence
    raise InputError(f'{place}: it needs "evidence" or "quotes" with a letter or digit in them.')
