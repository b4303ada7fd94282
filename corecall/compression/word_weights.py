"""How much each word of a sentence tells.

The lists are English. In another language every word counts as content, and the commonest are
discounted by how often the conversation repeats them.
"""

import re

_FUNCTION = """
a about above after again against all almost along already also although always am among an and
another any anyone anything anyway are aren around as at away back be because been before being
below between both but by can cannot could couldn did didn do does doesn doing don done down during
each either else enough especially even ever every everyone everything few for from further get gets
getting go goes going gonna got gotta had hadn has hasn have haven having he her here hers herself
him himself his how however i if in into is isn it its itself just kinda let lets ll lot lots many
may maybe me might mine more most much must my myself neither no nor not nothing now of off often on
once one ones only onto or other others our ours ourselves out over own per pretty quite rather re
same she should shouldn since so some someone something sometimes soon still such than that the
their theirs them themselves then there these they thing things this those though through to
together too under until up upon us ve very wanna was wasn way ways we well were weren what whatever
when whenever where whether which while who whom whose why will with within without would wouldn yet
you your yours yourself
"""
_CHATTER = """
absolutely actually agree amazing appreciate appreciated assist assistance awesome beautiful best
bet better bye certainly cheers congrats congratulations cool definitely enjoy excited exciting
fantastic feel feeling feelings feels felt fine free fun glad good goodbye gorgeous grateful great
haha happy hear hello helpful hey hi hope hopefully huge important impressive incredible indeed
inspiring interesting keep keeps kind know lol look looking looks lovely luck lucky mean means nice
oh ok okay perfect please pleasure proud really right see seems sorry sound sounds special stuff
super sure sweet thank thankful thanks think totally tough true truly wait welcome wonderful worries
wow yeah yep yes yup
"""
_COMMON = """
able add ask bad big bit bring call care challenge chance change chat check come consider continue
create day detail difference different easy effort end experience explore find focus follow forward
give goal hard help idea include information journey last lately learn life like little live long
love made make matter mind moment need new next offer option part passion people place point
positive possible process progress provide put question ready real remember remind say said share
show similar small start stay step strong support take talk tell thought time tip took try
understand use various want work world worth
"""
_NUMBERS_AND_DATES = """
two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty hundred
thousand million dozen twice half first second third january february march april june july august
september october november december monday tuesday wednesday thursday friday saturday sunday
yesterday tomorrow tonight ago week weekend month year
"""

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W{_UNSPACED}]+")


def _stem(word: str) -> str:
    """Only to notice repeats, so it can be rough."""
    for ending in ("ing", "ed", "s"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            word = word[: -len(ending)]
            break
    return word.removesuffix("e")


_EMPTY = frozenset(_FUNCTION.split() + _CHATTER.split())
_WORTH = dict.fromkeys(map(_stem, _COMMON.split()), 0.25)
_WORTH |= dict.fromkeys(map(_stem, _NUMBERS_AND_DATES.split()), 1.2)
_NAME, _NUMBER = 1.8, 2.0


def words(sentence: str) -> dict[str, float]:
    """The stems that carry content, each with its worth. Names and numbers are worth most."""
    found = {}
    for place, word in enumerate(_WORD.findall(sentence)):
        lower = word.lower()
        if lower in _EMPTY or (len(word) == 1 and word.isascii() and word.isalpha()):
            continue
        stem = _stem(lower)
        if not word.isalpha():
            found[stem] = _NUMBER
        elif place and word != lower:
            found[stem] = _NAME
        else:
            found.setdefault(stem, _WORTH.get(stem) or _guess(lower, stem))
    return found


def _guess(word: str, stem: str) -> float:
    """Words that describe tell less than those that name, and a longer one is usually rarer."""
    if word.endswith(("ly", "ful", "ness", "ive", "ous", "able")):
        return 0.5
    return 0.8 + 0.04 * min(len(stem), 9)
