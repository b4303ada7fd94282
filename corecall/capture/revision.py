"""Decides whether a later statement repeats an earlier one, replaces it, or stands beside it.

A wrong "replaces" hides something that the user still means, while a wrong "beside" costs a line
of the prompt. So each test asks that the later statement answer all of the earlier one, under the
same conditions.
"""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from corecall.capture.claims import Claim, claim
from corecall.capture.word_classes import class_of
from corecall.text.spelling import pattern, stem


class _Choice(NamedTuple):
    """Options that exclude each other. If `needs_topic`, they do so only beside a topic word:
    one answers in French or in German, but may like both French and German food."""

    options: str
    topic: str
    needs_topic: bool = False


_CHOICES = (
    _Choice(
        """english french german spanish italian portuguese dutch polish russian ukrainian swedish
        norwegian danish finnish greek turkish arabic hebrew hindi chinese mandarin japanese korean
        vietnamese thai indonesian czech romanian hungarian""",
        "answer speak talk write language",
        needs_topic=True,
    ),
    _Choice("short long", "answer explanation", needs_topic=True),
    _Choice("british american", "spelling english", needs_topic=True),
    _Choice("dark light", "mode theme", needs_topic=True),
    _Choice("single double", "quotes", needs_topic=True),
    _Choice("window aisle", "seat book", needs_topic=True),
    _Choice("formal informal casual", "tone answer", needs_topic=True),
    _Choice("metric imperial", "units system measurements"),
    _Choice("celsius fahrenheit", "temperatures degrees"),
    _Choice("miles kilometres kilometers km", "distances"),
    _Choice("tabs spaces", "indent indentation"),
    _Choice("snake_case camelcase pascalcase", "names naming"),
    _Choice("npm yarn pnpm bun", "package manager"),
    _Choice("vegan vegetarian pescatarian", "diet strict"),
)

# One may use several of these, so a second replaces the first only if the user says it has changed.
_FAMILIES = (
    "python javascript typescript java kotlin swift rust go golang ruby php scala c c++ c# elixir",
    "vim neovim emacs vscode zed sublime intellij pycharm",
    "postgres postgresql mysql sqlite mongodb mariadb",
    "react vue svelte angular",
    "linux windows macos mac",
    "android iphone ios",
    "pytest unittest",
    "tea coffee",
    "email phone text slack",
    "morning afternoon evening",
)

# Things of which a person has one at a time. The first group says which, and the last its value.
_ONE_VALUE = tuple(
    map(
        pattern,
        (
            r"(?:(?:you can|just|please|actually|ok|,) )*(?:call me|i go by) ()(.+)",
            r"(?:\w+ )?(?:, )?i (?:now )?(?:live in|am based in|(?:have )?moved to) ()(.+)",
            r"""(?:\w+ )?(?:, )?(?:my|our|the) ((?:\S+ ){0,2}(?:name|surname|pronouns|birthday
            |anniversary|time ?zone|address|email|number|manager|deadline|budget|title)
            |favorite(?: \w+){1,2}|preferred(?: \w+){1,2}) (?:is|are) (.+)""",
        ),
    )
)
_LIMITS = "am prefer want under most least"
_ABILITY = pattern(r"i (?:can )?(?:speak|write|talk)\b")
_NAME_OR_NUMBER = re.compile(r"(?<=\s)[\"'“]?[^\Wa-z_][\w'’-]*|\S+@\S+|\w+/\w+")
_TIME_OF_DAY = pattern(r"\b(?:at|on) (?:the )?\d")


def repeats(earlier: str, later: str) -> bool:
    """Whether the later statement adds nothing."""
    old, new = claim(earlier), claim(later)
    if not new.order or old.is_complaint != new.is_complaint:
        return earlier.casefold() == later.casefold()
    # "From French to German" is not "from German to French".
    in_order = len(new.order) <= 2 or new.order == tuple(t for t in old.order if t in new.order)
    return (
        (old.wanted, old.unwanted) == (new.wanted, new.unwanted)
        and new.contrast <= old.contrast
        and in_order
        and (old.has("can") or not new.has("can") or not new.unwanted)
    )


def replaces(earlier: str, later: str) -> bool:
    """Whether the later statement is clearly a change of mind about the same thing."""
    old, new = claim(earlier), claim(later)
    if old.is_complaint or new.is_complaint or _others(old) != _others(new):
        return False
    if _new_value(earlier, later) or _other_option(old, new) or _swaps(old, new):
        return True
    return bool(old.terms & new.terms) and (_reverses(old, new) or _other_number(old, new))


def _others(said: Claim) -> set[str]:
    """The people besides the user whom it speaks of: their tastes change nothing of the user's."""
    return {word for word in said.words.split() if class_of(word) in ("RELATION", "LIKES")}


def _reverses(old: Claim, new: Claim) -> bool:
    """ "I love jazz", then "I don't like jazz any more"."""
    if old.is_fact != new.is_fact or not (old.wanted | old.unwanted) <= new.terms:
        return False
    added = new.terms - old.terms
    if added & new.conditions and not old.conditions & new.contrast:
        return False  # "No coffee after six" narrows "I love coffee".
    if old.unwanted:
        # "I love cheese" does not lift "I can't eat cheese".
        lifted = not old.has("can") or new.has("can") or new.announces_change
        return lifted and old.unwanted <= new.wanted <= old.terms
    if old.wanted & new.unwanted:
        if old.is_liking and new.has("can") and not new.announces_change:
            return False  # One can love what one cannot have.
        return new.unwanted <= old.terms and not (new.is_fact and added)
    if new.has("over than") and not (old.contrast & new.wanted or new.announces_change):
        return False  # Liking one thing more than another is not disliking the other.
    return bool(old.wanted & new.contrast) and len(added) <= 1


def _other_option(old: Claim, new: Claim) -> bool:
    """ "Answer in French", then "Reply in German"."""
    if new.has("also too") or _ABILITY.match(old.words) or _ABILITY.match(new.words):
        return False
    for choice in _choices_in(new):
        options, topic = _stems(choice.options), _stems(choice.topic)
        before, after = old.wanted & options, new.wanted & options
        if len(before) != 1 or len(after) != 1 or before == after or old.unwanted - options:
            continue
        on_topic = not choice.needs_topic or (old.terms & topic and new.terms & topic)
        if on_topic and old.terms - options - topic == new.terms - options - topic:
            return True
    return False


def _new_value(earlier: str, later: str) -> bool:
    """ "Call me Bob", then "Call me Rob"."""
    old, new = claim(earlier), claim(later)
    for form in _ONE_VALUE:
        if (after := form.match(new.words)) and (before := form.match(old.words)):
            if old.has("and but") or old.unwanted or new.has("also too"):
                return False
            was, now = claim(before[2]), claim(after[2])
            same_case = was.conditions == now.conditions or before[2][:3] == after[2][:3] != "not"
            differs = bool(now.wanted) and was.wanted != now.wanted
            # "My budget is tight" describes the value, and does not give another.
            alike = _names(later, now) or not _names(earlier, was)
            alike = alike or (later.islower() and new.has("call no not actually now"))
            alike = alike and old.has("pronounced") == new.has("pronounced")
            is_rival = differs and same_case and alike
            return before[1] == after[1] and is_rival and not _says_more(before[2])
    return False


def _names(text: str, value: Claim) -> bool:
    """Whether the value, as the text writes it, has a proper name, a number or an address."""
    return any(claim(name).terms & value.wanted for name in _NAME_OR_NUMBER.findall(text))


def _says_more(value: str) -> bool:
    _, comma, rest = value.partition(" , ")
    return bool(comma) and not rest.startswith(("not ", "with ", "please"))


def _other_number(old: Claim, new: Claim) -> bool:
    """ "Keep answers under 100 words", then "under 200 words"."""
    if old.unwanted or new.unwanted or old.is_liking or _TIME_OF_DAY.search(old.words):
        return False
    if old.words.startswith(("i ", "we ")) and not (new.announces_change or old.has(_LIMITS)):
        return False  # "We support version 11" and "We support version 12" can both hold.
    differing = old.wanted ^ new.wanted
    both_differ = bool(old.wanted - new.wanted and new.wanted - old.wanted)
    return both_differ and all(map(str.isdigit, differing)) and not new.has("also too")


def _swaps(old: Claim, new: Claim) -> bool:
    """ "I prefer Python for scripts", then "Use Ruby for scripts instead"."""
    if not new.announces_change or old.unwanted or new.unwanted:
        return False
    if not (old.has("prefer use") and new.has("prefer use")) or new.has("also too"):
        return False
    was, now = old.wanted - new.wanted, new.wanted - old.wanted
    if not (len(was) == len(now) == 1 and old.conditions == new.conditions):
        return False
    return bool(old.conditions) or any(was | now <= _stems(family) for family in _FAMILIES)


@lru_cache(maxsize=64)
def _choices_in(said: Claim) -> list[_Choice]:
    """Cached, since one new statement is compared with every earlier one."""
    return [choice for choice in _CHOICES if said.wanted & _stems(choice.options)]


@cache
def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))
