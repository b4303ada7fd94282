from datetime import timedelta

import pytest

from corecall.compression.duplicates import duplicates
from corecall.memory.records.base import Knowledge
from tests.compression.sessions import MONDAY

HOURS = "The shop opens at 9 on weekdays."


def merged(texts, keys=("first", "second"), scopes=(None, None)):
    entries = [
        Knowledge(key=key, text=text, scope=scope, at=MONDAY + timedelta(days=day))
        for day, (key, text, scope) in enumerate(zip(keys, texts, scopes, strict=True))
    ]
    return [[entry.key for entry in group] for group in duplicates(entries)]


@pytest.mark.parametrize(
    "texts",
    [
        (HOURS, "the  shop opens at 9 on WEEKDAYS"),
        ("The rate limit is 100 requests a minute.", "Rate limit: 100 requests a minute"),
        ("Our office is located in Berlin.", "The office is in Berlin!"),
        ("We can’t ship to Peru.", "We cannot ship to Peru"),
        ("Refunds aren't given on Sundays.", "Refunds are not given on Sundays."),
        ("The caf\u00e9 shuts early.", "The cafe\u0301 shuts early."),
        ("本社は東京の品川にあります。", "本社は東京の品川にあります"),
        ("# Guide\r\nStep one \r\n", "# Guide\nStep one"),
        ("Odd \0 \ud800 text " * 100_000,) * 2,
    ],
    ids=lambda texts: ascii(texts[0][:20]),
)
def test_the_same_statement_is_merged_into_the_newest(texts):
    assert merged(texts) == [["second", "first"]]


@pytest.mark.parametrize(
    "texts",
    [
        (HOURS, "The shop opens at 10 on weekdays."),
        (HOURS, "The shop never opens at 9 on weekdays."),
        (HOURS, "The shop closes at 9 on weekdays."),
        ("Ask Robert about it.", "Ask Roberts about it."),
        ("Ana reports to Bo.", "Bo reports to Ana."),
        ("We can ship to Peru.", "We can't ship to Peru."),
        ("No, dogs are allowed.", "No dogs are allowed."),
        ("The office is in Berlin.", "The office was in Berlin."),
        ("Store it at -5 degrees.", "Store it at 5 degrees."),
        ("The fee is 1.500 in all.", "The fee is 1,500 in all."),
        ("The fee is $5 a month.", "The fee is €5 a month."),
        ("The area is 10² metres.", "The area is 102 metres."),
        ("The limit is 10 MB.", "The limit is 10 Mb."),
        ("We write it in C.", "We write it in C++."),
        ("We follow plan A now.", "We follow plan now."),
        ("The code is aB3x today.", "The code is Ab3X today."),
        ("if x:\n  a()\n  b()", "if x:\n  a()\nb()"),
        ("30 days", "30 days"),
    ],
    ids=lambda texts: ascii(texts[1]),
)
def test_any_real_difference_keeps_both(texts):
    assert merged(texts) == []


def test_scopes_and_keys_that_name_different_subjects_keep_both():
    assert merged([HOURS] * 2, scopes=("acme", None)) == []
    for keys in [("hours-oslo", "hours-bergen"), ("ana.shop", "bo.shop"), ("unit-12", "unit-14")]:
        assert merged([HOURS] * 2, keys) == []
    for keys in [("hours", "hours-copy"), ("hours-1", "hours-2"), ("shop-hours", "opening")]:
        assert merged([HOURS] * 2, keys) == [list(reversed(keys))]
