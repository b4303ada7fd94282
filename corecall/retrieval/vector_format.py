"""Which passages get a vector, from what text, and the label that says what made each.

A label is a run of little-endian 32-bit words: a checksum of the record's passages, the model's
fingerprint, and then the number of each passage that the row has a vector for. A vector stays good
for as long as the first two hold, whatever else about the index changes.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from corecall.memory.records.base import Message, Record
from corecall.retrieval.index_format import passage_texts
from corecall.text.terms import terms

ANY_MODEL = 0
"""The fingerprint of a model that is known by its name alone."""

_FIRST_EMBEDDED, _LAST_EMBEDDED = 192, 64
_WORD = re.compile(r"[^\W_]+(?:'\w+)?")
_CODE_MARK = re.compile(r"[=(){}\[\]<>;_\\|]|^\s{2}", re.MULTILINE)
_MOST_CODE_MARKS = 0.02  # For each character of prose.


class Label(NamedTuple):
    wording: int
    model: int
    passages: Sequence[int]

    @classmethod
    def read(cls, stored: bytes) -> "Label":
        wording, model, *passages = struct.unpack(f"<{len(stored) // 4}I", stored)
        return cls(wording, model, passages)

    def write(self) -> bytes:
        return struct.pack(f"<{2 + len(self.passages)}I", self.wording, self.model, *self.passages)

    def holds(self, wording: int, model: int) -> bool:
        same_model = model == self.model or ANY_MODEL in (model, self.model)
        return same_model and wording == self.wording


def openings(record: Record) -> dict[int, str]:
    """The passages that are worth most, by number. They are embedded first, word for word.

    That is all of what the user writes, other than pasted code, and the start of what the
    assistant or a tool does. Anything that is not a message counts as the user's.
    """
    passages = passage_texts(record)
    numbers = embedded(len(passages))
    if isinstance(record, Message):
        users = record.role == "user"
        numbers = [n for n in numbers if n == 0 or (users and _is_prose(passages[n]))]
    return {number: passages[number] for number in numbers}


def texts_to_embed(record: Record) -> dict[int, str]:
    """The `openings`, and for each other passage the words that are new to its message.

    Those are under a third of its tokens, and they set a fact apart from the subject around it.
    """
    passages = passage_texts(record)
    numbers = embedded(len(passages))
    news = zip(numbers, _new_words([passages[number] for number in numbers]), strict=True)
    gists = {number: f"{record.speaker}: {' '.join(words)}" for number, words in news if words}
    return gists | openings(record)


def embedded(passages: int) -> Sequence[int]:
    """Which passages may get a vector. The middle of a huge text is found by its keywords alone."""
    if passages <= _FIRST_EMBEDDED + _LAST_EMBEDDED:
        return range(passages)
    return [*range(_FIRST_EMBEDDED), *range(passages - _LAST_EMBEDDED, passages)]


def to_bytes(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """Each row is scaled to fill a byte, which moves its cosines by about 0.001."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-30)
    rows: NDArray[np.int8] = np.rint(vectors / peaks * 127).astype(np.int8)
    return rows


def _is_prose(passage: str) -> bool:
    return len(_CODE_MARK.findall(passage)) <= _MOST_CODE_MARKS * len(passage)


def _new_words(passages: Sequence[str]) -> Iterator[list[str]]:
    """For each passage, the words that no earlier one has in any form, less the commonest."""
    seen: set[int] = set()
    for passage in passages:
        new = []
        for word in _WORD.findall(passage.lower()):
            if not seen.issuperset(stems := terms(word)):
                seen.update(stems)
                new.append(word)
        yield new
