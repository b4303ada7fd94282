"""Trains the classifier of questions about the conversation, and scores it on held-out ones.

    python training/recall/recognise.py

It reads `questions.toml`, and takes the users' messages in `../talk` as further examples of what
asks for no overview. The run is seeded, takes about a minute, and needs scikit-learn.
"""

import random
import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from corecall.retrieval import overviews
from corecall.retrieval.embedders import OnnxEmbedder
from corecall.retrieval.overviews import DATE, LABELS, UNKNOWN, Classifier

HERE = Path(__file__).parent
NAMES = [label or "neither" for label in LABELS]
VERSIONS = 3  # Of each written example, and as many again for each further pair of braces.
TALK = 2500
TALK_WEIGHT = 0.6
BLURRED = 0.1  # The chance that a word is hidden, so that no single one is relied on.
LED_IN = 0.2  # The chance that an example follows a remark, as questions often do.
VECTOR_SCALE = 6.0  # A unit vector would be drowned out by some thirty features of wording.
REGULARISATION = 0.5
SLOT = re.compile(r"\{(\w+)\}")

Example = tuple[str, str, float]
"""A message, its label and its weight."""

chance = random.Random(0)
source = tomllib.loads((HERE / "questions.toml").read_text(encoding="utf-8"))


def written(name: str) -> list[str]:
    return source[name].strip().splitlines()


def talk() -> list[str]:
    """The users' messages, without their labels."""
    files = sorted((HERE.parent / "talk").glob("*.txt"))
    lines = (line for file in files for line in file.read_text(encoding="utf-8").splitlines())
    said = [re.sub(r"\{[^:}]*: |\}", "", line[3:]) for line in lines if line.startswith("U: ")]
    return chance.sample([text for text in said if len(text) < 250], TALK)


def examples() -> Iterator[Example]:
    messages, fillers = talk(), source["slots"] | source["synonyms"]
    remarks = [text for text in messages if len(text) < 60 and "?" not in text]
    yield from ((text, "neither", TALK_WEIGHT) for text in messages)
    for name in NAMES:
        for line in written(name):
            for _ in range(VERSIONS * max(line.count("{"), 1)):
                lead = f"{chance.choice(remarks).rstrip('.')}. " * (chance.random() < LED_IN)
                yield lead + SLOT.sub(lambda slot: chance.choice(fillers[slot[1]]), line), name, 1.0


def vocabulary(names: Sequence[str]) -> set[str]:
    lines = [SLOT.sub(" ", line) for name in names for line in written(name)]
    lines += map(" ".join, source["synonyms"].values())
    return {word for line in lines for word in overviews.words(line)}


def wording(texts: Sequence[str]) -> tuple[list[str], sparse.csr_matrix]:
    """The features that occur more than once, and which of them each text has."""
    known = vocabulary(NAMES) | {DATE}
    blurred = (
        [w if chance.random() > BLURRED else UNKNOWN for w in overviews.words(t)] for t in texts
    )
    found = [overviews.features(said, known) for said in blurred]
    uses = Counter(feature for each in found for feature in each)
    rows = {feature: n for n, feature in enumerate(sorted(f for f in uses if uses[f] > 2))}
    columns = [[rows[feature] for feature in each if feature in rows] for each in found]
    starts = np.cumsum([0, *map(len, columns)])
    table = (np.ones(starts[-1]), np.concatenate(columns), starts)
    return list(rows), sparse.csr_matrix(table, shape=(len(texts), len(rows)))


def train(embedder: OnnxEmbedder) -> None:
    texts, names, shares = zip(*examples(), strict=True)
    known, words = wording(texts)
    vectors = embedder.embed(texts, query=True)
    vectors *= VECTOR_SCALE / np.linalg.norm(vectors, axis=1, keepdims=True)

    def fit(inputs: sparse.csr_matrix) -> np.ndarray:
        model = LogisticRegression(C=REGULARISATION, fit_intercept=False, max_iter=1000)
        model.fit(inputs, [NAMES.index(name) for name in names], sample_weight=shares)
        return model.coef_.T.astype(np.float16)

    joint = fit(sparse.hstack([words, vectors], format="csr"))
    np.savez_compressed(
        overviews.WEIGHTS,
        known=np.array("\n".join(known).encode()),
        frame=np.array(" ".join(sorted(vocabulary(NAMES[:-1]) - {DATE})).encode()),
        wording=fit(words),
        joint_wording=joint[: len(known)],
        joint_vector=joint[len(known) :] * VECTOR_SCALE,
    )


def report(embedder: OnnxEmbedder) -> None:
    lines = (HERE / "held_out.tsv").read_text(encoding="utf-8").splitlines()
    names, texts = zip(*(line.split("\t") for line in lines if line[0] != "#"), strict=True)
    ways = {"wording alone": [None] * len(texts), "with vectors": embedder.embed(texts, query=True)}
    for way, vectors in ways.items():
        read = map(Classifier.shipped().recognise, texts, vectors)
        right = Counter(n for n, kind in zip(names, read, strict=True) if n == (kind or "neither"))
        print(f"{way}:", ", ".join(f"{n} {right[n]}/{names.count(n)}" for n in NAMES))


if __name__ == "__main__":
    minilm = OnnxEmbedder()
    train(minilm)
    report(minilm)
