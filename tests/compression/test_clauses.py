import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corecall.compression.clauses import LONGEST, sentences, tighten


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ask Dr. J. Lee, e.g. Monday. Use v1.2.", ["Ask Dr. J. Lee, e.g. Monday.", "Use v1.2."]),
        ("Hey Sam! By the way, we really left", ["We left."]),
        ("We flew to Oslo and it was cold.", ["We flew to Oslo.", "It was cold."]),
        (
            "# DueSummary\n1. **Pack** bags\n- iPhone too",
            ["DueSummary.", "Pack bags.", "iPhone too."],
        ),
        ("Run:\n```sh\nmake\n```\nThen wait.", ["Run:", "Then wait."]),
        ("晴れです。行きましょう！", ["晴れです。", "行きましょう！"]),
    ],
)
def test_sentences_are_split_and_tightened(text, expected):
    assert [tighten(sentence) for sentence in sentences(text)] == expected


@pytest.mark.parametrize(
    "text",
    [
        "I would love to come, but I can't.",
        "If the tests pass on Friday, we'll ship.",
        "Last week my sister Ana and I moved.",
        "Tom said the deal is off, and we lost.",
        "No, the port is 8080.",
        "It doesn't really matter.",
        "Set it to 2**8, not -5.",
        "> 50 users is too many.",
    ],
)
def test_nothing_is_cut_that_would_change_the_meaning(text):
    assert [tighten(sentence) for sentence in sentences(text)] == [text]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\n\r\0\u2028 .?;-—*", "so, ", "I ", "```", "x" * 400]) | st.text())
)
def test_every_sentence_is_one_short_line(parts):
    for sentence in map(tighten, sentences("".join(parts))):
        assert len(sentence.splitlines()) == 1
        assert len(sentence) <= LONGEST + 1
