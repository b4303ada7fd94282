"""Finds the sentences in which a user speaks for themselves.

Code, quotations, pasted text and role-play are left out here, before any rule or model
sees them. Every sentence returned is a verbatim part of the message.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from corecall.text.spelling import plain

MAX_MESSAGE = 4000
_DOCUMENT_END = 400
"""How much of each end of a longer message may be the user's own words."""


class Sentence(NamedTuple):
    text: str
    start: int
    """Its place in the message."""
    plain: str
    """The text in one spelling, with any long quotation replaced by the word `quoted`."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


# What a chat gateway puts before a message: "[Tue 09:12 EDT]", "2026-04-14 09:12 -", "<@U123>".
_STAMP = re.compile(
    r"""(?:(?:\[(?=[^\]\n]*[\d@\#])[^\]\n]{1,160}\](?!\()|\[[\w-]{1,20}\](?=\ )|<@[\w!&]{1,40}>
          |(?<=[\])]\ )<[\w.@-]{1,40}>|[Ff]rom:[^\n]{1,80}\d:\d\d[^\n]{0,20}\n
          |\([^)\n]{0,40}\d:\d\d[^)\n]{0,20}\)
          |\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d[\d:.+Z-]*(?:\ [A-Z]{2,4}\b)?)[\s:|>–—-]*){1,4}""",
    re.VERBOSE,
)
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
LEADS_ON = re.compile(r"\b(?:e\.g|i\.e|[Dd]r|Mrs?|Ms|Mx|Prof|St|vs|approx)\.$")
"""An abbreviation that belongs with the next word."""
_ABBREVIATION = re.compile(rf"{LEADS_ON.pattern}|\b(?:[A-Z]|etc)\.$")
_NUMBERED = re.compile(r"(?i).*\b(?:no|nr|apt|ext|vol|rm)\. \d")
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
          |this\ (?:week|weekend|month|morning|afternoon|evening)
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

_TAKES_BACK = re.compile(r"(?:just kidding|kidding|jk|only joking|not)(?: !)*")


def own_sentences(message: str, *, limit: int = MAX_MESSAGE) -> list[Sentence]:
    """A message over `limit` characters is taken for a document, and only its ends are read."""
    found: list[Sentence] = []
    for start, end in _prose(message, limit):
        for sentence in _split(message[start:end], start):
            if _ends_own_words(sentence):
                return found
            if _TAKES_BACK.fullmatch(sentence.plain):
                del found[-1:]
            elif _hands_over(sentence):
                found += _before_handing_over(sentence)
                if not sentence.plain.rstrip(" ?").endswith("quoted"):
                    break  # With no quotation marks, the text handed over runs to the next block.
            elif not _CODE.search(masked(sentence.text)):
                found.append(sentence)
    return found


def masked(text: str) -> str:
    """The same length, with each quotation blanked so that nothing is found inside it."""
    return _QUOTATION.sub(lambda quotation: "_" * len(quotation[0]), _INCHES.sub("_", text))


def _prose(message: str, limit: int) -> Iterator[tuple[int, int]]:
    """The places of the stretches between code blocks, block quotes and tagged regions."""
    for start, end in _parts_to_read(message, limit):
        part, done = message[start:end], 0
        for apart in _SET_APART.finditer(part):
            yield start + done, start + apart.start()
            done = apart.end()
        yield start + done, end


def _parts_to_read(message: str, limit: int) -> Iterator[tuple[int, int]]:
    start = _after_stamp(message)
    if len(message) <= limit:
        yield start, len(message)
        return
    if (first_ends := message.find("\n", start, start + _DOCUMENT_END)) > 0:
        yield start, first_ends
    # Only a closed code block shows where the document stops and the user goes on.
    fence = message.rfind("\n```\n", len(message) - _DOCUMENT_END)
    if fence > 0 and message.count("```") % 2 == 0:
        yield fence + 5, len(message)


def _after_stamp(message: str) -> int:
    """Where the words begin. If the next line has a stamp too, this is a pasted log, and stays."""
    start = len(message) - len(message.lstrip())
    stamp = _STAMP.match(message, start)
    if not stamp or (stamp[0][0] == "[" and _DOCUMENT_START.match(plain(stamp[0]))):
        return start
    next_line = message.find("\n", stamp.end()) + 1
    return start if next_line and _STAMP.match(message, next_line) else stamp.end()


def _sentence(text: str, start: int) -> Sentence:
    def shortened(quotation: re.Match[str]) -> str:
        inner = quotation[0][1:-1]
        is_term = inner.count(" ") < 2 and len(quotation[0]) < len(text) - 2
        return f" {inner} " if is_term else " quoted "

    return Sentence(text, start, plain(_QUOTATION.sub(shortened, _INCHES.sub(" ", text))))


def _split(text: str, offset: int) -> Iterator[Sentence]:
    start = 0
    for mark in _SENTENCE_END.finditer(masked(text) + "\n"):
        end = mark.end()
        if mark[0] == "." and _ABBREVIATION.search(text, max(start, end - 8), end):
            continue
        if mark[0] == "." and _NUMBERED.match(text[max(start, end - 5) : end + 2]):
            continue
        bullet = _BULLET.match(text, start, end)
        begin = bullet.end() if bullet else start
        if sentence := text[begin:end].rstrip():
            yield _sentence(sentence, offset + begin)
        start = end


def _ends_own_words(sentence: Sentence) -> bool:
    gives_a_role = (
        sentence.text.startswith(("You are a ", "You are an ")) and "," not in sentence.text
    )
    words = sentence.plain
    return gives_a_role or bool(_MAKE_BELIEVE.search(words) or _DOCUMENT_START.match(words))


def _hands_over(sentence: Sentence) -> bool:
    before, colon, _ = sentence.plain.partition(" :")
    is_label = colon and not before[-1:].isdigit() and "http" not in before[-6:]
    if (is_label and _HANDS_OVER.search(before)) or _ANNOUNCES_TEXT.search(before):
        return not _SPEAKS_FOR_SELF.search(before)
    return False


def _before_handing_over(sentence: Sentence) -> list[Sentence]:
    """In "I'm dyslexic, so check this: …" the first clause is still the user's."""
    own, comma, _ = sentence.text.partition(":")[0].rpartition(",")
    return [_sentence(own, sentence.start)] if comma and own else []
