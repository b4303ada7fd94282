import random

import pytest

from corecall.retrieval.passages import LONGEST, split


@pytest.mark.parametrize("seed", range(20))
def test_passages_cover_the_text_and_none_is_long_or_tiny(seed):
    pieces = ["word", " ", ". ", "\n", "\n\n", "。", "x" * 900, "\0", "\ud800"]
    chance = random.Random(seed)
    text = "".join(
        chance.choices(pieces, [60, 60, 6, 2, 1, 1, 0.2, 1, 1], k=chance.randrange(3000))
    )
    spans = split(text)
    assert "".join(text[start:end] for start, end in spans) == text
    assert all(end - start <= LONGEST for start, end in spans)
    assert len(spans) < 2 or min(end - start for start, end in spans) > LONGEST / 8


def test_a_short_text_is_one_passage_and_an_empty_one_is_none():
    assert split("a" * LONGEST) == [(0, LONGEST)]
    assert split("") == []


def test_passages_end_with_sentences():
    text = "This sentence, like the others, says little. " * 60
    assert all(text[start:end].endswith("little. ") for start, end in split(text))
