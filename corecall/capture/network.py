"""The trained model that reads English talk: a fine-tuned MiniLM with three outputs.

It tags each word of a passage, gives a statement a vector for its subject, and judges how two
statements are related. It ships with the package, so it reads the same whichever embedder a store
uses. `training/capture/train.py` makes it.
"""

import re
import string
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corecall.models import onnx
from corecall.process.lazy import Lazy
from corecall.text.unicode import encodable

if TYPE_CHECKING:
    from tokenizers import Tokenizer

FOLDER = Path(__file__).with_name("model")
TAGS = ("passing", "fact", "safety", "taste", "rule", "when", "fix", "task", "done", "forget")
"""What a word can be part of. `training/talk/README.md` defines them."""

MAX_TOKENS = 256
_MAX_STATEMENT_TOKENS = 64
# The tokenizer parts a text at each of these marks too, so its pieces give the tokens of the whole.
_MARKS = re.escape(f"{string.punctuation}¶–—‘’“”…•")
_PIECE = re.compile(rf"[{_MARKS}]|[^\s{_MARKS}]+")

Floats = NDArray[np.float32]


class Tokens(NamedTuple):
    """The model's input. `roles` are 0, except in a pair: see `pair_tokens`."""

    ids: list[int]
    roles: list[int]


class Tagged(NamedTuple):
    """A passage's tokens, with a row or an entry for each."""

    places: list[tuple[int, int]]
    tags: Floats
    """The chance of each of `TAGS`."""
    begins: Floats
    """The chance that a statement begins here, and does not go on from the token before."""
    leans: Floats
    """The chance that the statement cannot be understood without the sentence before it."""


class Relation(NamedTuple):
    """What a later statement is to an earlier one. The three chances add up to 1."""

    unrelated: float
    adds: float
    """It is on the same subject, as a repeat or a further detail."""
    ends: float
    """It gives the subject a new value, takes the earlier back, or closes the task."""


class Network:
    """Runs one text at a time. In a batch, 8-bit arithmetic would let one text affect another."""

    def __init__(self, folder: Path = FOLDER) -> None:
        self._tokenizer, self._session = onnx.load(
            folder / "reader.onnx",
            folder / "tokenizer.json",
            remedy="Install Corecall again.",
            keeps_buffers=False,
        )

    def tag(self, passage: str) -> Tagged:
        tokens, places = passage_tokens(self._tokenizer, passage)
        words = self._run("words", tokens)[1:-1]
        return Tagged(places[1:-1], words[:, : len(TAGS)], words[:, -2], words[:, -1])

    def subject(self, statement: str) -> Floats:
        """A unit vector. Those of statements on one subject are close, whatever their values."""
        return self._run("subject", statement_tokens(self._tokenizer, statement))

    def relate(self, earlier: str, later: str) -> Relation:
        chances = self._run("relation", pair_tokens(self._tokenizer, earlier, later))
        return Relation(*chances.tolist())

    def _run(self, output: str, tokens: Tokens) -> Floats:
        inputs = {name: np.array([row], np.int64) for name, row in tokens._asdict().items()}
        result: Floats = self._session.run([output], inputs)[0][0]
        return result


SHIPPED = Lazy(Network)
"""One for the whole process, loaded when it is first needed."""


def passage_tokens(tokenizer: "Tokenizer", text: str) -> tuple[Tokens, list[tuple[int, int]]]:
    """The tokens, and for each the place in the text of the word or mark that it is part of."""
    first, last = tokenizer.encode("").ids
    ids, places = [first], [(0, 0)]
    # The tokenizer drops line breaks, which are often all that parts the items of a list.
    for piece in _PIECE.finditer(encodable(text).replace("\n", "¶")):
        parts = tokenizer.encode(piece[0], add_special_tokens=False).ids
        ids += parts
        places += [piece.span()] * len(parts)
    ids = _cut([*ids, last], MAX_TOKENS)
    return Tokens(ids, [0] * len(ids)), [*places[: len(ids) - 1], (0, 0)]


def statement_tokens(tokenizer: "Tokenizer", text: str) -> Tokens:
    ids = _cut(tokenizer.encode(encodable(text)).ids, _MAX_STATEMENT_TOKENS)
    return Tokens(ids, [0] * len(ids))


def pair_tokens(tokenizer: "Tokenizer", earlier: str, later: str) -> Tokens:
    """The earlier's tokens have role 1 and the later's 3, plus 1 if the other has them too.

    So the model is shown what the two have in common, and what is left is usually their values.
    """
    first = statement_tokens(tokenizer, earlier).ids
    second = statement_tokens(tokenizer, later).ids[1:]
    shared = set(first) & set(second)
    roles = [1 + (id in shared) for id in first] + [3 + (id in shared) for id in second]
    return Tokens(first + second, roles)


def _cut(ids: list[int], most: int) -> list[int]:
    """Keeps the closing token."""
    return ids if len(ids) <= most else [*ids[: most - 1], ids[-1]]
