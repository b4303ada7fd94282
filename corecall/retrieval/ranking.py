"""The signals that make up a score, and the choice of matches.

A score is read as the logarithm of the odds that a record is needed, so a signal worth 0.7
doubles them. docs/retrieval.md gives what each signal is worth on the benchmarks.
"""

from dataclasses import dataclass

import numpy as np

from corecall.memory.records import Knowledge, session_id
from corecall.memory.values import to_micros
from corecall.retrieval.arrays import Floats, Ints, Mask, best
from corecall.retrieval.cues import Question
from corecall.retrieval.entries import DAY, ROLES
from corecall.retrieval.index import NOBODY, Index
from corecall.retrieval.keywords import Keywords
from corecall.retrieval.meaning import UNKNOWN, Meaning
from corecall.retrieval.query import Query

W = dict(  # noqa: C408
    v=0.8,
    v2=0.3,
    kraw=0.18,
    kshare=1.8,
    own=0.3,
    vs=0.42,
    ks=1.0,
    ask=0.25,
    spk=2.2,
    i=2.0,
    you=1.0,
    date=3.4,
    about=1.0,
    when=1.8,
    pos=0.43,
    me=0.9,
    dated=0.4,
    long=1.1,
    cap=400,
    weak=0.15,
    wsit=0.25,
    spare=1.25,
    top=0, tk=3, tg=1,
)

_MOST_SPANS = 3
_MOST_COPIES = 3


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
        indirect = 0.25 if query.budget is None else 1.0
        share = (self.keywords.records / max(self.keywords.found, 1e-9)).clip(max=1)
        standing = np.where(self.meaning.known, self.meaning.standing, 2.5 * share)
        nearby = self.keywords.nearby * (W["kraw"] + W["kshare"] / max(self.keywords.found, 1e-9))
        meaning = W["v"] * standing - (W["v"] - W["v2"]) * (standing - 2).clip(min=0)
        return {
            "meaning": meaning,
            "keywords": indirect * nearby + (W["own"] + 3 * (1 - indirect)) * share,
            "context": indirect * self._context(standing.clip(min=0)),
            "speaker": self._speaker(indirect),
            "date": self._date(indirect),
            "substance": indirect * self._substance(),
        }

    def choose(self, query: Query, scores: Floats, allowed: Mask, limit: int) -> Ints:
        """The places of the matches, best first."""
        direct, known = self.keywords.records > 0, self.meaning.known
        if query.min_similarity is not None:
            allowed = allowed & np.where(
                known, self.meaning.cosines >= query.min_similarity, direct
            )
        if query.budget is None or query.by != "both":
            allowed = allowed & (direct | known)
        else:
            allowed = allowed & self._relevant()
        if query.budget is None:
            return best(np.where(allowed, scores, -np.inf), limit)
        sizes = self.index["tokens"].clip(max=W["cap"]).astype(np.float32)
        worth = scores - np.log(sizes + 3) if query.by == "both" else scores
        if W["top"]:
            direct = self.meaning.standing + W["tk"] * self.keywords.records / max(self.keywords.found, 1e-9)
            top = best(np.where(allowed, direct, -np.inf), W["top"])
            worth = worth.copy()
            worth[top] = np.maximum(worth[top], np.where(allowed, worth, -np.inf).max() - W["tg"])
            scores[top] = worth[top] + np.log(sizes[top] + 3)
        places = best(np.where(allowed, worth, -np.inf), 4 * limit)
        places = places[_earlier_copies(self.index["digest"][places]) < _MOST_COPIES][:limit]
        # Some spare, since sizes are estimates and a small match can fill the last gap.
        fitting = sizes[places].clip(max=150).cumsum().searchsorted(query.budget * W["spare"])
        return places[: fitting + 5]

    def passages(self, place: int) -> list[int]:
        """The numbers of a record's passages that match about as well as its best, best first."""
        first, count = self.index["first_passage"][place], self.index["passages"][place]
        if count == 1:
            return [0]
        cosines = self.meaning.passages[first : first + count]
        shares = self.keywords.passages[first : first + count] / max(self.keywords.found, 1e-9)
        known = cosines > UNKNOWN
        scores = shares + 2 * np.where(known, cosines, cosines[known].mean() if known.any() else 0)
        order = np.argsort(-scores, kind="stable")[:_MOST_SPANS]
        return [int(number) for number in order if scores[number] >= scores[order[0]] - 0.25]

    def _context(self, standing: Floats) -> Floats:
        """Its sitting is on the subject, or it answers a question that is."""
        sitting, before = self.index["sitting"], self.index["before"]
        words = self.keywords.sittings / max(self.keywords.sittings.max(), 1e-9)
        whole = W["vs"] * self._best_of_sitting(standing) + W["ks"] * words
        asked = (standing * self.index["asks"])[before] * (before != NOBODY)
        return np.asarray(whole[sitting] + W["ask"] * asked, np.float32)

    def _best_of_sitting(self, values: Floats) -> Floats:
        highest = np.zeros(self.index.sittings, np.float32)
        np.maximum.at(highest, self.index["sitting"], values)
        return highest

    def _speaker(self, indirect: float) -> Floats:
        """It was said by the person that the question is about."""
        question, role = self.question, self.index["role"]
        if question.speakers:
            said = self.index["speaker"] == question.speakers[0]
            return _worth(W["spk"] / len(question.speakers), said)
        if question.about_assistant:
            return _worth(W["you"] * indirect, role == ROLES.index("assistant"))
        theirs = (role == ROLES.index("user")) | (role == ROLES.index(""))
        return _worth(W["i"] * indirect * question.about_user, theirs)

    def _date(self, indirect: float) -> Floats:
        """It was said in or about the period that the question names, or it says when."""
        index = self.index
        signal = _worth(W["when"] * indirect * self.question.asks_when, index["tells_time"])
        if self.question.period is None:
            return signal
        start, end = (moment.timestamp() / DAY for moment in self.question.period)
        day = index["at"] / (DAY * 1e6)
        # People tell of a thing in the days after it more than in the days before.
        near = np.exp(-np.maximum(3 * (start - day), day - end).clip(0, 350) / 7)
        first, last = index["about_start"], index["about_end"]
        about = (first < end) & (last > start) & (last - first <= max(32, end - start))
        return signal + _worth(W["date"], np.maximum(near, about)) + _worth(W["about"], about)

    def _substance(self) -> Floats:
        """Whatever the question: facts come early in a sitting, in the first person, and dated."""
        index = self.index
        late = np.log1p(index["turn"].clip(max=24), dtype=np.float32)
        long = np.log((index["tokens"] / np.float32(80)).clip(1, 8), dtype=np.float32)
        personal = index["personal"] * np.float32(W["me"] / 100)
        dated = (index["about_end"] != 0) * np.float32(W["dated"])
        return np.asarray(personal + dated - W["pos"] * late - W["long"] * long, np.float32)

    def _relevant(self) -> Mask:
        """Whether there is any real sign that a record bears on the question.

        Scores only compare records with each other, and the best of the unrelated is still noise.
        """
        closeness, keywords = self.meaning.closeness, self.keywords
        on_subject = self._best_of_sitting(closeness)[self.index["sitting"]] >= W["wsit"]
        own = (closeness >= W["weak"]) | (keywords.nearby > 0) | on_subject
        # Shared knowledge is mostly about other things, so it has to show more.
        share = keywords.records / max(keywords.asked, 1e-9)
        shared = np.where(self.meaning.known, closeness + 0.3 * share >= 0.33, share >= 0.3)
        return np.where(self.index.among("kind", [Knowledge.kind]), shared, own)


def _earlier_copies(digests: Ints) -> Ints:
    """For each value, how many equal ones come before it."""
    order = digests.argsort(kind="stable")
    ascending = digests[order]
    copies = np.empty(len(digests), np.int64)
    copies[order] = np.arange(len(digests)) - ascending.searchsorted(ascending)
    return copies


def _worth(weight: float, values: Floats | Mask) -> Floats:
    return values.astype(np.float32) * weight


def allowed_by(query: Query, index: Index, visible: Mask) -> Mask:
    """The records in sight that pass the query's filters."""
    allowed = visible.copy()
    if query.kinds is not None:
        allowed &= index.among("kind", list(query.kinds))
    if query.session is not None:
        allowed &= index.among("parent", [session_id(query.session)])
    if query.role is not None:
        allowed &= index["role"] == (ROLES.index(query.role) if query.role in ROLES else -1)
    if query.since is not None:
        allowed &= index["at"] >= to_micros(query.since)
    if query.until is not None:
        allowed &= index["at"] < to_micros(query.until)
    if query.exclude:
        versions = np.fromiter(query.exclude, np.int64)
        places = index["version"].searchsorted(versions).clip(max=len(index) - 1)
        allowed[places[index["version"][places] == versions]] = False
    return allowed
