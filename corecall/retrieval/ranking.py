"""The signals that make up a score.

A score is read as the logarithm of the odds that a record is needed, so a signal worth 0.7
doubles them. Each signal is a weighted sum of a few features. `training/recall/fit.py` fits the
weights.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from corecall.retrieval.arrays import Floats, Ints, Mask
from corecall.retrieval.cues import Question
from corecall.retrieval.index import NOBODY, Index
from corecall.retrieval.index_format import DAY, ROLES
from corecall.retrieval.keywords import Keywords
from corecall.retrieval.meaning import UNKNOWN, Meaning
from corecall.retrieval.query import Query

WEIGHTS = Path(__file__).with_name("weights.json")

Weights = dict[str, dict[str, float]]
Features = dict[str, Floats | Mask]

_MOST_PASSAGES = 3
# In a search, these features keep their weights, and the others count for less.
_DIRECT = frozenset(("standing", "past two", "named", "near period", "about period"))
_INDIRECT, _OWN_WORDS = 0.25, 3.0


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
        weights = _for_search(fitted()) if query.budget is None else fitted()
        features = self.features()
        signals = {signal: np.zeros(len(self.index), np.float32) for signal in weights}
        for signal, total in signals.items():
            for name, values in features[signal].items():
                total += values * np.float32(weights[signal][name])
        return signals

    def features(self) -> dict[str, Features]:
        """What each signal is made of. A feature that the question does not call for is absent."""
        index, nearby, found = self.index, self.keywords.nearby, max(self.keywords.found, 1e-9)
        share = (self.keywords.records / found).clip(max=1)
        # Until a record has its vector, its keywords stand in for it. Later they still set a
        # floor, since a vector can be far from the question's though it has the very words.
        standing = np.maximum(self.meaning.standing, 2.5 * share - self.meaning.known)
        return {
            # Past two deviations a record is plainly on the subject, and closer adds less.
            "meaning": {"standing": standing, "past two": (standing - 2).clip(min=0)},
            "keywords": {
                "own": self.keywords.records,
                "own share": share,
                "nearby": nearby,
                "nearby share": nearby / found,
            },
            "context": self._context(standing.clip(min=0)),
            "speaker": self._speaker(),
            "date": self._date(),
            "substance": self._substance(),
            # A subject's facts are given when it comes up. Later turns mostly reuse its words.
            "echo": {"reused": (index["echoes"] / (index["terms"] + 3) - 1 / 3).clip(min=0)},
        }

    @property
    def about_period(self) -> Mask:
        """Which records name a time in the question's period, as "yesterday" does a day later."""
        if self.question.period is None:
            return np.zeros(len(self.index), np.bool_)
        start, end = (moment.timestamp() / DAY for moment in self.question.period)
        first, last = self.index["about_start"], self.index["about_end"]
        about: Mask = (first < end) & (last > start) & (last - first <= max(32, end - start))
        return about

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

    def _context(self, standing: Floats) -> Features:
        """Its sitting is on the subject, or it answers a question that is."""
        index, before, sitting = self.index, self.index["before"], self.index["sitting"]
        words = self.keywords.sittings / max(self.keywords.sittings.max(), 1e-9)
        return {
            "sitting's meaning": index.best_of_sittings(standing)[sitting],
            "sitting's keywords": words[sitting],
            "answers": (standing * index["asks"])[before] * (before != NOBODY),
        }

    def _speaker(self) -> Features:
        """It was said by the person that the question is about."""
        question, role = self.question, self.index["role"]
        if speakers := question.speakers:
            return {"named": (self.index["speaker"] == speakers[0]) / np.float32(len(speakers))}
        if question.about_assistant:
            return {"assistant": role == ROLES.index("assistant")}
        theirs = (role == ROLES.index("user")) | (role == ROLES.index(""))
        return {"user": theirs} if question.about_user else {}

    def _date(self) -> Features:
        """It was said in or about the period that the question names, or it says when."""
        features: Features = (
            {"tells when": self.index["tells_time"]} if self.question.asks_when else {}
        )
        if self.question.period is None:
            return features
        start, end = (moment.timestamp() / DAY for moment in self.question.period)
        day, about = self.index["at"] / (DAY * 1e6), self.about_period
        # People tell of a thing in the days after it more than in the days before.
        near = np.exp(-np.maximum(3 * (start - day), day - end).clip(0, 350) / 7)
        return features | {"near period": np.maximum(near, about), "about period": about}

    def _substance(self) -> Features:
        """Whatever the question, facts tend to be told briefly and with particulars."""
        index = self.index
        features: Features = {"particulars": index["particulars"], "asks": index["asks"]}
        if not self.question.about_assistant:  # Its answers are as likely to be long as short.
            features["length"] = np.log((index["tokens"] / np.float32(80)).clip(1, 8))
            features["great length"] = np.log((index["tokens"] / np.float32(160)).clip(1, 8))
            # One who has a name may be a person, and a call is something that was done.
            replies = (index["role"] == ROLES.index("assistant")) & (index["speaker"] == 0)
            features["reply"] = replies & ~index["calls"]
        return features


@cache
def fitted() -> Weights:
    weights: Weights = json.loads(WEIGHTS.read_bytes())
    return weights


def _for_search(weights: Weights) -> Weights:
    """A prompt wants the turns around a match. Someone who searches wants the match itself."""
    direct = {
        signal: {
            name: worth * (1 if name in _DIRECT else _INDIRECT) for name, worth in each.items()
        }
        for signal, each in weights.items()
        if signal != "echo"
    }
    direct["keywords"]["own share"] = _OWN_WORDS
    return direct
