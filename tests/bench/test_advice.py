from corecall.bench import replay
from corecall.bench.advice import recommend
from corecall.bench.figures import share
from tests.fakes import replied, said

LONG = 20_000


def of(found, asked):
    return share([True] * found + [False] * (asked - found))


def test_a_budget_that_keeps_no_core_state_is_not_recommended():
    advice = recommend(
        {
            250: (of(95, 100), of(0, 24)),
            500: (of(96, 100), of(20, 24)),
            1000: (of(99, 100), of(24, 24)),
        },
        0.8,
        LONG,
    )
    assert (advice.budget, advice.reached, advice.sure_budget) == (500, True, 1000)
    assert "1,000 is sure to" in str(advice)


def test_when_no_budget_is_enough_it_says_so():
    advice = recommend(
        {b: (of(n, 10), None) for b, n in ((250, 2), (500, 6), (1000, 6))}, 0.8, LONG
    )
    assert (advice.budget, advice.reached, advice.sure_budget) == (500, False, None)
    assert "No budget tried reaches" in str(advice) and "not measured" in str(advice)
    assert recommend({250: (None, None)}, 0.8, LONG) is None


def test_a_share_that_only_just_meets_the_target_is_not_called_likely():
    advice = recommend({1000: (of(40, 50), None)}, 0.8, LONG)
    assert advice.reached and "It is not sure: a 95% interval goes below" in str(advice)


def test_a_history_that_fits_in_the_budget_makes_nothing_sure():
    shares = {250: (of(200, 200), of(200, 200))}
    assert recommend(shares, 0.8, LONG).sure_budget == 250
    advice = recommend(shares, 0.8, 300)
    assert (advice.budget, advice.short_history, advice.sure_budget) == (250, True, None)
    assert "a longer one will need more" in str(advice)


def test_a_store_gets_a_budget_that_holds_its_core_state(local_memory):
    ada = local_memory.user("ada")
    ada.correct("Give every weight in kilograms. " * 30)
    for n in range(20):
        ada.add([said(f"Where is crate {n}?"), replied(f"Crate {n} is in bay {n}.")])
    report = replay(local_memory, budgets=[100, 1000, 4000], cache=False)
    assert [row.core_state.value for row in report.rows] == [0, 1, 1]
    assert (report.recommendation.budget, report.recommendation.short_history) == (1000, True)
    assert "Recommended budget: 1,000" in report.table() and "built-in set" in report.table()
