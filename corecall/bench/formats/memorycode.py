"""MemoryCode: a mentor gives coding rules, and changes them, in the middle of long talk."""

import re
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from corecall.bench.formats.fields import Name, checked_session, evidence_of
from corecall.bench.histories import History, Question, Session, day_after, text_of
from corecall.errors import InputError

_START = datetime(2025, 1, 1, tzinfo=UTC)  # The sessions have no dates, so they get a day each.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


class _Speakers(BaseModel):
    mentor: Name
    mentee: Name

    def messages(self, transcript: str) -> list[dict[str, str]]:
        """The mentor plays the user."""
        names = "|".join(map(re.escape, (self.mentor, self.mentee)))
        _, *parts = re.split(rf"(?m)^[*\[ ]*({names})[*\] ]*:[* ]*", transcript)
        return [
            {"role": "user" if name == self.mentor else "assistant", "content": text.strip()}
            for name, text in zip(parts[::2], parts[1::2], strict=True)
            if text.strip()
        ]


class _Meeting(BaseModel):
    """`topic` ends with the rules that it gives, and `session_eval_query` has a job for each."""

    text: str
    topic: list[str]
    session_eval_query: list[str]


class MemoryCode(BaseModel):
    """`instructions` has, for each session, the number of each rule and of its value, or -1."""

    context: _Speakers
    instructions: list[list[tuple[int, int] | Literal[-1]]]
    sessions: list[_Meeting] = Field(min_length=1)

    def history(self, number: int) -> History:
        """There is a question for each rule in force at the end: a job to which it applies."""
        if len(self.instructions) != len(self.sessions):
            raise InputError("instructions: there must be one list for each session.")
        sessions = [
            checked_session(
                f"s{n}", _START + timedelta(n), self.context.messages(each.text), f"sessions[{n}]"
            )
            for n, each in enumerate(self.sessions)
        ]
        in_force: dict[int, Question] = {}
        for given, meeting, session in zip(self.instructions, self.sessions, sessions, strict=True):
            rules = [pair[0] for pair in given if pair != -1]
            wordings, jobs = meeting.topic[-len(rules) :], meeting.session_eval_query
            for rule, wording, job in zip(rules, wordings, jobs, strict=False):
                kind = "changed-rule" if rule in in_force else "rule"
                evidence = evidence_of([_stating(wording, session)])
                in_force[rule] = Question(f"Write a {job}.", kind, day_after(sessions), evidence)
        return History(str(number), sessions, list(in_force.values()))


def _stating(rule: str, session: Session) -> str:
    """The mentor's words for a rule, from the first that the rule shares to the last.

    The files mark no evidence. This takes the sentence with most of the rule's words, and nothing
    if that has under half of them or lacks a value that the rule quotes.
    """
    wanted = set(map(_stem, re.findall(r"\w+", rule)))
    quoted = re.findall(r"'@?(.+?)'", rule)
    said = (text_of(message) for message in session.messages if message["role"] == "user")
    best, most = "", (len(wanted) - 1) // 2
    for sentence in (each for text in said for each in _SENTENCE_END.split(text)):
        shared = [word for word in re.finditer(r"\w+", sentence) if _stem(word[0]) in wanted]
        count = len({_stem(word[0]) for word in shared})
        if count > max(most, 0) and all(value in sentence for value in quoted):
            best, most = sentence[shared[0].start() : shared[-1].end()], count
    return best


def _stem(word: str) -> str:
    return word.lower()[:4]
