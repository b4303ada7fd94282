import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corecall.errors import InputError
from corecall.transfer.readers import json_values as module
from corecall.transfer.readers.reading import Reading, ReadOptions

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def values(text, size=7, reading=None):
    chunks = (text[at : at + size] for at in range(0, len(text), size))
    return module.json_values(chunks, "f", reading or Reading())


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(JSON, max_size=4), st.integers(1, 20), st.sampled_from([None, 2]))
def test_where_the_chunks_end_changes_nothing(items, size, indent):
    assert [value.data for value in values(json.dumps(items, indent=indent), size)] == items


def test_lone_surrogates_nul_and_large_numbers_survive():
    items = ["a\ud800b", "\udc00", "\0", 10**30]
    assert [value.data for value in values(json.dumps(items))] == items


def test_an_array_is_read_no_further_than_needed():
    chunks = iter(["[", *['{"a": 1},'] * 1000, "{}]"])
    next(module.json_values(chunks, "f", Reading()))
    assert len(list(chunks)) > 990


def test_a_long_list_in_an_object_is_not_held_and_later_keys_are_seen(monkeypatch):
    monkeypatch.setattr(module, "_SMALL_OBJECT", 20)
    monkeypatch.setattr("corecall.transfer.readers.json_values.MAX_RECORD", 100)
    text = json.dumps({"messages": [{"n": n} for n in range(50)], "session": "late"})
    found = [(list(value.data["messages"]), value.data["session"]) for value in values(text)]
    assert found == [([{"n": n} for n in range(50)], "late")]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"a": 1}\n\n{"a": oops}\n', r"f, line 3: .*line 3, column 7.*--skip-broken"),
        ('[{"a": 1},\n {"a": "unfinish', "line 2: .*cut short"),
        ('[{"a": 1}', "cut short"),
        ('[{"a": 1} {"a": 2}]', "',' or ']' was expected"),
        ("[" * 100_000, "limit of 100 levels"),
        ("[" + "1" * 5000 + "]", "thousands of digits"),
    ],
    ids=range(6),
)
def test_broken_json_names_the_place(text, problem):
    with pytest.raises(InputError, match=problem):
        list(values(text, 1000))


def test_skipping_a_broken_line_loses_no_other():
    reading = Reading(ReadOptions(skip_broken=True))
    text = '{"a": 1}\n{"a": "cut\n{"a": 3}\n{"a":\n{"a": 5}\nwords\n{"a": 7}'
    assert [value.data["a"] for value in values(text, reading=reading)] == [1, 3, 5, 7]
    assert [problem[:9] for problem in reading.problems] == ["f, line 2", "f, line 4", "f, line 6"]


def test_one_value_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("corecall.transfer.readers.json_values.MAX_RECORD", 100)
    with pytest.raises(InputError, match="limit of 100 characters"):
        list(values(json.dumps(["x" * 500])))
