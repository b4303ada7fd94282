"""Quick rules for English: the wordings that are nearly always meant to last.

They run inside `add`, so they favour speed and precision, and leave the rest to the classifier.
Every pattern reads the spelling that `words.plain` gives.
"""

from typing import Literal

from corecall.capture.own_words import Sentence
from corecall.capture.protests import is_objection
from corecall.text.secrets import has_secret
from corecall.text.spelling import pattern

VERSION = "rules/1"

Kind = Literal["preference", "correction", "task"]

_FILLER = pattern(
    r"""(?:(?:ok|oh|hey|hi|hello|also|and|but|so|well|btw|fyi|please|just so you know|by the way
    |one more thing|for the record|heads up|honestly|personally|thanks|yes|yeah|note|[,:!]) )*"""
)
_ASKS = pattern(
    r"""(?:what|which|where|who|whose|why|how|when (?:is|are|do|does|did|will|should|can)
    |(?:do|does|did|is|are|am|was|should|can|could|would|will|have) (?:i|you|we|it|there|they))\b"""
)
_ONLY_LOOKS_LIKE_ASKING = pattern(
    r"""(?:^|, )(?:can we|did (?:not i|i not)|remind me to|(?:can|could|would|will) you
    (?! (?:please |also )?(?:recommend|suggest|help|explain|tell|provide|find)\b)
    |how (?:many times|often) (?:do|must|have) i|why (?:do|are) you (?:keep|still|always)
    |what i (?:meant|said)|have (?:not i|i not|you forgotten)|did you forget|what part of
    |do i (?:really )?have to (?:repeat|keep)|will you ever stop)\b
    |\bfrom now on\b|, (?:ok|remember|got it) \?$"""
)
_NOT_MEANT = pattern(
    r"""\b(?:just kidding|jk|(?<!as )if i (?:were|was|had|ever won)|what if|i wish i
    |(?:just|only) (?:for )?(?:this (?:once|time|one)|today|tonight|now)|this (?:time|once) only
    |for (?:now|today|tonight)|for this (?:one|chat|conversation|session|answer|reply|message))\b
    |, kidding"""
)
_PASSING = pattern(
    r"""\b(?:today|tonight|tomorrow|right now|at the moment|this|these|that one|those|here|quoted
    |if|used to|haha|lol|on the \d\w*|the (?:first|second|other|same|\w+er|\w+est))\b"""
)
_POINTS_BACK = r"(?!(?:it|that|the|them|you|your|how|what|when|to|not|a|an|my|if|option|being)\b)"

_PROTEST = pattern(
    r"""(?:no|wrong|again|ugh) [,!]|no i\b|that is (?:wrong|incorrect|not)\b
    |(?:i|as i|like i) (?:have )?(?:already )?(?:told you|said)\b"""
)

_TASK = pattern(
    r"""(?:(?:can|could|would|will) you (?:please )?)?(?:
    remind me (?:(?!(?:what|how|why|who|where|which|when|of|about|again|if)\b)\S+ ){0,5}to \w
    |do not let me forget \w|set (?:me )?a reminder (?:to|for|about) \w
    |(?:add|put) .{2,200} (?:to|on) my (?:to ?do|task|reminder)s?\b
    |add (?:a |this )?(?:task|to ?do|reminder) (?:[:,]|to|for) \w
    |add to my (?:to ?do|task)s? (?:list )?(?:: )?\w
    |(?:new )?(?:to ?do|reminder|note to self) : \w|new task : \w
    |i (?:(?:need to|must|have to) remember|must not forget) to \w|help me remember to \w
    |(?:create|make|add) a (?:task|reminder) (?:to|for me to) \w
    |i (?:still )?(?:need|have) to .{2,200} , (?:so |please )?remind me(?: please)?$)"""
)
_CORRECTION = pattern(
    r"""(?:(?:no|actually|sorry|again|ugh|wrong|that is (?:wrong|not right)|[,!:]) )*(?:
    (?:i (?:have )?(?:already )?told you|i keep telling you|how many times do i have to tell you)
    .{0,40}\b(?:always|never|not|no|stop)\b .
    |(?:(?:small|quick|one) )?correction [:,] \w+ \w
    |it is spelled \w|you (?:misspelled my name|(?:spelled|got) my name wrong) , \w
    |(?:i (?:have )?changed my mind [,:] )i (?:prefer|like|hate) (?!(?:it|that|this|the|to)\b)
    |my (?:\w+ )?(?:sur)?name is (?:actually )?(?:spelled|pronounced) \w
    |(?:my|our) (?:\S+ ){1,3}is (?:\S+ ){1,4}(?:, )?not (?!(?:sure|yet|that|too|very|so|really)\b)
    (?<=, not )\S+(?: \S+)?(?: !)*$
    |stop (?:calling me|using|adding|saying|suggesting|recommending|apologi[sz]ing)\b)"""
)
_INSTRUCTION = pattern(
    r"""(?:(?:actually|no|remember|[,:]) )*(?:
    (?:from now on|going forward|from here on(?: out)?|in (?:the )?future|henceforth) (?:, )?
    (?:please|always|never|do not|only|use|call|answer|reply|respond|write|keep|give|no|stop)\b
    |(?:always|never|do not ever) (?:use|answer|reply|respond|write|include|add|show|cite|format
    |call|address|suggest|recommend|mention|ask|run|explain|put|send|book|schedule|commit|push) \w
    |(?:use|answer|reply|respond|write|keep|give|call me) .{2,200}\b(?:from now on|going forward)\b
    |(?:can|could|would) you .{2,200}\b(?:from now on|going forward)\b
    |(?:from now on|going forward) (?:, )?i (?:want|prefer|would like|need) \w
    |(?:you should|i want you to|make sure (?:to|you)|remember to) (?:always|never) (?:use
    |answer|reply|respond|write|include|cite|ask) \w|i go by \w+(?: now)?$|use \w+ , never \w+$
    |(?:you can |just )?call me (?!(?:at|on|back|when|if|later|in|after|before|a|an|crazy|old|maybe
    |tomorrow|tonight|now|anytime|asap|please|sometime|soon)\b)\w+(?: \w+)?(?: , .*| !)?$
    |(?:do not|never) call me \w+(?: , .*| !)?$|my pronouns are \w)"""
)
_PREFERENCE = pattern(
    rf"""(?:(?:actually|remember(?: that)?|[,:]) )*i (?:
    (?:(?:really|strongly|much|generally|always|usually|absolutely|just) )?
    (?:prefer|dislike|hate|detest|despise|loathe|avoid|can not stand) {_POINTS_BACK}\w
    |(?:can not|do not|never) (?:eat|drink|digest|tolerate) {_POINTS_BACK}\w
    |am (?:\w+ly |very )?(?:allergic|intolerant) to \w
    |am (?:a )?(?:strict )?(?:vegan|vegetarian|pescatarian|c(?:o)?eliac|diabetic|colou?r ?blind
    |(?:lactose|gluten) intolerant)(?: [,!]| and| now| so|$)
    |am (?:not|no longer) (?:a )?(?:vegan|vegetarian|pescatarian|allergic)\b
    |have an? (?:\w+ ){{0,3}}(?:allergy|intolerance)\b)"""
)


def is_candidate(sentence: Sentence) -> bool:
    """False for what no rule or model may capture: questions, make-believe and secrets."""
    words = _without_filler(sentence.plain)
    asks = words.endswith("?") or _ASKS.match(words)
    if asks and not _is_rhetorical(sentence) and not _ONLY_LOOKS_LIKE_ASKING.search(words):
        return False
    return " " in words and not _NOT_MEANT.search(words) and not has_secret(sentence.text)


def kind_of(sentence: Sentence) -> Kind | None:
    """What the sentence states, if the rules are sure."""
    kind = _matching(sentence)
    return refined(kind, sentence) if kind and is_candidate(sentence) else None


def refined(kind: Kind, sentence: Sentence) -> Kind:
    """A preference that is said in protest is a correction, and outranks others in the prompt."""
    objects = sentence.point and is_objection(sentence.plain.partition(f" , {sentence.point}")[0])
    protests = objects or _PROTEST.match(_without_filler(sentence.plain))
    return "correction" if protests and kind == "preference" else kind


def is_open(sentence: Sentence) -> bool:
    """Whether the rules neither capture the sentence nor rule it out."""
    return is_candidate(sentence) and not _matching(sentence)


def _is_rhetorical(sentence: Sentence) -> bool:
    """ "Who said I was retired? I still work." asks nothing."""
    return bool(sentence.point) and not sentence.point.endswith("?")


def _matching(sentence: Sentence) -> Kind | None:
    kind = _kind_of_words(_without_filler(sentence.plain))
    return kind or (_kind_of_words(_without_filler(sentence.point)) if sentence.point else None)


def _kind_of_words(words: str) -> Kind | None:
    if _TASK.match(words):
        return "task"
    if _CORRECTION.match(words):
        return "correction"
    if _INSTRUCTION.match(words):
        return "preference"
    if _PREFERENCE.match(words) and not _PASSING.search(words):
        return "preference"
    return None


def _without_filler(words: str) -> str:
    filler = _FILLER.match(words)
    return words[filler.end() :] if filler else words
