"""Turns text into the hashed terms that keyword search matches."""

import re
import unicodedata
import zlib
from functools import lru_cache

import Stemmer

# Scripts written without spaces between words: Thai, Lao, Myanmar, Khmer, kana and Han. Hangul is
# here too, because Korean joins particles to its nouns.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff"
_IDEOGRAPHS = "\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
# `\w` leaves out the vowel signs of Indic scripts, which would cut their words to pieces.
_LETTER = rf"(?:[^\W{_UNSPACED}{_IDEOGRAPHS}]|[\u0900-\u0963\u0966-\u0dff])"
# Names that only a sign tells from others: C++, C#, F#, A+, Notepad++ and .NET. Not "a+b" or "a#1".
_MARKED = r"[A-Za-z]+(?:\+\+(?![A-Za-z+])|[+#](?![\w+#]))|(?<![\w.])\.[A-Za-z]+\b"
_ANY_WORD = re.compile(rf"([{_UNSPACED}{_IDEOGRAPHS}]+)|({_MARKED}|{_LETTER}+(?:'{_LETTER}+)?)")
_ASCII_WORD = re.compile(rf"{_MARKED}|\w+(?:'\w+)?", re.ASCII)
_IDEOGRAPH = re.compile(f"[{_IDEOGRAPHS}]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_PLAIN_LETTERS = str.maketrans("’øØłŁđĐı", "'oOlLdDi")
_LONGEST_WORD = 64

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by
    can could did do does doing done during each for from had has have having he her here hers
    herself him himself his how i if in into is it its itself just me more most my myself no nor not
    of off on once only or other our ours out over own she should so some such than that the their
    theirs them then there these they this those through to too under until up us very was we were
    what when where which while who whom whose why will with would you your yours yourself
    aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't wasn't won't wouldn't
    """.split()  # noqa: SIM905
)

# The stemmer strips endings, so it cannot tell that "bought" answers "buy".
IRREGULAR = {
    form: forms.split("/")[0]
    for forms in """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought
    catch/caught child/children choose/chose/chosen come/came draw/drew/drawn drink/drank
    drive/drove/driven eat/ate/eaten fall/fell/fallen feel/felt find/found fly/flew/flown
    forget/forgot/forgotten get/got/gotten give/gave/given go/went/gone grow/grew/grown hear/heard
    hold/held keep/kept know/knew/known lead/led learn/learnt lose/lost make/made man/men meet/met
    pay/paid person/people ride/rode/ridden run/ran say/said see/saw/seen sell/sold send/sent
    sing/sang/sung sleep/slept speak/spoke/spoken spend/spent steal/stole/stolen swim/swam
    take/took/taken teach/taught tell/told think/thought throw/threw/thrown wear/wore/worn win/won
    woman/women write/wrote/written
    """.split()  # noqa: SIM905
    for form in forms.split("/")[1:]
}


def terms(text: str) -> list[int]:
    """The 31-bit hash of each term in the text, repeats included.

    Case, accents and English endings are ignored. `ERR_4021` and `retryCount` match whole and by
    their parts, and `C`, `C++` and `C#` differ. Scripts without spaces match by pairs of
    characters.
    """
    if text.isascii():
        return [term for word in _ASCII_WORD.findall(text) for term in _of_word(word)]
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).translate(_PLAIN_LETTERS)
    found: list[int] = []
    for run, word in _ANY_WORD.findall(unicodedata.normalize("NFC", plain)):
        found += _of_run(run) if run else _of_word(word)
    return found


def hashed(term: str) -> int:
    return zlib.crc32(term.encode(errors="surrogatepass")) >> 1


def _of_run(run: str) -> list[int]:
    pairs = [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    return [hashed(term) for term in pairs + (_IDEOGRAPH.findall(run) if run[1:] else [])]


def _of_word(word: str) -> tuple[int, ...]:
    return _of_short_word(word) if len(word) <= _LONGEST_WORD else (hashed(word.casefold()),)


@lru_cache(maxsize=50_000)
def _of_short_word(word: str) -> tuple[int, ...]:
    if word.casefold() in STOP_WORDS:
        return ()
    if (bare := word.strip(".+#")) != word:
        # "Notepad++" is also found as "notepad", but "C++" is not a kind of C.
        return (hashed(word.casefold()), *(_of_short_word(bare) if bare[1:] else ()))
    whole, _, ending = word.partition("'")
    words = [whole, ending] if len(ending) > 2 else [whole]  # "l'école", but not "we've"
    if len(parts := _PARTS.findall(whole)) > 1 and whole.isascii():
        words += parts
    folded = (each.casefold() for each in words)
    # A stemmer may not be shared between threads, and a new one costs a microsecond.
    stem = Stemmer.Stemmer("english", 0).stemWord
    return tuple(hashed(stem(IRREGULAR.get(w, w))) for w in folded if w not in STOP_WORDS)
