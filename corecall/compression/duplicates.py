"""Finding knowledge that says the same thing twice.

A wrong merge loses a fact and a missed one costs a few tokens, so wording is compared, in order.
Embeddings would not do: they put "opens at 9" next to "opens at 10" and "never opens at 9".
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from corecall.memory.records.base import Knowledge
from corecall.memory.records.values import derived_id

_FEWEST_WORDS = 3  # A shorter text is a value such as "true" or "30 days": its key is the fact.
_FEWEST_UNSPACED = 8  # The same, in characters, for scripts without spaces.
_LONGEST_FACT = 2000  # Characters. Longer texts are documents, where layout can carry meaning.

_EMPTY = {"a", "an", "the", "our", "is", "are", "do", "does", "please", "located"}
_NEGATIONS = {"no", "not", "never"}
_CONTRACTION = re.compile(r"(?i)\b(?:(can)(?:not|'t)|(won)'t)\b|n't\b")
_COPY_WORDS = {"copy", "dup", "duplicate", "again", "alt", "old", "new", "fact", "note"}


def duplicates(entries: Iterable[Knowledge]) -> list[list[Knowledge]]:
    """Each group of entries of one scope that say the same, the most recently updated first."""
    alike: dict[str, list[Knowledge]] = defaultdict(list)
    for entry in entries:
        if _stands_alone(entry.text):
            alike[wording_id(entry)].append(entry)
    groups = [
        sorted(group, key=lambda entry: (entry.at, entry.version), reverse=True)
        for group in alike.values()
        if len(group) > 1
    ]
    return [group for group in groups if not _keys_name_subjects(group)]


def wording_id(entry: Knowledge) -> str:
    """Equal for entries of one scope that say the same."""
    return derived_id(entry.scope, _wording(entry.text))


def _stands_alone(text: str) -> bool:
    if len(text.split(maxsplit=_FEWEST_WORDS)) >= _FEWEST_WORDS:
        return True
    return sum(letter >= "\u0e00" for letter in text[:_LONGEST_FACT]) >= _FEWEST_UNSPACED


def _wording(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", text).strip()
    if len(text) > _LONGEST_FACT or "\n" in text:
        return [line.rstrip() for line in text.splitlines()]
    text = _CONTRACTION.sub(_spell_out, text.replace("’", "'"))
    words: list[str] = []
    for raw in text.split():
        word = raw.rstrip(".,;:!。")
        plain = word.isalpha() and (word.islower() or word.isupper() or word.istitle())
        is_unit = len(word) <= 3 and bool(words) and words[-1][-1].isdigit()  # 10 MB, 10 Mb.
        if plain and not is_unit and not (word == "A" and words):  # DueSummary A.
            word = word.casefold()
        if word in _NEGATIONS or not word:
            word = raw.casefold()  # "No, dogs are allowed" is not "No dogs are allowed".
        if word not in _EMPTY:
            words.append(word)
    return words


def _spell_out(contraction: re.Match[str]) -> str:
    return f"{contraction[1] or ('will' if contraction[2] else '')} not"


def _keys_name_subjects(group: list[Knowledge]) -> bool:
    """Whether keys such as hours-oslo and hours-bergen say what the same text is about."""
    said = _parts(group[0].text[:_LONGEST_FACT])
    keys = [_parts(entry.key) for entry in group]
    variants: dict[str, set[frozenset[str]]] = defaultdict(set)
    for key in keys:
        for shared in key:
            if own := frozenset(filter(_tells, key - said - {shared})):
                variants[shared].add(own)
    return any(len(found) > 1 for found in variants.values())


def _parts(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", text.casefold()))


def _tells(part: str) -> bool:
    return len(part) > 1 and part not in _COPY_WORDS
