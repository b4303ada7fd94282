from itertools import pairwise

import pytest

from corecall import BudgetError
from tests.fakes import replied, said


@pytest.fixture
def user(local_memory):
    return local_memory.user("ada")


def test_today_is_in_the_zone_of_now_or_else_of_the_last_message(user):
    assert "Today: Sat 2026-05-02" in user.context("Hi", now="2026-05-02T00:30+09:00").text
    days = []
    for offset in ("-12:00", "+13:00"):  # Over a day apart, so never on one date.
        user.add(said("Hi"), session=offset, at=f"2026-05-02T10:00{offset}")
        days.append(user.context("Hi", session=offset).text.partition("Today: ")[2][:14])
    assert days[0] != days[1]


def test_long_pauses_are_shown_and_the_start_is_the_same_each_day(user):
    for at in ("2026-03-01T23:50", "2026-03-02T00:10", "2026-04-07T09:00"):
        user.add([said("Any news?"), replied("None.")], at=at)
    first, second = (user.context("Now?", now=f"2026-05-0{day}").messages for day in (1, 2))
    pauses = [m["content"] for m in first if "pause" in m["content"]]
    assert pauses == ["(A pause, from 2026-03-02 to 2026-04-07)"]
    assert "2026-04-07" in first[-3]["content"] and first[:-3] == second[:-3]
    assert all(one["role"] != other["role"] for one, other in pairwise(first))


def test_the_date_gives_way_at_a_small_budget(user):
    with pytest.raises(BudgetError) as refusal:
        user.context("Hi", budget=1)
    assert user.context("Hi", budget=sum(refusal.value.sizes.values())).messages == [said("Hi")]


def test_a_prompt_that_is_sent_back_stores_none_of_the_librarys_words(user):
    user.add([said("I can't eat gluten."), replied("Noted.")], session="old")
    user.add([replied("Welcome!"), said("Hi")], at="2026-03-01")
    user.add([said("Still there?"), replied("Yes.")], at="2026-04-01")
    before = [message.text for message in user.history(session="default")]
    user.sync([*user.context("Lunch?").messages, replied("Rice.")])
    assert [m.text for m in user.history(session="default")] == [*before, "Lunch?", "Rice."]


def test_a_diary_entry_that_opens_with_the_date_is_stored(user):
    user.sync([said(entry := "Today: Mon 2026-03-02\nI ran 5 km."), replied("Well done.")])
    assert user.history()[0].text == entry
