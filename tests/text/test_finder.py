from hypothesis import given
from hypothesis import strategies as st

from corecall.text.finder import Finder


@given(st.text("ab", max_size=12), st.lists(st.text("ab", max_size=4)))
def test_it_agrees_with_a_plain_search_in_any_order(text, phrases):
    finder = Finder(text)
    assert [each in finder for each in phrases] == [each in text for each in phrases]
