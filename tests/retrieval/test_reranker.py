import pytest

from corecall.errors import CorecallWarning, InputError
from corecall.retrieval.reranker import Reranker

pytest.importorskip("sentence_transformers")


def test_it_lifts_the_turn_that_answers(open_streams):
    plain, reranked = open_streams(), open_streams(reranker=Reranker(seconds=60))
    plain.say("The tower is 330 metres tall.", day=1)
    plain.say("The tower shop sells tall mugs.", day=2)
    plain.say("Tall tower?", day=3)
    matches = reranked.matches("How tall is the tower?")
    assert "330" in matches[0].record.text
    assert matches[0].signals["reranker"] > 0 > matches[-1].signals["reranker"]
    before = plain.matches("How tall is the tower?")
    assert matches[0].score - matches[1].score > before[0].score - before[1].score
    assert matches[0].score == pytest.approx(sum(matches[0].signals.values()), abs=0.01)


def test_out_of_time_it_leaves_the_rest_as_they_were(open_streams):
    streams = open_streams(reranker=Reranker(seconds=1e-9))
    streams.say(*(f"Parcel {number} arrived." for number in range(20)))
    matches = streams.matches("parcel", limit=20)
    assert (len(matches), sum("reranker" in match.signals for match in matches)) == (20, 4)


def test_without_its_model_search_goes_on(open_streams, tmp_path):
    streams = open_streams(reranker=tmp_path)
    streams.chat()
    with pytest.warns(CorecallWarning, match="not reranked"):
        assert streams.find("ferns") == ["Remember to water the ferns."]


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "1"])
def test_a_bad_time_limit_is_refused(seconds):
    with pytest.raises(InputError, match="seconds"):
        Reranker(seconds=seconds)
