"""Finds the statements in a message, by turning the model's tags on its words into clauses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from corecall.capture import completion
from corecall.capture.findings import Finding, Kind
from corecall.capture.network import TAGS, Floats, Network
from corecall.capture.own_words import Sentence, masked
from corecall.memory.records.base import Importance
from corecall.text.secrets import has_secret

VERSION = "reader/1"

# The chance of lasting that makes a clause a possible statement, and a sure one. They were chosen
# on the held-out users. A miss costs most where health is concerned, and a false alarm where it
# would withhold an exchange.
POSSIBLE = 0.2
SURE = {"safety": 0.5, "forget": 0.8, "done": 0.3}
SURE_OTHERWISE = 0.7

_MEANINGS: dict[str, tuple[Kind, Importance | None]] = {
    "fact": ("fact", "fact"),
    "safety": ("preference", "safety"),
    "taste": ("preference", "taste"),
    "rule": ("preference", "rule"),
    "when": ("preference", "conditional rule"),
    "fix": ("correction", "rule"),
    "task": ("task", None),
    "done": ("done", None),
    "forget": ("forget", None),
}
_PASSAGE = 450
_LONGEST_BEFORE = 240
_REACH = 6
"""How many words a statement may grow by, on each side, to reach the edge of its clause."""

_WORD = re.compile(r"\S+")
_ENDS_CLAUSE = re.compile(r"""[,;:.!?…]["'”’)]*$|^[-–—]+$""")
_JOINS = frozenset(("and", "but", "so", "also", "plus", "because", "since", "as", "oh", "btw"))
_GIVES_A_REASON = frozenset(("because", "since", "as", "especially", "but", "-", "–", "—"))
_LATIN = re.compile(r"[A-Za-z]")


@dataclass(frozen=True)
class _Word:
    text: str
    start: int
    sentence: Sentence
    tags: Floats
    begins: float
    leans: float

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def lasting(self) -> float:
        return 1 - float(self.tags[0])

    @property
    def tag(self) -> str:
        return TAGS[1 + int(self.tags[1:].argmax())]

    @property
    def ends_clause(self) -> bool:
        return self.end == self.sentence.end or bool(_ENDS_CLAUSE.search(self.text))


def read(network: Network, message: str, sentences: Sequence[Sentence]) -> list[Finding]:
    """`sentences` are the user's own in the message, and nothing else in it is read."""
    words = [word for run in _passages(sentences) for word in _tagged(network, message, run)]
    cores = _cores(words)
    findings = []
    for core, span in zip(cores, _widened(words, cores), strict=True):
        clause = words[span.start : span.stop]
        if finding := _finding(message, words[core.start : core.stop], clause, sentences):
            findings.append(finding)
    findings = [each for each in findings if not _opens_a_list(each, findings, message)]
    return [_under_its_heading(finding, findings, message) for finding in findings]


def importance(network: Network, statement: str) -> Importance | None:
    """For words that are already known to last."""
    chances = network.tag(statement).tags.sum(axis=0)
    items = ("fact", "safety", "taste", "rule", "when")
    return _MEANINGS[max(items, key=lambda tag: chances[TAGS.index(tag)])][1]


_Place = tuple[re.Match[str], Sentence]


def _passages(sentences: Sequence[Sentence]) -> Iterator[list[_Place]]:
    """Runs of words short enough for the model. A sentence is cut only if it is too long alone."""
    run: list[_Place] = []
    for sentence in sentences:
        if 2 * len(_LATIN.findall(sentence.text)) < sum(map(str.isalpha, sentence.text)):
            continue  # The model knows only English, and would guess at another script.
        if run and (
            sentence.end - _start(run[0]) > _PASSAGE or sentence.start - run[-1][1].end > 8
        ):
            yield run
            run = []
        for word in _WORD.finditer(sentence.text):
            if run and sentence.start + word.end() - _start(run[0]) > _PASSAGE:
                yield run
                run = []
            run.append((word, sentence))
    if run:
        yield run


def _start(place: _Place) -> int:
    return place[1].start + place[0].start()


def _tagged(network: Network, message: str, run: list[_Place]) -> Iterator[_Word]:
    """A word takes the mean tags of its tokens, leaving out punctuation if it has any others."""
    offset = _start(run[0])
    passage = message[offset : _start(run[-1]) + len(run[-1][0][0])]
    tagged = network.tag(passage)
    starts = np.array([start for start, _ in tagged.places])
    for word, sentence in run:
        start = sentence.start + word.start()
        first, last = starts.searchsorted([start - offset, start - offset + len(word[0])])
        tokens = [n for n in range(first, last) if passage[starts[n]].isalnum()]
        if tokens := tokens or list(range(first, last)):
            marks = float(tagged.begins[tokens[0]]), float(tagged.leans[tokens].mean())
            yield _Word(word[0], start, sentence, tagged.tags[tokens].mean(axis=0), *marks)


def _cores(words: Sequence[_Word]) -> list[range]:
    """The runs of words that may last, parted where one statement gives way to the next."""
    cores: list[range] = []
    for n, word in enumerate(words):
        if word.lasting < POSSIBLE:
            continue
        if cores and _goes_on(words, cores[-1], n):
            cores[-1] = range(cores[-1].start, n + 1)
        else:
            cores.append(range(n, n + 1))
    return [core for core in cores if len(core) > 1 or words[core.start].lasting > 0.5]


def _goes_on(words: Sequence[_Word], core: range, n: int) -> bool:
    last, word = words[core[-1]], words[n]
    if last.sentence is not word.sentence:
        # "You called me Steven. It's Stephen." must stay whole, or the wrong name would stand.
        adjacent = n == core.stop and word.start - last.end < 3
        return adjacent and last.tag == word.tag == "fix" and word.lasting > SURE_OTHERWISE
    if n - core.stop > 2:
        return False
    between = words[core[-1] : n]
    joint = {each.text.lower() for each in words[core[-1] : n + 1]}
    if not joint.isdisjoint(_GIVES_A_REASON) and {last.tag, word.tag} <= {"taste", "safety"}:
        return True
    parted = any(each.ends_clause or each.text.lower() in _JOINS for each in between)
    if word.begins < 0.5 or not (parted or n > core.stop):
        return n == core.stop or not parted
    return len(core) < 3 and last.tag not in ("task", "done") and n == core.stop


def _widened(words: Sequence[_Word], cores: Sequence[range]) -> Iterator[range]:
    """Each run grows to its clause's edges, since a clipped "not" or "except" would reverse it."""
    floor = 0
    for core, following in pairwise([*cores, range(len(words), len(words))]):
        start, stop = core.start, core.stop
        for n in range(core.start, max(floor, core.start - _REACH) - 1, -1):
            if n == 0 or words[n - 1].ends_clause or words[n - 1].text.lower() in _JOINS:
                start = n
                break
        for n in range(core.stop, min(following.start, core.stop + _REACH) + 1):
            if words[n - 1].ends_clause:
                stop = core.stop if "?" in words[n - 1].text else n
                break
        while stop - start > 1 and words[start].text.lower().strip(",") in _JOINS:
            start += 1
        while stop - start > 1 and words[stop - 1].text.lower() in (*_JOINS, "-", "–", "—"):
            stop -= 1
        floor = stop
        yield _or_whole_sentence(words, range(start, stop), cores)


def _or_whole_sentence(words: Sequence[_Word], span: range, cores: Sequence[range]) -> range:
    """A statement that is most of its sentence, and the only one in it, keeps all of it."""
    sentence = words[span.start].sentence
    places = [n for n, word in enumerate(words) if word.sentence is sentence]
    whole = range(places[0], places[-1] + 1)
    alone = sum(core.start in whole or core[-1] in whole for core in cores) == 1
    # Talk without full stops runs several sentences into one.
    share = 0.5 if sentence.text.endswith(".") and sentence.text[0].isupper() else 0.75
    most = span[-1] in whole and len(span) >= share * len(whole)
    return whole if alone and most and not sentence.text.endswith("?") else span


def _finding(
    message: str, core: Sequence[_Word], clause: Sequence[_Word], sentences: Sequence[Sentence]
) -> Finding | None:
    start, sentence = clause[0].start, clause[0].sentence
    text = message[start : clause[-1].end].rstrip(",;:")
    strongest = sorted(core, key=lambda word: -word.lasting)[: max(3, 2 * len(core) // 3)]
    chances = np.mean([word.tags for word in strongest], axis=0)
    confidence, tag = 1 - float(chances[0]), _likeliest(chances)
    kind, importance = _MEANINGS[tag]
    sure = confidence >= SURE.get(tag, SURE_OTHERWISE)
    if kind in ("done", "forget"):
        sure = float(chances[TAGS.index(tag)]) >= SURE[tag]
        kind = completion.outcome(text) if kind == "done" else kind
    elif len(clause) < (2 if sure else 4) and kind != "task":
        return None
    unquoted = masked(sentence.text)[start - sentence.start :][: len(text)]
    secret = kind != "forget" and any(
        has_secret(word.sentence.text) for word in clause[:: len(clause) - 1 or 1]
    )
    if secret or (not re.search(r"[^\W_]", unquoted) and kind != "task"):
        return None
    leans = np.mean([word.leans for word in core]) > 0.35
    before = _before(sentence, sentences) if leans else None
    return Finding(
        kind, text, start, VERSION, importance, sure, min(round(confidence, 2), 0.99), before
    )


def _likeliest(chances: Floats) -> str:
    """Health counts double, since it must not be crowded out of a prompt as a mere fact may be."""
    return max(_MEANINGS, key=lambda tag: chances[TAGS.index(tag)] * (1 + (tag == "safety")))


def _before(sentence: Sentence, sentences: Sequence[Sentence]) -> str | None:
    earlier = [each.text for each in sentences if each.start < sentence.start]
    fits = earlier and len(earlier[-1]) <= _LONGEST_BEFORE and not has_secret(earlier[-1])
    return earlier[-1] if fits else None


def _opens_a_list(finding: Finding, findings: Sequence[Finding], message: str) -> bool:
    following = [each for each in findings if 0 < each.start - finding.end < 8]
    tasks = finding.kind == "task" and any(each.kind == "task" for each in following)
    return tasks and message[finding.end] == ":"


def _under_its_heading(finding: Finding, findings: Sequence[Finding], message: str) -> Finding:
    """Gives a task the words that open its list: "to do by Friday: …"."""
    if finding.kind != "task":
        return finding
    first = next(each for each in findings if each.kind == "task")
    heading = re.search(r"[^.!?\n]*:[-*•\d.)\s]*$", message[: first.start][-200:])
    return replace(finding, due_words=heading[0]) if heading else finding
