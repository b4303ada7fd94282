"""Splitting a message into the sentences that a summary may quote."""

import re

LONGEST = 320  # Characters in one quotation.
_HEAD, _TAIL = 6000, 2000  # Characters read from each end of a huge message.

_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_LAYOUT = re.compile(r"^(?:#+ |[-*•] |\d{1,2}[.)] )+|(?<!\w)\*\*|\*\*(?!\w)")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_END = re.compile(r"(?<=[.!?…؟।]) (?![a-z])|(?<=[!?]) |(?<=[.!?][\"”)]) (?![a-z])|(?<=[。！？])")
_ABBREVIATION = re.compile(
    r"(?:\b(?:Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|No|vs|approx|e\.g|i\.e|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)"
    r"|\b[A-HJ-Z])\.$"
)
# Only where a whole new clause begins, and never at "but", "if" or "unless": half of such a
# sentence can mean the opposite of the whole.
_CLAUSE = re.compile(
    r"(?:; | [-–—] | ?— ?|- |, and |, so )"
    r"(?=(?:I|[Ww]e|[Ii]t|[Tt]hey|[Tt]his)['’ ]|[Tt]hat(?:['’]| is | was ))"
    r"|(?: and |, )(?=(?:I|we|it|they)['’]|(?:it|they) (?:was|were|is|are|felt) )"
)
_CONDITION = re.compile(
    r"\b(?:if|unless|when|whenever|once|although|though|while|since|because|whether|suppose|imagine|said|says)\b|[\"“]",
    re.I,
)
_OPENER = re.compile(
    r"(?:(?:(?:hey|hi|hello|thanks|thank you|wow|yeah|yep|yup|yes|oh|ah|aw+|woah|whoa|haha|lol|hmm|"
    r"um|well|ok|okay|sure|so|anyways?|by the way|btw|actually|honestly|also|plus|besides|"
    r"absolutely|definitely|totally|exactly|of course|great|cool|nice|guess what|you know|"
    r"additionally|furthermore|speaking of which)(?: (?-i:[A-Z][a-z]+))?(?:[,!:]| -) )|"
    r"(?:and|oh|wow|btw|fyi) )+",
    re.IGNORECASE,
)
# Its name would otherwise make a greeting look like news.
_GREETING = re.compile(
    r"(?:Hey|Hi|Hello|Bye|Thanks|Thank you|Congrats|Wow|Yeah|Sounds \w+),? [A-Z][a-z]+[.!]*"
)
_PADDING = re.compile(
    r"(?<!not)(?<!n't)(?<!n’t) (?:really|actually|totally|definitely|absolutely|honestly|literally|"
    r"basically|truly)(?= [a-z])"
)


def sentences(text: str) -> list[str]:
    """The message's prose, a sentence or independent clause at a time, each on one line."""
    if len(text) > _HEAD + _TAIL:
        text = f"{text[:_HEAD]}…\n…{text[-_TAIL:]}"
    found: list[str] = []
    for line in _CONTROL.sub(" ", _CODE.sub("", text)).splitlines():
        for sentence in _split(_LAYOUT.sub("", " ".join(line.split()))):
            found += [sentence] if _CONDITION.search(sentence) else _clauses(sentence)
    return [sentence for sentence in found if not _GREETING.fullmatch(sentence)]


def tighten(sentence: str) -> str:
    """Without its greeting or padding, within `LONGEST`, and ended as a sentence."""
    opener = _OPENER.match(sentence)
    if opener and (rest := sentence[opener.end() :]):
        sentence = _capital(rest)
    sentence = _PADDING.sub("", sentence) or sentence
    if len(sentence) > LONGEST:
        return one_line(sentence, LONGEST)
    return sentence + "." if sentence[-1].isalnum() and sentence[-1].isascii() else sentence


def one_line(text: str, limit: int) -> str:
    """Cut visibly to about `limit` characters. With no line break, it cannot forge a speaker."""
    line = " ".join(_CONTROL.sub(" ", text[: 2 * limit]).split())
    if len(line) <= limit and len(text) <= 2 * limit:
        return line
    space = line.rfind(" ", limit // 2, limit)
    return line[: space if space > 0 else limit] + "…"


def _split(line: str) -> list[str]:
    found: list[str] = []
    for piece in filter(None, map(str.strip, _END.split(line))):
        if found and _ABBREVIATION.search(found[-1][-8:]):
            found[-1] += " " + piece
        else:
            found.append(piece)
    return found


def _clauses(sentence: str) -> list[str]:
    clauses, start = [], 0
    for joint in _CLAUSE.finditer(sentence):
        if sentence.count(" ", start, joint.start()) >= 3:
            clauses.append(sentence[start : joint.start()].rstrip(" ,"))
            start = joint.end()
    clauses.append(sentence[start:])
    return [clause for clause in clauses[:1] if clause] + list(map(_capital, clauses[1:]))


def _capital(text: str) -> str:
    """Names such as iPhone and snake_case keep their case."""
    first = text.partition(" ")[0].replace("'", "").replace("’", "").rstrip(",")
    return text[:1].upper() + text[1:] if first.isalpha() and first.islower() else text
