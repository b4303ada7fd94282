"""Which records an overview is made from, and the order in which they get room.

Likeness to the question is the wrong test here. The order favours what the user said, and takes
something from every sitting before it takes much from one.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from corecall.memory.records.values import to_micros
from corecall.retrieval.arrays import Floats, Mask, best, ranks_in_groups
from corecall.retrieval.index import PAUSE
from corecall.retrieval.index_format import ROLES
from corecall.retrieval.meaning import Probe, vectors_of
from corecall.retrieval.ranking import Ranking
from corecall.retrieval.vector_format import to_bytes

BARE_TERMS = 2
"""A turn with so few terms, such as "Yes" or "12.60", means nothing alone."""

# Each goes into a score, so it is the logarithm of a change in the odds.
_USERS_TURN = 2.0
_IN_PERIOD = 2.0
_BARE = -2.0
_CROWDED = -1.0  # Times the logarithm of a record's rank in its sitting.
_FAR_FROM_END = -1.5  # Times the logarithm of its distance from its conversation's end.
_OLDER_CONVERSATION = -4.0

_REACH = 10.0  # A score so far behind the best is about the least that a prompt still takes.
_SITTINGS_PULL = 0.25
_CONVERSATIONS = 3
_WIDENED_BY = 5
_ON_SUBJECT, _NEAR_SUBJECT = 0.35, 0.2  # As `Meaning.closeness`.
_WHATEVER_THE_SUBJECT = ("substance", "echo")


class Coverage(NamedTuple):
    """Only records in the `pool` are offered. `signals` replace those of the ranking."""

    pool: Mask
    signals: dict[str, Floats]


def cover(ranking: Ranking, signals: Mapping[str, Floats], allowed: Mask) -> Coverage:
    """For a ranking whose question asks for an overview, and whose words are its subject."""
    index, overview = ranking.index, ranking.question.overview
    said = allowed & (index["role"] != ROLES.index(""))
    users = _is_users(ranking)
    within = said & _in_period(ranking)
    on_subject = said & _on_subject(ranking)
    if on_subject.any():
        near = _in_sittings(ranking, on_subject) | (ranking.meaning.closeness >= _NEAR_SUBJECT)
        pool = within | (said & near)
    else:  # Words that match nothing, such as "natter", were only another way to ask.
        signals = {name: signals[name] for name in _WHATEVER_THE_SUBJECT if name in signals}
        pool = on_subject = within if within.any() else said & _instead_of_period(ranking, said)
    worth = _USERS_TURN * users + _IN_PERIOD * within + _BARE * (index["terms"] <= BARE_TERMS)
    if overview in ("first", "latest"):
        ends = on_subject & within if (on_subject & within).any() else on_subject
        recency = _recency(ranking, said, ends, users)
        pool = np.isfinite(recency)
        worth = worth / 2 + np.where(pool, recency, 0)
    else:
        pool = said & users if overview == "user" else pool
        scores = np.where(pool, np.add.reduce([worth, *signals.values()]), -np.inf)
        # With a subject, the sittings that are most about it deserve more than their share.
        has_subject = "meaning" in signals and overview == "timeline"
        crowded = _CROWDED / 2 if has_subject else _CROWDED
        worth = worth + crowded * np.log1p(ranks_in_groups(index["sitting"], -scores))
        if has_subject:
            scores = np.add.reduce([worth, *signals.values()])
            least = _alongside(ranking, scores, pool, said & users)
            pool, worth = pool | np.isfinite(least), worth + (least - scores).clip(min=0)
    return Coverage(pool, {**signals, "coverage": worth.astype(np.float32)})


def widened(ranking: Ranking, probe: Probe, allowed: Mask) -> Probe:
    """A subject's vector with those of its best matches, so that "Lisbon" finds the flight too."""
    index, found = ranking.index, ranking.meaning.known & allowed & _on_subject(ranking)
    scores = ranking.meaning.standing + _USERS_TURN * _is_users(ranking)
    numbers = vectors_of(index, best(np.where(found, scores, -np.inf), _WIDENED_BY))
    if not len(numbers):
        return probe
    units = index.vectors.rows.values[numbers] / index.vectors.norms.values[numbers, None]
    blend = probe.vector / np.linalg.norm(probe.vector) + units.mean(axis=0, keepdims=True)
    return replace(probe, vector=to_bytes(blend)[0])


def _on_subject(ranking: Ranking) -> Mask:
    return (ranking.keywords.records > 0) | (ranking.meaning.closeness >= _ON_SUBJECT)


def _is_users(ranking: Ranking) -> Mask:
    """Said by the user, unless the question asks what someone else said."""
    if speakers := ranking.question.speakers:
        return np.isin(ranking.index["speaker"], speakers)
    role = "assistant" if ranking.question.about_assistant else "user"
    users: Mask = ranking.index["role"] == ROLES.index(role)
    return users


def _alongside(ranking: Ranking, scores: Floats, pool: Mask, users: Mask) -> Floats:
    """The least score of each of the user's turns in a sitting that is quoted, or else -inf.

    "That pushes us to 3400" resembles no subject, but belongs with the turn before it. Such turns
    stand near the end of the queue, and so get the room that is left.
    """
    index, floor = ranking.index, scores[pool].max() - _REACH
    lead = index.best_of_sittings(pool * (scores - floor))[index["sitting"]]
    return np.where(users & (lead > 0), floor + _SITTINGS_PULL * lead, -np.inf)


def _in_sittings(ranking: Ranking, found: Mask) -> Mask:
    """The records that share a sitting with one that was `found`."""
    sharing: Mask = ranking.index.best_of_sittings(found)[ranking.index["sitting"]] > 0
    return sharing


def _in_period(ranking: Ranking) -> Mask:
    at, question = ranking.index["at"], ranking.question
    within = np.zeros(len(at), np.bool_)
    for start, end in filter(None, (question.period, question.or_else)):
        within |= (at >= to_micros(start)) & (at < to_micros(end))
    return within


def _instead_of_period(ranking: Ranking, said: Mask) -> Mask:
    """What to cover when nothing that was `said` is in the period: everything, if there is none.

    People misremember days, so a period without any talk brings the sitting on each side of it.
    """
    if (period := ranking.question.period) is None:
        return said
    index, nearest = ranking.index, np.zeros_like(said)
    # Its turns may only be filtered out, or be in the prompt already.
    if not (ranking.visible & (index["role"] != ROLES.index("")) & _in_period(ranking)).any():
        distance = index["at"] - to_micros(period.start)
        for side in (said & (distance < 0), said & (distance >= 0)):
            nearest[best(np.where(side, -np.abs(distance), -np.inf), 1)] = True
    return ranking.about_period | _in_sittings(ranking, nearest)


def _recency(ranking: Ranking, said: Mask, wanted: Mask, users: Mask) -> Floats:
    """Highest at the end of the last conversation with a `wanted` turn. Only a few are finite.

    For the "first" conversation, time runs backwards.

    A conversation is a session's turns with no long pause, however many there are.
    """
    index, left = ranking.index, said.copy()
    way = -1 if ranking.question.overview == "first" else 1
    at, order = index["at"] * way, slice(None, None, way)
    recency = np.full(len(index), -np.inf, np.float32)
    for age in range(_CONVERSATIONS):
        if not len(places := np.flatnonzero(left & wanted)[order][::-1]):
            break
        last = places[at[places].argmax()]
        turns = np.flatnonzero(left & (index["parent"] == index["parent"][last]))[order]
        turns = turns[at[turns].argsort(kind="stable")]
        runs = (np.diff(at[turns], prepend=0) >= PAUSE).cumsum()
        turns = turns[runs == runs[turns == last]]
        distance = np.arange(len(turns))[::-1]
        if way > 0:
            distance[users[turns].argmax()] = 1  # The first request says what it was all for.
        recency[turns] = _OLDER_CONVERSATION * age + _FAR_FROM_END * np.log1p(distance)
        left[turns] = False
    return recency
