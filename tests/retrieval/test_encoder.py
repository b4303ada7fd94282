from concurrent.futures import Future

import numpy as np
import pytest

from corecall import CorecallWarning, ModelError
from corecall.retrieval.embedders import OnnxEmbedder
from corecall.retrieval.encoder import REFUSED, Encoder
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


class Failing(ToyEmbedder):
    """Raises the error whenever `fails` says so, given the call's number and its texts."""

    def __init__(self, error, fails):
        super().__init__()
        self.error, self.fails, self.calls = error, fails, 0

    def embed(self, texts, *, query=False):
        self.calls += 1
        if self.fails(self.calls, texts):
            raise self.error
        return super().embed(texts)


class RateLimitError(Exception):
    status_code = 429


@pytest.mark.filterwarnings("ignore::corecall.CorecallWarning")
@pytest.mark.parametrize("period", [2, 3, 4])
@pytest.mark.parametrize("error", [TimeoutError(), ConnectionResetError(), ModelError("HTTP 503")])
def test_a_failure_that_comes_and_goes_is_not_blamed_on_the_text(error, period):
    encoder = Encoder(Failing(error, lambda call, _: call % period == 1))
    made = [rows for _ in range(6) if (rows := encoder.passages(["tea"])) is not None]
    assert made and all(rows[0, 0] != REFUSED for rows in made)


def test_a_text_that_always_times_out_holds_up_no_other():
    encoder = Encoder(Failing(TimeoutError(), lambda _, texts: "slow" in texts))
    with pytest.warns(CorecallWarning, match="reindex --pending"):
        rows = encoder.passages(["tea", "slow", "jam"])
    assert list(rows[:, 0] == REFUSED) == [False, True, False]


def test_a_rate_limit_is_never_blamed_on_the_text():
    encoder = Encoder(Failing(RateLimitError(), lambda _, texts: "long" in texts))
    with pytest.warns(CorecallWarning, match="will catch up"):
        assert encoder.passages(["tea", "long"]) is None
