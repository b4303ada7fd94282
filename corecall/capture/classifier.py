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

# Each is a probability that the sentence should last.
DOUBTFUL = 0.15
SURE_WITH_VECTOR = 0.6
SURE_BY_WORDING = 0.65

Floats = NDArray[np.float32]
Embed = Callable[[Sequence[str]], Floats]


@dataclass(frozen=True)
class Weights:
    """Each stage gives one score for each of `KINDS`, and a last one for "passing"."""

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
    chances = _softmax(np.stack([weights.wording[each].sum(axis=0) for each in found]))
    doubtful = [n for n, row in enumerate(chances) if 1 - row[-1] >= DOUBTFUL]
    if embed and doubtful:
        scores = np.stack([weights.joint_wording[found[n]].sum(axis=0) for n in doubtful])
        vectors = embed([sentences[n].text for n in doubtful])
        chances[doubtful] = _softmax(scores + vectors @ weights.joint_vector)
    sure = SURE_WITH_VECTOR if embed else SURE_BY_WORDING
    return [KINDS[row[:-1].argmax()] if 1 - row[-1] >= sure else None for row in chances]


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


@cache
def _shipped() -> Weights:
    with np.load(WEIGHTS) as arrays:
        return Weights(**{name: arrays[name].astype(np.float32) for name in arrays.files})


def _softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances: Floats = powers / powers.sum(axis=1, keepdims=True)
    return chances
