"""English sentences that object to what the agent said, and leave the truth to the next one.

"You called me Steven again. It's Stephen." is one correction. Its first half alone would put the
wrong name in every prompt.
"""

from corecall.text.spelling import pattern

_BARE = pattern(
    r"""(?:(?:no|ugh|sorry|oops|wait|hmm|actually|again|wrong|incorrect|correction|seriously
    |come on|not (?:quite|exactly|true|again)
    |(?:that|this|it) is (?:still )?(?:wrong|incorrect|outdated|out of date|false|untrue
    |not (?:quite )?(?:right|correct|accurate|true|it|my name|what i said))
    |you (?:are|got (?:it|that|my \w+)|have (?:it|that)) (?:wrong|mistaken|backwards)
    |i (?:have )?(?:already )?told you(?: this| that)?(?: before| already)?
    |we (?:have )?(?:been|went|talked) (?:over|through|about) this(?: before| already)?
    |i (?:have )?changed my mind|scratch that|(?:please )?remember this|[,!?:]) ?)+"""
)
_COMPLAINT = pattern(
    r"""(?:(?:\w+ ){1,2}, )?(?:
    you (?:have |are )?(?:just |always |still )?(?:keep \w+ing|said|wrote|called|put me|assumed
    |referred to|described|listed|spelled|misspelled|misread|misheard|mixed|mixing|confused
    |confusing|thinking of|seem to think
    |(?:\S+ ){1,6}(?:wrong|again))\b
    |(?:where did you get|who (?:said|told you)|what (?:makes you think|gave you)|since when
    |why (?:do|are|did|would) you|i do not know why you)\b
    |wrong \w+$|not (?:\w+ ){1,2}!$|again with\b|i never (?:said|told you)\b
    |that (?:is|was) (?:not (?:my|our)|(?:my|our|the) (?:old|wrong|last))\b)"""
)
_ANSWERS_BACK = pattern(
    r"""(?:i (?:do|did|am|have|was|can|never)(?: not| did| have| was| do)?|we (?:do|are) not
    |(?:he|she|it|they) (?:is|are|does|do) not|(?:please )?(?:do not|stop)
    (?: it| that| doing that)?)(?: !)*$"""
)
_REFERS_BACK = pattern(r"\b(?:he|she|it|they|him|her|them|that|one|there|quoted)\b")
_LONGEST = 120


def introduces(first: str, second: str) -> bool:
    """Whether two sentences, in plain spelling, are an objection and its point."""
    if len(first) > _LONGEST:
        return False
    if _BARE.fullmatch(first) or (" you " in f" {first} " and _ANSWERS_BACK.match(second)):
        return True
    return is_objection(first) and not second.endswith("?")


def is_objection(words: str) -> bool:
    return len(words) <= _LONGEST and bool(_BARE.fullmatch(words) or _COMPLAINT.match(words))


def stands_alone(words: str) -> bool:
    """Whether the point is clear without the objection before it."""
    return not _REFERS_BACK.search(words) and not _ANSWERS_BACK.match(words)
