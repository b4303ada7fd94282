from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corecall.memory.records.base import Knowledge
from corecall.retrieval.documents import Document
from corecall.retrieval.vector_format import texts_to_embed
from corecall.text.sections import sections

FILLER = "Tickets are answered in the order in which they come, by whoever is on duty. " * 9
SUPPORT = "# Support\n\n" + "".join(
    f"## {tier} tier\n\n{FILLER}\n\nA reply takes {hours} hours.\n\n"
    for tier, hours in (("Bronze", 48), ("Silver", 12), ("Gold", 2))
)


def document(text):
    return Document(Knowledge(at=datetime.now(UTC), key="k", text=text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No heading.\n#hashtag", [()]),
        ("# A\n## B\nx\n### C\nx\n## D ##\nx", [("A", "B"), ("A", "B", "C"), ("A", "D")]),
        ("Intro\n# C#\nx", [(), ("C#",)]),
        ("# A\n```sh\n# a comment\n```\n# B\nx", [("A",), ("B",)]),
        ("# A\n```code``` inline\n# B\n~~~\n# never closed", [("A",), ("B",)]),
        ("A\r\n===\r\nx\r\n\r\nB\r\n---\r\nx\r\n\r\n---\r\nx", [("A",), ("A", "B")]),
        ("---\ntitle: T\n# a comment\n---\n# A\nx", [("T",), ("T", "A")]),
        ('---\r\nid: 1\r\ntitle: "T: 2"\r\n---\r\n# T: 2\r\n## B\r\nx', [("T: 2",), ("T: 2", "B")]),
        ("---\ntitle: >-\n  T\n  2\nid: 1\n---\nx", [("T 2",)]),
        ("---\nseo:\n  title: T\n---\n# A\ntitle: x", [(), ("A",)]),
    ],
)
def test_sections_have_the_headings_above_them(text, expected):
    assert [section.headings for section in sections(text)] == expected
    assert [section.headings for section in sections(f"\ufeff{text}")] == expected


@given(st.lists(st.sampled_from(["# A", "## B", "#  ", "```", "===", "", "x", FILLER]), min_size=1))
def test_passages_cover_the_text_and_any_can_be_quoted(lines):
    whole = document(text := "\n".join(lines) + "\n")
    spans = whole.spans()
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(first[1] == second[0] for first, second in pairwise(spans))
    assert len(whole.indexed()) == len(spans)
    assert all(isinstance(whole.excerpt([span], "…"), str) for span in spans)


def test_a_passage_is_found_and_quoted_by_its_headings(local_memory):
    local_memory.world.set("sla", SUPPORT, source="wiki")
    local_memory.flush()
    [hit] = local_memory.world.search("How many hours does a Silver reply take?")
    assert (hit.headings, hit.source) == (("Support", "Silver tier"), "wiki")
    assert "12 hours" in hit.passage
    text = local_memory.user("ada").context("Silver reply takes hours?", budget=140).text
    assert "sla (wiki): [Support > Silver tier] … " in text
    assert "12 hours" in text and "48 hours" not in text


def test_each_section_has_a_vector_of_its_own():
    text = "# Help\n\n## Parcels\n\nThey come on Mondays.\n\n## Refunds\n\nMoney is back in a week."
    entry = Knowledge(at=datetime.now(UTC), key="faq", text=text)
    assert texts_to_embed(entry) == {
        0: "faq > Help > Parcels: They come on Mondays.",
        1: "faq > Help > Refunds: Money is back in a week.",
    }


def test_front_matter_names_each_passage_and_is_still_searched():
    text = "---\ntitle: Gold\ntags: billing\n---\n## Refunds\n90 days."
    front, refunds = document(text).indexed()
    assert "billing" in front
    assert refunds == "k > Gold > Refunds: 90 days."
