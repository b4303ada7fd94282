"""The signals that make up a score.

A score is read as the logarithm of the odds that a record is needed, so a signal worth 0.7
doubles them. docs/guides/retrieval.md says how the weights were set, and what each signal is worth.
"""

from dataclasses import dataclass

import numpy as np

from corecall.retrieval.arrays import Floats, Ints, Mask
from corecall.retrieval.cues import Question
from corecall.retrieval.index import NOBODY, Index
from corecall.retrieval.index_format import DAY, ROLES
from corecall.retrieval.keywords import Keywords
from corecall.retrieval.meaning import UNKNOWN, Meaning
from corecall.retrieval.query import Query

_MOST_PASSAGES = 3


@dataclass(frozen=True)
class Ranking:
    """Every record of one index, weighed against one question."""

    index: Index
    visible: Mask
    question: Question
    keywords: Keywords
    meaning: Meaning

    def signals(self, query: Query) -> dict[str, Floats]:
        if query.by == "vectors":
            return {"meaning": self.meaning.cosines}
        if query.by == "keywords":
            return {"keywords": self.keywords.records}
        # A prompt wants the turns around a match. Someone who searches wants the match itself.
        direct, indirect = (3.0, 0.25) if query.budget is None else (1.0, 1.0)
        found = max(self.keywords.found, 1e-9)
        share = (self.keywords.records / found).clip(max=1)
        # Until a record has its vector, its keywords stand in for it.
        standing = np.where(self.meaning.known, self.meaning.standing, 2.5 * share)
        signals = {
            # Past two deviations a record is plainly on the subject, and closer adds less.
            "meaning": 0.8 * standing - 0.55 * (standing - 2).clip(min=0),
            "keywords": direct * share + indirect * (0.2 + 1.4 / found) * self.keywords.nearby,
            "context": indirect * self._context(standing.clip(min=0)),
            "speaker": self._speaker(indirect),
            "date": self._date(indirect),
            "substance": indirect * self._substance(),
        }
        return signals if query.budget is None else signals | {"echo": self._echo()}

    @property
    def about_period(self) -> Mask:
        """Which records name a time in the question's period, as "yesterday" does a day later."""
        if self.question.period is None:
            return np.zeros(len(self.index), np.bool_)
        start, end = (moment.timestamp() / DAY for moment in self.question.period)
        first, last = self.index["about_start"], self.index["about_end"]
        return (first < end) & (last > start) & (last - first <= max(32, end - start))

    def passages(self, places: Ints) -> list[list[int]]:
        """For each record, the passages that match about as well as its best, best first."""
        sizes = zip(places.tolist(), self.index["passages"][places].tolist(), strict=True)
        return [[0] if count == 1 else self._passages(place, count) for place, count in sizes]

    def _passages(self, place: int, count: int) -> list[int]:
        first = self.index["first_passage"][place]
        cosines = self.meaning.passages[first : first + count]
        shares = self.keywords.passages[first : first + count] / max(self.keywords.found, 1e-9)
        known = cosines > UNKNOWN
        if not known.all():
            cosines = np.where(known, cosines, cosines[known].mean() if known.any() else 0)
        scores = shares + 2 * cosines
        order = np.argsort(-scores, kind="stable")[:_MOST_PASSAGES].tolist()
        return [number for number in order if scores[number] >= scores[order[0]] - 0.25]

    def _context(self, standing: Floats) -> Floats:
        """Its sitting is on the subject, or it answers a question that is."""
        index, before = self.index, self.index["before"]
        words = self.keywords.sittings / max(self.keywords.sittings.max(), 1e-9)
        sittings = 0.4 * index.best_of_sittings(standing) + words
        asked = (standing * index["asks"])[before] * (before != NOBODY)
        signal: Floats = sittings[index["sitting"]] + 0.25 * asked
        return signal

    def _speaker(self, indirect: float) -> Floats:
        """It was said by the person that the question is about."""
        question, role = self.question, self.index["role"]
        if speakers := question.speakers:
            return _worth(2.4 / len(speakers), self.index["speaker"] == speakers[0])
        if question.about_assistant:
            return _worth(indirect, role == ROLES.index("assistant"))
        theirs = (role == ROLES.index("user")) | (role == ROLES.index(""))
        return _worth(1.7 * indirect * question.about_user, theirs)

    def _date(self, indirect: float) -> Floats:
        """It was said in or about the period that the question names, or it says when."""
        index = self.index
        signal = _worth(1.7 * indirect * self.question.asks_when, index["tells_time"])
        if self.question.period is None:
            return signal
        start, end = (moment.timestamp() / DAY for moment in self.question.period)
        day = index["at"] / (DAY * 1e6)
        # People tell of a thing in the days after it more than in the days before.
        near = np.exp(-np.maximum(3 * (start - day), day - end).clip(0, 350) / 7)
        about = self.about_period
        return signal + _worth(3.4, np.maximum(near, about)) + _worth(1.2, about)

    def _substance(self) -> Floats:
        """Whatever the question, facts tend to be told briefly and with particulars."""
        signal = _worth(0.4, self.index["particulars"])
        if self.question.about_assistant:  # Its answers are as likely to be long as short.
            return signal
        length = np.log((self.index["tokens"] / np.float32(80)).clip(1, 8), dtype=np.float32)
        return signal - _worth(1.4, length)

    def _echo(self) -> Floats:
        """A subject's facts are given when it comes up. Later turns mostly reuse its words."""
        share = self.index["echoes"] / (self.index["terms"] + 3)
        return _worth(-3, (share - 1 / 3).clip(min=0))  # Any answer reuses a few.


def _worth(weight: float, values: Floats | Mask) -> Floats:
    return values.astype(np.float32) * weight
