"""Quick rules for the few English wordings that are nearly always meant to last.

They run inside `add`, so that the very next prompt has what they find. The reader goes over the
same words afterwards. Every pattern reads the spelling that `spelling.plain` gives.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from corecall.capture import completion
from corecall.capture.findings import REPORTS, Finding, Kind
from corecall.capture.own_words import Sentence
from corecall.memory.records.base import Importance
from corecall.text.secrets import has_secret
from corecall.text.spelling import pattern, plain

VERSION = "rules/2"
_LONGEST = 240
_AGREED = 0.8  # The least confidence in what the rules and a closer reading both find.

_FILLER = pattern(
    r"""(?:(?:ok|oh|hey|hi|hello|also|and|but|so|well|btw|fyi|please|just so you know|by the way
    |one more thing|for the record|heads up|thanks|yes|yep|yeah|actually|no|sorry|[,:!]) )*"""
)
_PROTEST = pattern(r"(?:no|wrong|again|ugh) [,!]|i (?:have )?(?:already )?told you\b")
_TOLD = pattern(r"^(?:again|(?:as|like) i said|i (?:have )?(?:already )?told you[^,:]{0,20}) [,:] ")
_SIGNS = re.compile(r"[^\w\s,.:;!?'’\"“”`-]")
_NOT_MEANT = pattern(
    r"""\b(?:kidding|jk|for (?:now|today|tonight)|this (?:time|once)
    |for this (?:one|chat|conversation|session|answer|reply|message))\b"""
)
_OF_THE_MOMENT = r"(?!.*\b(?:today|tonight|tomorrow|right now|this|these|those|here|quoted|if)\b)"
_A_THING = r"(?!(?:it|that|the|them|you|your|how|what|when|to|not|a|an|my|being)\b)\w"
_NAME = pattern(
    r"""(?:you can |just )?call me (?!(?:at|on|back|when|if|later|in|after|before|a|an|crazy|old
    |maybe|tomorrow|tonight|now|anytime|asap|please|sometime|soon)\b)
    (?P<value>\w+(?: \w+)?)(?: !)?$"""
)
_LANGUAGE = pattern(
    r"""^(?i:(?:(?:always|actually|please|no|from now on|going forward),? )*
    (?:answer|reply|respond)(?: to)?(?: me)? in) (?P<value>[A-Z][a-z]+(?:sh|ch|an|ese|ic|i|k))
    (?i:,? (?:please|from now on|going forward|instead))*[.!]?$"""
)
_FORGET = pattern(
    r"""(?:can you |could you )?forget (?:that|this|what i just (?:said|told you)
    |i (?:said|told you|mentioned) (?:that|this))
    (?:(?: ,)? please)?(?:(?: !)*$| , (?:i )?do not (?:\w+ ){0,4}(?:stor|sav|remember|record))
    |(?:can you |could you )?forget (?:that (?:i|we|my|our)|what i (?:said|told you) about)
     [^,:]+$"""
)
_TASK = pattern(
    r"""(?:(?:can|could|would|will) you (?:please )?)?(?:
    remind me (?:(?!(?:what|how|why|who|where|which|when|of|about|again|if)\b)\S+ ){0,5}to \w
    |do not let me forget \w|set (?:me )?a reminder (?:to|for|about) \w
    |(?:add|put) .{2,200} (?:to|on) my (?:to ?do|task|reminder|list)s?\b
    |add (?:a |this )?(?:task|to ?do|reminder) (?:[:,]|to|for) \w
    |(?:new task|to ?do|reminder|note to self) : \w
    |(?:jot down|make a note) that i (?:need|have) to \w
    |i (?:(?:need to|must|have to) remember|must not forget) to \w)"""
)
_LIST_HEADING = pattern(
    r"""(?:my )?(?:(?:to ?do|reminder|errand)s?(?: list)?|things to do
    |(?:stuff|things|jobs|tasks)(?= (?:\w+ ){0,2}(?:week|weekend|month|tomorrow|\w+day) :))
    (?: \w+){0,3} :$"""
)
_CALLS_OFF = pattern(r"(?:cancel|delete|drop) (?:the|my|that) (?:reminder|task) (?:about|to|for) ")
_CORRECTION = pattern(
    r"""i (?:have )?(?:already )?told you.{0,40}\b(?:always|never|stop)\b .
    |my (?:\w+ )?(?:sur)?name is (?:actually )?(?:spelled|pronounced) \w
    |stop (?:calling me|using|adding|saying|suggesting|recommending|apologi[sz]ing)\b"""
)
_INSTRUCTION = pattern(
    r"""(?:from now on|going forward|in (?:the )?future) (?:, )?
    (?:please|always|never|do not|only|use|call|answer|reply|respond|write|keep|give|no|stop)\b
    |(?:always|never|do not ever) (?:use|answer|reply|respond|write|include|add|show|cite|format
    |call|address|suggest|recommend|mention|ask|run|explain|put|send|book|schedule|commit|push) \w
    |(?:use|answer|reply|respond|write|keep|give|call me|(?:can|could|would) you)
     .{2,200}\b(?:from now on|going forward)\b
    |(?:use|write|answer|reply) [^,]{2,60} (?:, (?:and )?|and )never \w
    |(?:do not|never) call me \w+(?: !)?$|my pronouns are \w"""
)
_SAFETY = pattern(
    rf"""{_OF_THE_MOMENT}i (?:am (?:\w+ly |very )?(?:allergic|intolerant) to \w
    |can not (?:eat|drink|digest) {_A_THING}|have an? (?:\w+ ){{0,3}}(?:allergy|intolerance)\b
    |am (?:c(?:o)?eliac|diabetic|(?:lactose|gluten) intolerant)\b)"""
)
_TASTE = pattern(
    rf"""{_OF_THE_MOMENT}i (?:(?:(?:really|strongly|much|generally|always|usually) )?
    (?:prefer|dislike|hate|detest|avoid|can not stand) {_A_THING}
    |(?:do not|never) (?:eat|drink) {_A_THING}
    |am (?:a )?(?:strict )?(?:vegan|vegetarian|pescatarian)(?: [,!]| and| now| so|$))"""
)
_REMEMBER = pattern(r"remember(?: that| :) (?!.*\b(?:need|have) to\b)(?!time\b)\S+ \S+ \S")
_POLITE_QUESTION = pattern(r"(?:can|could|would|will) you\b")

_MEANINGS: dict[re.Pattern[str], tuple[Kind, Importance | None]] = {
    _FORGET: ("forget", None),
    _TASK: ("task", None),
    _CORRECTION: ("correction", "rule"),
    _INSTRUCTION: ("preference", "rule"),
    _NAME: ("preference", "rule"),
    _SAFETY: ("preference", "safety"),
    _TASTE: ("preference", "taste"),
    _REMEMBER: ("fact", "fact"),
}


def find(sentences: Sequence[Sentence]) -> list[Finding]:
    """Each finding is a whole sentence."""
    listed = list(_listed(sentences))
    return [f for f in _found(sentences) if not any(map(f.overlaps, listed))] + listed


def _listed(sentences: Sequence[Sentence]) -> Iterator[Finding]:
    """The bullets under a heading such as "Jobs for this week:"."""
    heading = ""
    for previous, sentence in pairwise(sentences):
        if _LIST_HEADING.match(without_filler(previous.plain)):
            heading = previous.text
        if sentence.start - previous.end < len("\n- "):
            heading = ""
        if heading and len(sentence.text) <= _LONGEST and not has_secret(sentence.text):
            yield Finding("task", sentence.text, sentence.start, VERSION, due_words=heading)


def _found(sentences: Sequence[Sentence]) -> Iterator[Finding]:
    for sentence in sentences:
        if len(sentence.text) > _LONGEST:
            continue
        if not (meaning := _meaning(sentence)):
            if completion.plainly_did(without_filler(sentence.plain)):
                yield Finding("done", sentence.text, sentence.start, VERSION)
            elif _CALLS_OFF.match(without_filler(sentence.plain)):
                yield Finding("cancelled", sentence.text, sentence.start, VERSION, confidence=0.9)
            continue
        kind, importance = meaning
        if kind == "preference" and _PROTEST.match(sentence.plain):
            kind = "correction"
        # "Forget that. Make it a poem." only drops a request. The reader can tell which is meant.
        if kind != "forget" or sentence is sentences[-1]:
            yield Finding(kind, sentence.text, sentence.start, VERSION, importance)


def setting(text: str) -> tuple[str, str] | None:
    """The subject and value, if it says what to call the user or which language to answer in.

    These have one value at a time, and the very next reply is wrong if the old one stands.
    """
    for words in dict.fromkeys((text, text.rpartition(". ")[2])):  # A complaint may come first.
        if name := _NAME.match(without_filler(plain(words))):
            return "name", name["value"]
    language = _LANGUAGE.match(text)
    return ("language", language["value"]) if language else None


def reviewed(
    quick: Sequence[Finding], careful: Sequence[Finding], *, doubting: bool
) -> list[Finding]:
    """What a message holds, given the rules' findings and a closer reading of it.

    Where the two agree that something lasts, it is sure. With `doubting`, what the rules alone
    found is only possible, unless it concerns safety or asks in so many words to be kept.
    """
    requests = [each for each in (*quick, *careful) if each.kind == "forget" and each.sure]
    final = [f for f in careful if f.kind != "forget" and not any(map(f.overlaps, requests))]
    for found in (each for each in quick if each.kind != "forget"):
        places = [n for n, each in enumerate(final) if each.overlaps(found)]
        if found.kind == "cancelled":
            final = [each for each in final if not each.overlaps(found)] + [found]
            continue
        if found.kind == "done":
            reported = any(final[n].kind in REPORTS for n in places)
            final += [found] if doubting and not reported else []
            continue
        places = [n for n in places if final[n].kind not in REPORTS]
        alike = [n for n in places if (final[n].kind == "task") == (found.kind == "task")]
        if not alike:
            firm = _is_firm(found)
            final = [each for each in final if not (firm and each.overlaps(found))]
            final += [replace(found, sure=firm or not doubting)] if firm or not places else []
        elif len(places) == 1 or not any(final[n].sure for n in alike):
            final[alike[0]] = _agreed(found, final[alike[0]], alone=len(places) == 1)
    return sorted(final + requests[:1], key=lambda each: each.start)


def _agreed(quick: Finding, careful: Finding, *, alone: bool) -> Finding:
    """A reading that only trims a few words is not worth a change to the statement."""
    same = alone and len(careful.text) >= 0.6 * len(quick.text) and not careful.links
    both = replace(careful, text=quick.text, start=quick.start) if same else careful
    both = replace(both, sure=True, confidence=both.confidence and max(both.confidence, _AGREED))
    if quick.kind == "fact" or careful.links or not alone:
        return both
    closer = careful.importance in ("safety", "conditional rule") and quick.importance != "safety"
    importance = careful.importance if closer else quick.importance
    return replace(both, kind=quick.kind, importance=importance)


def _is_firm(finding: Finding) -> bool:
    words = without_filler(plain(finding.text))
    asked = any(wording.match(words) for wording in (_REMEMBER, _TASK, _NAME, _INSTRUCTION))
    asked = asked or bool(finding.due_words)
    return asked or finding.importance == "safety" or finding.kind == "correction"


def bare(text: str) -> str:
    """The words in one spelling, without punctuation or an opening that only draws attention."""
    words = without_filler(_TOLD.sub("", without_filler(plain(text))))
    # Signs are kept where they may be the point, as in "start names with '_'".
    return " ".join([*re.findall(r"[^\s,:!?]+", words), *_SIGNS.findall(text.rstrip(".!"))])


def without_filler(words: str) -> str:
    filler = _FILLER.match(words)
    return words[filler.end() :] if filler else words


def _meaning(sentence: Sentence) -> tuple[Kind, Importance | None] | None:
    words = without_filler(sentence.plain)
    meaning = next((each for wording, each in _MEANINGS.items() if wording.match(words)), None)
    if not meaning or (words.endswith("?") and not _POLITE_QUESTION.match(words)):
        return None
    return None if _NOT_MEANT.search(words) or has_secret(sentence.text) else meaning
