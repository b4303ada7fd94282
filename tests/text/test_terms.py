import pytest

from corecall.text.terms import terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("retries", "We'll RETRY twice"),
        ("buy", "I bought a kayak"),
        ("cafe", "the Café"),
        ("café", "the cafe\u0301"),
        ("strasse", "Straße"),
        ("Lodz", "Łódź"),
        ("école", "à l’école"),
        ("Ada", "Ada’s book"),
        ("ERR_4021", "failed with err_4021."),
        ("4021", "failed with ERR_4021."),
        ("retry count", "set maxRetryCount"),
        ("ABC123", "ＡＢＣ１２３"),
        ("北京", "我住在北京很多年了"),
        ("猫", "我的猫很可爱"),
        ("ラーメン", "昨日ラーメンを食べました"),
        ("กาแฟ", "ฉันชอบดื่มกาแฟตอนเช้า"),
        ("서울", "저는 서울에 살아요"),
        ("किताब", "मेरी किताब कहाँ है"),
        ("python", "我用Python写代码"),
        ("МОСКВА", "москва"),
    ],
)
def test_all_of_the_query_is_found_in_the_text(query, text):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))


def test_an_identifier_is_more_than_its_parts():
    assert not set(terms("ERR_4021")) <= set(terms("ERR_4022 and 4021"))


def test_indic_words_stay_whole():
    assert len(terms("किताब")) == 1


def test_common_words_and_operators_are_not_terms():
    assert terms("""What's the "OR" AND * we've NOT -(it)""") == []


@pytest.mark.parametrize("unit", ["a", "aB", "é", "a'", "\ud800", "\0"])
def test_a_huge_run_gives_terms_that_fit_31_bits(unit):
    assert all(0 <= term < 2**31 for term in terms(unit * 100_000 + " end"))


def test_names_that_differ_by_a_sign_are_told_apart():
    names = ["C", "C++", "C#", "F#", "F", "A+", ".NET"]
    assert len({tuple(terms(name)) for name in names}) == len(names)
    assert terms("(c++), é") == terms("C++ e")
    assert not set(terms("C")) & set(terms("C++17 or C#."))
    assert set(terms("notepad net")) < set(terms("Notepad++ on .NET"))
    assert terms("x+y issue#12 end.Next") == terms("x y issue 12 end Next")
