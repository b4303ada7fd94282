"""How confident the reader must be before a statement is sure.

The model has seen little of logs, stories and small talk about work, and errs there in ways that
the wording gives away. So the bar depends on the kind of statement and on a few such signs.
"""

from math import inf

from corecall.capture import completion
from corecall.capture.own_words import Sentence
from corecall.text.spelling import pattern, plain
from corecall.text.terms import terms

# By tag. A false rule or request to forget costs most, and a false report least, since it must
# also fit a task.
SURE = {"fact": 0.6, "safety": 0.35, "taste": 0.55, "task": 0.6, "done": 0.15, "forget": 0.7}
SURE_OTHERWISE = 0.8
SURE_IF_IMPERSONAL = {"fact": 0.92, "safety": 0.55}
SURE_IF_NOT_TRACKED = 0.98
SURE_FOR_A_RULE, SURE_IF_SAID_TO_LAST = 0.87, 0.4
SURE_IF_IT_DESCRIBES = 0.97

_SAYS_IT_LASTS = pattern(
    r"""\b(?:(?<!am )(?<!is )(?<!as )(?<!can )always|never
    |from (?:now|here) on|(?:going|moving) forward|whenever|every time
    |all (?:of )?(?:your|our|my)|you to start \w+ing)\b"""
)
_ABOUT_RULES = frozenset(
    terms(
        """now going moving forward future want like need please let make sure ensure remember note
        also additionally however first firstly second secondly another one thing way new specific
        important consistently always follow apply adopt implement stick change update give
        rule convention guideline instruction practice standard"""
    )
)
_A_FIGURE = pattern(r"(?:the|this|that|it)\b(?!.*\b(?:every|each|now|budget|limit)\b).*\d")
"""Such as a price or a time, which usually belongs to the matter in hand."""
_PERSONAL = pattern(
    r"""\b(?:i|me|my|mine|we|us|our|ours|you|your|user|he|she|his|her|mum|mom|dad|wife|husband
    |partner|kids?|son|daughter|baby)(?:'s)?\b"""
)
_DID = pattern(r"(?:\S+ ){0,4}?(?:i|we) (?:just |finally |also )?(?P<verb>\w+)")
_LEAVES_A_STATE = pattern(
    r"""\b(?:am|is|are|have|has|now|every|always|never|since|new|moved|relocated|left|joined|started
    |became|got|bought|sold|switched|swapped|changed|upgraded|raised|lowered|cut|quit|stopped
    |retired|gave|dropped|took (?:up|on|over)|adopted|married|divorced|split|graduated|studied
    |grew|lost|signed|hired|turned|went (?:back|freelance|vegan|part|full)|cancell?ed
    |replaced|migrated)\b"""
)
_COURTESY = pattern(
    r"\b(?:hesitate|feel free|any questions|touch base|that is all for|update you)\b"
)
_ANNOUNCES = pattern(
    r"""\b(?:rule|convention|guideline|instruction|practice|standard)s? (?:that )?
    i (?:would like|want|need) (?:you|us) to \w+(?: from \w+ on(?: out)?| \w+ forward)?$"""
)
_INSISTS = pattern(
    r"""\b(?:(?:this|these|that|those) (?:\w+ )?(?:convention|practice|standard|guideline|rule)s?
    |(?:apply|follow|adopt|implement|incorporate) (?:this|these)(?= (?:in|into|to|from|going)\b))
    \b(?! (?:of|that|where|is|[:,]))"""
)
"""It points back at a rule, which is a statement of its own."""
_DESCRIBES = pattern(r"\b(?:is|are|was|were)\b")
"""Such words may lay down a rule, but more often they only say how things are."""
_GIVES_A_VALUE = pattern(r"""[:`"“]|(?<!\w)['‘]""")
_MAY_LAST = pattern(r"\b(?:(?:want|like|need) you to|prefer|avoid|ensure|important|importance)\b")
_TRACKED = pattern(
    r"""(?i)\b(?:remind|remember|forg[eo]t|list|to.?do|task|track|note|jot|(?:need|have|has|got) to
    |gotta|must|due|deadline|by|before|add|put)|[:\n]"""
)
"""Without one of these, an order is more likely for the assistant to carry out now."""
_OF_OTHERS = pattern(r"(?:they|he|she) (?:ha(?:ve|s)|needs?|must|should)\b")
_REMINDS = pattern(r"(?i)\b(?:remind|remember|forget|list|track)")
_PROTEST = pattern(
    r"\b(?:no|not|never|wrong|you|your|actually|correction|told|said|meant|mistake|again|spelled)\b"
)
_OF_MEMORY = pattern(
    r"""\b(?:forg[eo]t|remember|memory|keep|save|stor(?:e|ed)|retain|h[oa](?:ld|ng) on|told you
    |(?:the|your) records?|your (?:notes|mind|head)|on (?:my )?file
    |erase|wipe|purge|scrub|un ?(?:sa[iy]|hear|know)
    |i (?:just |never )?(?:said|mentioned)|should not have|secret|private|confidential)"""
)
"""Without one of these, "delete that" is more likely about the draft in hand."""
_TAKES_BACK = pattern(r"(?:please )?(?:forget|delete|erase)\b[^,]*$")


def needed(tag: str, clause: str, sentence: Sentence, message: str) -> float:
    """The confidence that makes a clause of this sentence sure. Infinite if none would."""
    if tag == "done":
        only_asks = sentence.text.endswith("?") and len(sentence.text) - len(clause) < 14
        return inf if only_asks else SURE[tag]
    if tag not in ("forget", "task") and _TAKES_BACK.match(plain(clause)):
        return inf
    if tag not in ("task", "forget", "safety") and _COURTESY.search(sentence.plain):
        return inf
    if tag == "forget" and not _OF_MEMORY.search(plain(message)):
        return inf
    if tag == "task" and _OF_OTHERS.match(plain(clause)) and not _REMINDS.search(message):
        return inf
    if tag == "task" and not _TRACKED.search(message):
        return SURE_IF_NOT_TRACKED
    if tag == "fact" and is_an_event(clause):
        return inf
    if tag in SURE_IF_IMPERSONAL and not is_personal(sentence.text):
        return inf if tag == "fact" and _A_FIGURE.match(sentence.plain) else SURE_IF_IMPERSONAL[tag]
    if tag in ("rule", "when"):
        if is_empty(clause) or (clause.endswith("?") and not _SAYS_IT_LASTS.search(plain(clause))):
            return inf
        if _SAYS_IT_LASTS.search(sentence.plain):
            return SURE_IF_SAID_TO_LAST
        describes = _DESCRIBES.search(plain(clause)) and not is_personal(sentence.text)
        return SURE_IF_IT_DESCRIBES if describes else SURE_FOR_A_RULE
    return SURE.get(tag, SURE_OTHERWISE)


def may_correct(sentence: Sentence) -> bool:
    """News puts nobody right, however sudden it is."""
    return bool(_PROTEST.search(sentence.plain))


def is_empty(text: str) -> bool:
    """Whether it only announces a rule or insists on one, as "do this from now on" does."""
    words = plain(text)
    if _ABOUT_RULES.issuperset(terms(words)) or _ANNOUNCES.search(words):
        return True
    rest, insists = _INSISTS.subn("", words)
    if not insists or _GIVES_A_VALUE.search(text):
        return False
    return len(set(terms(rest)) - _ABOUT_RULES) <= 3


def sounds_lasting(sentence: Sentence) -> bool:
    return bool(_SAYS_IT_LASTS.search(sentence.plain) or _MAY_LAST.search(sentence.plain))


def is_personal(text: str) -> bool:
    """Whether it speaks of the user, their people or the assistant."""
    return bool(_PERSONAL.search(plain(text)))


def is_an_event(text: str) -> bool:
    """Whether it only tells of something done, which leaves nothing that could hold or change."""
    words = plain(text)
    did = _DID.match(words)
    return bool(did and completion.is_past_tense(did["verb"]) and not _LEAVES_A_STATE.search(words))
