"""Reduces an English statement to what it is for and against, so that two can be compared."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from corecall.capture.own_words import own_sentences
from corecall.capture.protests import stands_alone
from corecall.text.spelling import pattern, plain, stem, word_set

_ASIDES = pattern(
    r"""\b(?:from now on|from here on(?: out)?|going forward|in (?:the )?future|these days|no wait
    |i (?:have )?changed my mind|on second thoughts?|scratch that|i take (?:it|that) back|after all
    |(?:as |like )?i (?:have )?(?:already )?(?:told you|said|mentioned)(?: last \w+)?(?: before)?
    |that is (?:wrong|incorrect|not right|not true)|not quite|keep in mind|by the way|any ?more
    |any longer|at all|turns out|make sure|thank you|do not forget
    |(?:can|could|would) you)\b
    |^(?:no|correction|update) (?=[,:]|i |my |it |we )"""
)
_CHANGE = pattern(
    r"""\b(?:any ?more|(?:no|any) longer|changed my mind|switched|instead|these days|after all
    |second thoughts?|scratch that|turns out|again|actually|(?<!from )now)\b"""
)
_ABOUT_THE_AGENT = pattern(
    r"""(?:^|, |\bwhy \w+ (?:not )?)(?:\w+ )?you (?!can\b|may\b|should\b|must\b|need\b|have to\b)
    |^(?!.*\b(?:i|we|you|use)\b).*\bagain$|^enough\b"""
)
_REWORDED = {
    "no longer": "not",
    "used to": "not",
    "gone off": "not",
    "given up": "not",
    "can not stand": "not",
    "instead of": ", not",
    "rather than": ", not",
    "switched from": "not",
}
_REWORD = pattern(rf"\b(?:{'|'.join(_REWORDED)})\b")
_PREFERS_TO = pattern(r"(\bprefer (?!to |not )(?:\w+ ){1,3}?)to ")
_SWITCH = pattern(r"(\bswitched from .+?) to ")

_NEGATIONS = word_set("not no never stop stopped quit without")
_DISLIKES = word_set("hate dislike detest despise loathe avoid")
_LIKES = word_set("like love enjoy adore fan into")
_CHOICES = word_set("prefer use using want need give include add adding keep stick rather")
_TASTES = _LIKES | _DISLIKES | _CHOICES | word_set("eat eating drink drinking")
_CONDITIONS = word_set("for in on at when whenever if unless after before during with except")
_CLAUSE_STARTS = word_set("i it we my our use always please just only call")
_EMPTY = word_set(
    """i me my we our you your it that the a an am is are be been do does did have has can will
    would should must to of and or so also too very really much strongly absolutely always ever
    please just only now again actually instead ok oh hey hi well btw fyi sorry thanks remember
    correction wrong still all any some big huge more switched switch started yes"""
)
_SAME = {
    **dict.fromkeys(("reply", "replies", "respond", "response", "responses"), "answer"),
    **dict.fromkeys(("allergy", "allergies"), "allergic"),
    **dict.fromkeys(("brief", "concise", "shorter", "terse"), "short"),
    **dict.fromkeys(("detailed", "longer", "thorough"), "long"),
}


@dataclass(frozen=True)
class Claim:
    """Terms are stems. In "For Go, use tabs, not spaces", they fall under `conditions`, `wanted`
    and `contrast` in turn. In "I don't eat eggs", they are `unwanted`."""

    words: str
    order: tuple[str, ...]
    wanted: frozenset[str]
    unwanted: frozenset[str]
    contrast: frozenset[str]
    conditions: frozenset[str]
    announces_change: bool

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(self.order)

    @property
    def is_fact(self) -> bool:
        """Says how things are, not what is liked or should be done."""
        return self.has("is am are") and _TASTES.isdisjoint(self.words.split())

    @property
    def is_complaint(self) -> bool:
        """ "You keep using emojis" reports what the agent does, and asks for the opposite."""
        return _ABOUT_THE_AGENT.search(self.words) is not None

    @property
    def is_liking(self) -> bool:
        """One can like any number of things at once."""
        return not _LIKES.isdisjoint(self.words.split())

    def has(self, any_of: str) -> bool:
        return not word_set(any_of).isdisjoint(self.words.split())


@lru_cache(maxsize=4096)
def claim(text: str) -> Claim:
    said = _point_of(text)
    words = _PREFERS_TO.sub(r"\1over ", _SWITCH.sub(r"\1 , use ", said))
    words = _REWORD.sub(lambda old: _REWORDED[old[0]], words)
    words = " ".join(_ASIDES.sub("", words).split()).strip(" ,!?:")
    placed = _place(words.split())

    def on(side: str) -> frozenset[str]:
        return frozenset(term for term, where, _ in placed if where == side)

    return Claim(
        words,
        order=tuple(dict.fromkeys(term for term, _, _ in placed)),
        wanted=on("wanted"),
        unwanted=on("unwanted"),
        contrast=on("contrast"),
        conditions=frozenset(term for term, _, is_condition in placed if is_condition),
        announces_change=bool(_CHANGE.search(plain(text))),
    )


def _point_of(text: str) -> str:
    """Without the complaint in "You keep saying Bob. Call me Rob.", which is not what is wanted."""
    point = next((sentence.point for sentence in own_sentences(text)), "")
    return point if point and stands_alone(point) else plain(text)


def _place(words: list[str]) -> list[tuple[str, str, bool]]:
    """Each term, its side, and whether it is part of a condition."""
    placed: list[tuple[str, str, bool]] = []
    side, in_condition = "wanted", False
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        is_break = word in (",", ":", "!", "?", "and")
        if word == "but" or (is_break and after in _CLAUSE_STARTS | _NEGATIONS | _TASTES):
            side, in_condition = "wanted", False
        elif word in ("over", "than") and not after[:1].isdigit() and placed:
            side, in_condition = "contrast", False
        elif word in _NEGATIONS and before == "," and placed and after not in _TASTES:
            side = "contrast" if word != "no" else "unwanted"
        elif word in _NEGATIONS or word in _DISLIKES:
            side = "unwanted" if side == "wanted" else "wanted"
        elif word in _CONDITIONS or word in _TASTES or is_break:
            in_condition = word in _CONDITIONS
        elif word not in _EMPTY:
            placed.append((stem(_SAME.get(word, word)), side, in_condition))
    return placed
