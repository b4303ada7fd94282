"""A small English classifier for the statements that the rules miss.

It has two stages. The first reads the wording alone and settles most sentences in microseconds.
The second adds the sentence's vector, so only doubtful sentences cost an embedding.
`training/capture/train.py` makes the weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from corecall.capture.rules import Kind
from corecall.capture.sentences import Sentence
from corecall.capture.word_classes import class_of

VERSION = "classifier/1"
WEIGHTS = Path(__file__).with_name("weights.npz")

KINDS: tuple[Kind, ...] = ("preference", "correction", "task")
BUCKETS = 1 << 16

# The probability needed to capture. A sentence in the midst of other talk is less often meant to
# last than one that is sent alone, so the bar rises with the length of the rest of the message.
_BAR_ALONE, _BAR_IN_TALK = 0.4, 0.85
_ALONE, _IN_TALK = 30, 150
_BAR_WITHOUT_VECTORS = 0.5
# A vector is not worth its cost once the wording is this far under the bar, or this certain.
_OUT_OF_REACH, _CERTAIN = 0.28, 0.95

Floats = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Floats]


@dataclass(frozen=True)
class Weights:
    """Each has a column for each of `KINDS`, and a last one for "passing"."""

    wording: Floats
    joint_wording: Floats
    joint_vector: Floats


def classify(
    sentences: Sequence[Sentence], *, embed: Embed | None, weights: Weights | None = None
) -> list[Kind | None]:
    """What each sentence states, if anything. `embed` must give MiniLM's vectors."""
    if not sentences:
        return []
    weights = weights or _shipped()
    found = [features(sentence.plain) for sentence in sentences]
    chances = _softmax(_scores(weights.wording, found))
    bars = np.interp([s.beside for s in sentences], (_ALONE, _IN_TALK), (_BAR_ALONE, _BAR_IN_TALK))
    lasts = 1 - chances[:, -1]
    if embed is None:
        bars = np.maximum(bars, _BAR_WITHOUT_VECTORS)
    elif doubtful := np.flatnonzero((lasts >= bars - _OUT_OF_REACH) & (lasts < _CERTAIN)).tolist():
        scores = _scores(weights.joint_wording, [found[n] for n in doubtful])
        vectors = embed([sentences[n].text for n in doubtful])
        chances[doubtful] = _softmax(scores + vectors @ weights.joint_vector)
    kept = 1 - chances[:, -1] >= bars
    return [KINDS[k] if kept[n] else None for n, k in enumerate(chances[:, :-1].argmax(axis=1))]


def features(plain: str) -> list[int]:
    """Hashed words, and runs and pairs of word classes, which carry over to unseen wording."""
    words = ["^", *plain.split(), "$"]
    classes = [class_of(word) for word in words]
    shape = [now for before, now in pairwise(["", *classes]) if now != before]
    marked = sorted({name for name in shape if name.isupper()})
    opening = next((name for name in shape[1:] if name not in ("FILLER", ",", "DEGREE")), "")
    names = {"bias", *words, *marked}
    names.update(f"{a} {b}" for a, b in pairwise(words))
    names.update(f"{a}_{b}" for a, b in pairwise(shape))
    names.update(f"{a}_{b}_{c}" for a, b, c in zip(shape, shape[1:], shape[2:], strict=False))
    names.update(f"{a}&{b}" for n, a in enumerate(marked) for b in marked[:n])
    names.update(f"{opening}>{name}" for name in marked)
    return sorted({crc32(name.encode(errors="replace")) % BUCKETS for name in names})


def feature_value(count: int) -> float:
    """The value of each of a sentence's features, so that mere length is not evidence."""
    return float((50 / count) ** 0.5)


def _scores(weights: Floats, found: Sequence[Sequence[int]]) -> Floats:
    return np.stack([weights[each].sum(axis=0) * feature_value(len(each)) for each in found])


@cache
def _shipped() -> Weights:
    with np.load(WEIGHTS) as arrays:
        return Weights(**{name: arrays[name].astype(np.float32) for name in arrays.files})


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances: Floats = powers / powers.sum(axis=1, keepdims=True)
    return chances
