"""Which records a search may return, and which of the scored ones it does."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from corecall.memory.records.base import Knowledge, session_id
from corecall.memory.records.values import to_micros
from corecall.retrieval.arrays import Floats, Ints, Mask, best
from corecall.retrieval.index import Index
from corecall.retrieval.index_format import ROLES
from corecall.retrieval.meaning import UNKNOWN
from corecall.retrieval.query import Match, Query
from corecall.retrieval.ranking import Ranking
from corecall.retrieval.record_cache import Found

LINE_TOKENS = 8
"""What a quotation costs besides its text: the speaker, and often a date heading."""

_MOST_COPIES = 3
_PASSAGE_TOKENS = 150
_QUOTE_TOKENS = 400
# A match this far behind the best is noise. A long question can score without limit, so the
# best counts only up to a point.
_HOPELESS, _CERTAIN = 11.0, 16.0


class Choice(NamedTuple):
    """A match before its record is read."""

    version: int
    passages: list[int]
    score: float
    signals: dict[str, float]
    cosine: float

    def match(self, found: Found) -> Match:
        spans = tuple(map(found.spans.__getitem__, self.passages))
        cosine = self.cosine if self.cosine > UNKNOWN else None
        return Match(found.record, found.text, spans, self.score, self.signals, cosine)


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


def choose(ranking: Ranking, query: Query, allowed: Mask, limit: int) -> list[Choice]:
    signals = ranking.signals(query)
    places = select(ranking, query, signals, allowed, limit)
    table = np.array([signal[places] for signal in signals.values()], np.float64)
    rounded = table.round(3).T + 0  # Adding 0 keeps "-0.0" off receipts.
    fields = (
        ranking.index["version"][places].tolist(),
        ranking.passages(places),
        table.sum(axis=0).tolist(),
        [dict(zip(signals, row, strict=True)) for row in rounded.tolist()],
        ranking.meaning.cosines[places].tolist(),
    )
    return list(map(Choice, *fields))


def select(
    ranking: Ranking, query: Query, signals: Mapping[str, Floats], allowed: Mask, limit: int
) -> Ints:
    """The places of the matches, best first."""
    scores = np.add.reduce(list(signals.values()))
    has_keyword, meaning = ranking.keywords.records > 0, ranking.meaning
    if (least := query.min_similarity) is not None:
        allowed = allowed & np.where(meaning.known, meaning.cosines >= least, has_keyword)
    if query.budget is None or query.by != "both":
        return best(np.where(allowed & (has_keyword | meaning.known), scores, -np.inf), limit)
    scores = np.where(allowed & _relevant(ranking), scores, -np.inf)
    scores[scores < min(scores.max(), _CERTAIN) - _HOPELESS] = -np.inf
    tokens = ranking.index["tokens"]
    worth = scores - np.log(tokens.clip(max=_QUOTE_TOKENS) + LINE_TOKENS, dtype=np.float32)
    # The closest match is never crowded out, however long it is and whoever said it.
    closest = np.where(scores > -np.inf, signals["meaning"] + signals["keywords"], -np.inf)
    worth[best(closest, 1)] = np.inf
    places = best(worth, 4 * limit)
    places = places[_earlier_copies(ranking.index["digest"][places]) < _MOST_COPIES][:limit]
    # Some spare, since sizes are estimates and a small match can fill the last gap.
    filled = tokens[places].clip(max=_PASSAGE_TOKENS).cumsum()
    return places[: filled.searchsorted(1.2 * query.budget) + 5]


def _relevant(ranking: Ranking) -> Mask:
    """Whether there is any real sign that a record bears on the question.

    Scores only compare records with each other, and the best of the unrelated is still noise.
    """
    index, keywords, closeness = ranking.index, ranking.keywords, ranking.meaning.closeness
    on_subject = (index.best_of_sittings(closeness) >= 0.3)[index["sitting"]]
    own: Mask = (closeness >= 0.15) | (keywords.nearby > 0) | on_subject
    for speaker in ranking.question.speakers:
        own |= index["speaker"] == speaker
    if not (shared := index.among("kind", [Knowledge.kind])).any():
        return own
    # Shared knowledge is mostly about other things, so it has to show more.
    share = keywords.records / max(keywords.asked, 1e-9)
    shown = np.where(ranking.meaning.known, closeness + 0.3 * share >= 0.33, share >= 0.3)
    relevant: Mask = np.where(shared, shown, own)
    return relevant


def _earlier_copies(digests: Ints) -> Ints:
    """For each value, how many equal ones come before it."""
    order = digests.argsort(kind="stable")
    ascending = digests[order]
    copies = np.empty(len(digests), np.int64)
    copies[order] = np.arange(len(digests)) - ascending.searchsorted(ascending)
    return copies
