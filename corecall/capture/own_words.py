"""Finds the sentences in which a user speaks for themselves.

Code, quotations, pasted text and role-play are left out here, before any rule or model
sees them. Every sentence returned is a verbatim part of the message.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from corecall.capture import protests
from corecall.text.spelling import plain

MAX_MESSAGE = 4000
MAX_SENTENCE = 400


class Sentence(NamedTuple):
    text: str
    plain: str
    """The text in one spelling, with any long quotation replaced by the word `quoted`."""
    beside: int = 0
    """How many characters the rest of its message has."""
    point: str = ""
    """If it opens with an objection, the plain words after that."""


_SET_APART = re.compile(
    r"""(?P<fence>`{3,}+|~{3,}+).*?(?:(?P=fence)[`~]*|\Z)|\"\"\".*?(?:\"\"\"|\Z)
        |^\ {0,3}<(?P<tag>[A-Za-z][\w-]{0,40})(?:\s[^<>]{0,200})?>.*?(?:</(?P=tag)>|\Z)
        |^(?:>|\ {4}|\t)[^\n]*""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_QUOTATION = re.compile(
    r"""\"[^\"]*(?:\"|\Z)(?<!\d\")|“[^”]*(?:”|\Z)|«[^»]*(?:»|\Z)|`[^`\n]*`
        |<[\w-]{1,40}>[^<]*</[\w-]{1,40}>
        |(?<![\w])['‘](?:[^'’\n]|(?<=\w)['’](?=\w)){1,400}['’](?!\w)""",
    re.VERBOSE,
)
_INCHES = re.compile(r"(?<=\d)\"")
_SENTENCE_END = re.compile(r"[.!?…](?=\s)|[。！？\n]")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|e\.g|i\.e|[Dd]r|Mrs?|Ms|Mx|Prof|St|vs|etc|approx|U\.S)\.$")
_BULLET = re.compile(r"\s*(?:(?:[-*•]|\d{1,2}[.)])\s+)?")
_CODE = re.compile(r"[{}]|==|=>|\);|\w\(.*\)[;:]$|^(?:#|//|/\*|\[|\||\$ )|\t|^\w+ = ")

# What follows one of these is someone else's text, or is not meant in earnest.
_MAKE_BELIEVE = re.compile(
    r"""(?:^|\b(?:us|we|you|to|a|this|our|the|some)\ )role\ ?play(?!ing\ game)(?:ing)?\b
        |^(?:a\ |purely\ )?hypothetical|\b(?:hypothetically|in\ character|thought\ experiment
          |for\ the\ sake\ of\ argument|let\ us\ (?:say|pretend|imagine|suppose|play|assume))\b
        |(?:^|[,:]\ |^(?:now|ok|please|so|just)\ |\byou\ (?:to\ )?)
          (?:pretend|imagine|suppose|act\ (?:as|like)|play\ (?:the|a|my))\b
        |^(?:you\ are\ (?:now|playing)|i\ (?:will|am\ going\ to)\ play|i\ am\ playing\ (?:as|the))\b
        |^(?:in|for)\ (?:this|my|our|the)\ (?:story|scene|game|novel|scenario|script|play)\b""",
    re.VERBOSE,
)
_HANDS_OVER = re.compile(
    r"""\b(?:translate|proofread|summari[sz]e|rewrite|rephrase|paraphrase|reword|edit|fix|check
          |correct|improve|polish|review|classify|analy[sz]e|continue|complete|read|shorten
          |respond\ to|reply\ to|wrote|writes|said|says|sent|texted|replied|posted|reads|told\ me
          |following|below|here\ is|this|e?mail|message|review|text|draft|letter|post|article|bio
          |transcript|lyrics|poem|quote|example|sentence|paragraph|passage|excerpt|log|output
          |prompt|result|response|observation|readme|dialogue|caption|tweet)\b""",
    re.VERBOSE,
)
_SPEAKS_FOR_SELF = re.compile(
    r"""\b(?:remember|from\ now|going\ forward|in\ (?:the\ )?future|always|never|whenever|when
          |every\ time|about\ me|preferences?|rules?|note|in\ mind|to\ ?do|task|remind(?:er)?
          |correction|wrong|the\ thing|(?:i|you)\ (?:already\ |have\ )?(?:said|wrote|told))\b""",
    re.VERBOSE,
)
_ANNOUNCES_TEXT = re.compile(
    r"""^(?:please\ |(?:can|could|would)\ you\ (?:please\ )?)?(?:translate|proofread|summari[sz]e
          |rewrite|rephrase|paraphrase|edit|polish|classify|continue)
          \ (?:this|these|the\ following)\b
        |\b(?:the\ following|(?:text|e?mail|message|article|passage|review)\ below)\b
        |^(?:here\ is|below\ is|this\ is|i\ (?:got|received|found))\ (?:\w+\ ){1,3}
          (?:e?mail|message|review|text|draft|letter|post|article|transcript|essay|note)\b""",
    re.VERBOSE,
)
_DOCUMENT_START = re.compile(
    r"""(?:from|subject|to|cc|user|assistant|system|human|ai|customer|agent|tool|function)\ :
        |(?:tool|function|search|command|api)\ (?:call\ )?(?:results?|output|response|returned)\b
        |(?:tool|function)_\w+|dear\ \w+|(?:begin\ |,\ )?(?:forwarded|original)\ message""",
    re.VERBOSE,
)

# These say nothing alone, but tell how to read the sentence before them.
_CLOSER = re.compile(
    r"""(?:please\ )?(?:remember\ (?:that|this|it)|keep\ (?:that|this)\ in\ mind
        |do\ not\ forget(?:\ (?:that|it))?|ever|always|every\ time|just\ kidding|kidding|jk|not
        |not\ \w+(?:\ \w+)?|you\ (?:said|wrote|put)\ \w+
        |(?:not\ sure|no\ idea)\ where\ .{1,60}\ from)(?:\ ,)?(?:\ please)?(?:\ !)*""",
    re.VERBOSE,
)
_THEN_ASKS = re.compile(
    r"""(?:[,;:]|\s[-–—]|—)\s*(?:(?:so|and|but)\s+)?
        (?:(?:what|which|where|how|who)(?:'s)?|any|(?:can|could|would|do)\ (?:you|u)
           |(?:is|are)\ there|(?:can|should)\ i)\s""",
    re.VERBOSE | re.IGNORECASE,
)


def own_sentences(message: str, *, limit: int = MAX_MESSAGE) -> list[Sentence]:
    """A message over `limit` characters is taken for a document, and only its ends are read."""
    found: list[Sentence] = []
    for prose in _prose(message, limit):
        for sentence in _joined(_split(prose)):
            if _ends_own_words(sentence):
                return found
            if _hands_over(sentence):
                if not sentence.plain.rstrip(" ?").endswith("quoted"):
                    break  # With no quotation marks, the text handed over runs to the next block.
            elif len(sentence.text) <= MAX_SENTENCE and not _CODE.search(_masked(sentence.text)):
                beside = len(message) - len(sentence.text)
                found.append(_before_question(sentence)._replace(beside=beside))
    return found


def _prose(message: str, limit: int) -> list[str]:
    """The stretches between code blocks, block quotes and tagged regions."""
    if len(message) <= limit:
        return _SET_APART.split(message.strip())[:: _SET_APART.groups + 1]
    first, first_ends, _ = message[:MAX_SENTENCE].partition("\n")
    # Only a closed code block shows where the document stops and the user goes on.
    _, fence, last = message[-MAX_SENTENCE:].rpartition("\n```\n")
    ends = [first] * bool(first_ends) + [last] * bool(fence and message.count("```") % 2 == 0)
    return [prose for end in ends for prose in _prose(end, limit)]


def _masked(text: str) -> str:
    """The same length, with each quotation blanked so that no sentence ends inside it."""
    return _QUOTATION.sub(lambda quotation: "_" * len(quotation[0]), _INCHES.sub("_", text))


def _sentence(text: str) -> Sentence:
    def shortened(quotation: re.Match[str]) -> str:
        inner = quotation[0][1:-1]
        is_term = inner.count(" ") < 2 and len(quotation[0]) < len(text) - 2
        return f" {inner} " if is_term else " quoted "

    return Sentence(text, plain(_QUOTATION.sub(shortened, _INCHES.sub(" ", text))))


def _split(text: str) -> Iterator[tuple[str, str]]:
    """Each sentence, after the white space that came before it."""
    start = previous_end = 0
    for mark in _SENTENCE_END.finditer(_masked(text) + "\n"):
        end = mark.end()
        if mark[0] == "." and _ABBREVIATION.search(text, max(start, end - 8), end):
            continue
        bullet = _BULLET.match(text, start, end)
        begin = bullet.end() if bullet else start
        if sentence := text[begin:end].rstrip():
            yield text[previous_end:begin], sentence
            previous_end = begin + len(sentence)
        start = end


def _joined(parts: Iterator[tuple[str, str]]) -> list[Sentence]:
    """Joins "No, that's wrong." to the sentence it introduces."""
    joined: list[Sentence] = []
    for gap, text in parts:
        sentence, last = _sentence(text), joined[-1] if joined else None
        if last and _CLOSER.fullmatch(sentence.plain):
            point = last.point and f"{last.point} , {sentence.plain}"
        elif last and _is_open_objection(last) and protests.introduces(last.plain, sentence.plain):
            point = sentence.plain
        else:
            joined.append(sentence)
            continue
        words = f"{last.plain.rstrip(' ?')} , {sentence.plain}"
        joined[-1] = Sentence(last.text + gap + text, words, point=point)
    return joined


def _is_open_objection(sentence: Sentence) -> bool:
    """False once an objection has had its point, or one complaint would swallow the message."""
    return not sentence.point or protests.is_objection(sentence.point)


def _ends_own_words(sentence: Sentence) -> bool:
    gives_a_role = (
        sentence.text.startswith(("You are a ", "You are an ")) and "," not in sentence.text
    )
    words = sentence.plain
    pretends = _MAKE_BELIEVE.search(words) or _MAKE_BELIEVE.search(sentence.point)
    return gives_a_role or bool(pretends or _DOCUMENT_START.match(words))


def _hands_over(sentence: Sentence) -> bool:
    before, colon, _ = (sentence.point or sentence.plain).partition(" :")
    is_label = colon and not before[-1:].isdigit() and "http" not in before[-6:]
    if (is_label and _HANDS_OVER.search(before)) or _ANNOUNCES_TEXT.search(before):
        return not _SPEAKS_FOR_SELF.search(before)
    return False


def _before_question(sentence: Sentence) -> Sentence:
    """ "I'm vegan, so what can I cook?" keeps its first clause: the question will not last."""
    if sentence.text.endswith("?") and (asks := _THEN_ASKS.search(_masked(sentence.text))):
        clause = sentence.text[: asks.start()]
        if clause.count(" ") and re.match(r"(?:\w+,? )?(?:i|i'm|im|my)\b", clause, re.IGNORECASE):
            return _sentence(clause)
    return sentence
