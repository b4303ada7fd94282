"""Which records a search may return, and which of the scored ones it does."""

from collections.abc import Mapping
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from corecall.memory.records.base import Knowledge, session_id
from corecall.memory.records.values import to_micros
from corecall.retrieval.arrays import Floats, Ints, Mask, best, ranks_in_groups
from corecall.retrieval.coverage import BARE_TERMS, cover
from corecall.retrieval.index import NOBODY, Index
from corecall.retrieval.index_format import ROLES
from corecall.retrieval.meaning import UNKNOWN
from corecall.retrieval.query import Match, Overview, Query
from corecall.retrieval.ranking import Ranking
from corecall.retrieval.record_cache import Found

LINE_TOKENS = 8
"""What a quotation costs besides its text: the speaker, and often a date heading."""
OPENING_TOKENS = 70
"""An overview quotes about so much of a long turn before it quotes more of any."""
AMPLE = 4000
"""With more room than this, a prompt takes any of the user's records, the likeliest first."""

Signals = Mapping[str, Floats]

# After a question, a turn with so few terms needs it: "The one with the blue elephant".
_SHORT_TERMS = 4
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
    answers: int
    overview: Overview | None

    def match(self, found: Found) -> Match:
        # An entry that is still to be checked after an upgrade may count other passages.
        spans = tuple(found.spans[n] for n in self.passages if n < len(found.spans))
        spans = spans or ((0, len(found.text)),)
        cosine = self.cosine if self.cosine > UNKNOWN else None
        rest = (self.score, self.signals, cosine, self.answers, self.overview)
        return Match(found.record, found.text, spans, *rest)


class Standing(NamedTuple):
    """`obstacle` is what would keep a record out of a prompt even if there were room."""

    rank: int
    signals: dict[str, float]
    obstacle: str | None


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
    """The matches, best first."""
    pool, signals = _weighed(ranking, query, allowed)
    if query.budget is None or query.by != "both":
        places = best(np.where(pool, np.add.reduce(list(signals.values())), -np.inf), limit)
        answers = np.zeros_like(places)
    else:
        places = _Shortlist(ranking, query.budget, signals, pool, allowed).places(limit)
        answers = _answered(ranking, places, allowed)
    table = np.array([signal[places] for signal in signals.values()], np.float64)
    fields = (
        ranking.index["version"][places].tolist(),
        ranking.passages(places),
        table.sum(axis=0).tolist(),
        [dict(zip(signals, row, strict=True)) for row in _rounded(table.T).tolist()],
        ranking.meaning.cosines[places].tolist(),
        answers.tolist(),
    )
    return list(map(Choice, *fields, repeat(ranking.question.overview)))


def standing(ranking: Ranking, query: Query, version: int) -> Standing:
    """Where a record that is in sight, but not on a prompt's shortlist, stands among the rest."""
    index, budget = ranking.index, query.budget or 0
    allowed = allowed_by(query, index, ranking.visible)
    pool, signals = _weighed(ranking, query, allowed)
    place = int(index["version"].searchsorted(version))
    own = {name: float(_rounded(np.float64(signal[place]))) for name, signal in signals.items()}
    shortlist = _Shortlist(ranking, budget, signals, pool, allowed)
    worth, later = shortlist.worth, index["version"] > version
    ahead = allowed & ((worth > worth[place]) | ((worth == worth[place]) & later))
    ahead[listed := shortlist.places(budget // LINE_TOKENS)] = True
    obstacle = None
    if not shortlist.relevant[place] and ranking.question.overview:
        obstacle = "the question asks for an overview, and it is no part of what that covers"
    elif not shortlist.relevant[place]:
        obstacle = "nothing in it or around it bears on the question"
    elif not shortlist.hopeful[place]:
        obstacle = "it matches far less well than the best matches"
    elif np.count_nonzero(index["digest"][listed] == index["digest"][place]) >= _MOST_COPIES:
        obstacle = f"{_MOST_COPIES} copies of it rank higher"
    ahead[place] = False
    return Standing(int(np.count_nonzero(ahead)) + 1, own, obstacle)


def _weighed(ranking: Ranking, query: Query, allowed: Mask) -> tuple[Mask, Signals]:
    """The records that may be listed, and the parts of every record's score."""
    signals = ranking.signals(query)
    if ranking.question.overview:
        return cover(ranking, signals, allowed)
    if query.budget is not None and query.by == "both":
        return allowed & _relevant(ranking), signals
    # A search lists whatever has a keyword or a vector, unless it sets a bar.
    has_keyword, meaning = ranking.keywords.records > 0, ranking.meaning
    close = True if query.min_similarity is None else meaning.cosines >= query.min_similarity
    return allowed & np.where(meaning.known, close, has_keyword), signals


class _Shortlist:
    """The records that are offered room in a prompt, in order of their odds per token."""

    def __init__(
        self, ranking: Ranking, budget: int, signals: Signals, relevant: Mask, allowed: Mask
    ) -> None:
        self._index, self._budget, self._signals = ranking.index, budget, signals
        scores = np.add.reduce(list(signals.values()))
        brief = ranking.question.overview is not None
        self._first_offer = OPENING_TOKENS if brief else _PASSAGE_TOKENS
        sizes = (
            self._index["tokens"].clip(max=OPENING_TOKENS if brief else _QUOTE_TOKENS) + LINE_TOKENS
        )
        self.worth: Floats = scores - np.log(sizes, dtype=np.float32)
        self.relevant = relevant
        top = scores.max(where=self.relevant, initial=-np.inf)
        self.hopeful = self.relevant & (scores >= min(top, _CERTAIN) - _HOPELESS)
        if budget > AMPLE:
            spare = allowed & ~self._index.among("kind", [Knowledge.kind])
            self.relevant, self.hopeful = self.relevant | spare, self.hopeful | spare

    def places(self, limit: int) -> Ints:
        index, signals = self._index, self._signals
        worth = np.where(self.hopeful, self.worth, -np.inf)
        # The closest match is never crowded out, however long it is and whoever said it.
        if "meaning" in signals:
            closest = np.where(self.hopeful, signals["meaning"] + signals["keywords"], -np.inf)
            worth[best(closest, 1)] = np.inf
        places = best(worth, 4 * limit)
        if self._budget <= AMPLE or index["tokens"][places].sum() > self._budget:
            copies = ranks_in_groups(index["digest"][places], np.arange(len(places)))
            places = places[copies < _MOST_COPIES]
        # Some spare, since sizes are estimates and a small match can fill the last gap.
        filled = index["tokens"][places[:limit]].clip(max=self._first_offer).cumsum()
        return places[: min(filled.searchsorted(1.2 * self._budget) + 5, limit)]


def _answered(ranking: Ranking, places: Ints, allowed: Mask) -> Ints:
    """For each short answer, the version of the turn that it answers. For other records, 0."""
    index = ranking.index
    role, speaker, size = index["role"], index["speaker"], index["terms"][places]

    def same_speaker(others: Ints) -> Mask:
        same: Mask = (role[others] == role[places]) & (speaker[others] == speaker[places])
        return same

    before = index["before"][places]
    # An answer that was edited or generated again follows its own earlier attempts.
    while (passed := (before != NOBODY) & ~ranking.visible[before] & same_speaker(before)).any():
        before = np.where(passed, index["before"][before], before)
    short = (size <= BARE_TERMS) | ((size <= _SHORT_TERMS) & index["asks"][before])
    spoken = (role[places] != ROLES.index("tool")) & (role[before] != ROLES.index("tool"))
    answers = short & spoken & (before != NOBODY) & allowed[before] & ~same_speaker(before)
    versions: Ints = index["version"][before] * answers
    return versions


def _rounded(values: Any) -> Any:
    return values.round(3) + 0  # Adding 0 keeps "-0.0" off receipts.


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
    shown |= share >= 0.9  # A weak embedder must not veto nearly all of the question's words.
    relevant: Mask = np.where(shared, shown, own)
    return relevant
