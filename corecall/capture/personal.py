"""Tells what a user says about themselves from what they say about the work at hand.

A wrong yes puts one project's rule into every other, and a wrong no only leaves it where it was
said. So any sign of the work makes it a no.
"""

import re

from corecall.memory.records.base import Item

_WORK = r"(?:project|repo|repositor(?:y|ie)|codebase)s?"
_EVERYWHERE = re.compile(
    rf"\b(?:in|for|across|on) (?:all|any|every)(?: of)?(?: my)? {_WORK}\b", re.I
)
_ONESELF = re.compile(r"\b(?:I|my)\b", re.I)
_A_TASTE = re.compile(r"\bI (?:\w+ )?(?:prefer|like|love|dislike|hate)\b", re.I)
_AT_HAND = re.compile(
    rf"\b(?:we|our|us|here|this|these|that one|{_WORK}|app|branch|module|service|database|tests?)\b"
    r"|\bI(?:['’]m| am) (?:\w+ly )?\w+ing\b|[`/]",
    re.I,
)


def holds_everywhere(item: Item) -> bool:
    words = item.in_context(item.text)
    if _EVERYWHERE.search(words):
        return True
    personal = item.type == "fact" or item.importance == "safety" or _A_TASTE.search(words)
    return bool(personal and _ONESELF.search(words) and not _AT_HAND.search(words))
