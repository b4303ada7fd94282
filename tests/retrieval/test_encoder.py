from concurrent.futures import Future

import numpy as np
import pytest

from corecall.retrieval.embedders import OnnxEmbedder
from corecall.retrieval.encoder import Encoder
from corecall.retrieval.query import HeadStart
from tests.fakes import ToyEmbedder

QUESTION = "When is the ferry?"


class Counting(OnnxEmbedder):
    def __init__(self):
        super().__init__()
        self.asked = []

    def embed(self, texts, *, query=False):
        self.asked += texts
        return super().embed(texts, query=query)


def used(embedder):
    encoder = Encoder(embedder)
    assert encoder.begin(QUESTION) is None  # A guess must not load a model.
    encoder.probe("Hello", "")
    return encoder


@pytest.mark.parametrize("earlier", ["", "We sail on Friday."])
def test_a_question_that_was_begun_is_embedded_once(earlier):
    encoder = used(embedder := Counting())
    begun = encoder.begin(QUESTION)
    begun.vectors.result()
    encoder.probe(QUESTION, earlier, begun)
    assert embedder.asked == ["Hello", QUESTION, *filter(None, [earlier])]


@pytest.mark.parametrize("earlier", ["", "We sail on Friday."])
@pytest.mark.parametrize("guess", [QUESTION, "Something else.", "still queued"])
def test_a_head_start_never_changes_the_vector(guess, earlier):
    encoder = used(OnnxEmbedder())
    if guess == "still queued":
        begun = HeadStart(QUESTION, Future())
    else:
        (begun := encoder.begin(guess)).vectors.result()
    expected = Encoder(OnnxEmbedder()).probe(QUESTION, earlier)
    assert np.array_equal(encoder.probe(QUESTION, earlier, begun).vector, expected.vector)


def test_another_embedder_is_asked_for_no_guesses():
    assert used(ToyEmbedder()).begin(QUESTION) is None
