"""Finds the statements in a message, by turning the model's tags on its words into clauses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from corecall.capture import certainty, completion
from corecall.capture.findings import Finding, Kind
from corecall.capture.network import TAGS, Floats, Network
from corecall.capture.own_words import LEADS_ON, Sentence, masked
from corecall.memory.records.base import Importance
from corecall.text.secrets import has_secret
from corecall.text.spelling import plain

VERSION = "reader/1"

POSSIBLE = 0.15
"""The chance of lasting that makes a clause a possible statement."""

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
_REACH, _REACH_IN_PROSE = 6, 20
"""How many words a statement may grow by, on each side, to reach the edge of its clause."""

_WORD = re.compile(r"\S+")
_ENDS_CLAUSE = re.compile(r"""[,;:.!?…]["'”’)]*$|^[-–—]+$""")
_AND = ("and", "n", "&")
_JOINS = frozenset(
    (*_AND, "but", "cuz", "so", "also", "plus", "because", "since", "as", "oh", "btw")
)
_ASKING = frozenset(
    ("how", "what", "what's", "can", "could", "do", "does", "is", "should", "would")
)
_GIVES_A_REASON = frozenset(("because", "since", "as", "especially", "but", "-", "–", "—"))
_CONDITION = re.compile(r"(?i)(?:\w+, )?(?:when|whenever|if|for|in)\b[^,]*,")
_HINT = re.compile(
    r"""(?i)\bI(?:['’]d|['’]ve|['’]m|\ would|\ have|\ am)?\ (?:\w+ly\ )?
        (?:prefer|rather|dislike|avoid|chosen|aim\ to|try(?:ing)?\ to\ (?:keep|avoid|stick))\b
        [^,;?]{8,200}""",
    re.VERBOSE,
)
_ONLY_A_TOPIC = re.compile(r"(?i)speaking of(?: [\w'’-]+){1,3}")
_POINTS_BACK = re.compile(r"(?i)\b(?:it|them|those|these|that|this|one)\b")
_TREATS = re.compile(
    r"\b(?:for|because of|on account of) (my ((?:[\w'-]+ ){0,3}[\w'-]+))(?:$|[,.;!])"
)
_ALLERGY = re.compile(r"(?i)allerg(?:y|ies|ic)|anaphyla|intoleran|\bco?eliac")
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
    def in_prose(self) -> bool:
        """Talk without capitals and full stops runs several sentences into one."""
        return self.sentence.text[0].isupper() and self.sentence.text[-1] in ".!?"

    @property
    def ends_clause(self) -> bool:
        marked = _ENDS_CLAUSE.search(self.text) and not LEADS_ON.search(self.text)
        return self.end == self.sentence.end or bool(marked)


def read(network: Network, message: str, sentences: Sequence[Sentence]) -> list[Finding]:
    """`sentences` are the user's own in the message, and nothing else in it is read."""
    words = [word for run in _passages(sentences) for word in _read(network, message, run)]
    cores = _cores(words)
    findings = []
    for core, span in zip(cores, _widened(words, cores), strict=True):
        clause = words[span.start : span.stop]
        if finding := _finding(message, words[core.start : core.stop], clause, sentences):
            findings.append(finding)
    findings = [each for each in findings if not _opens_a_list(each, findings, message)]
    findings += [each for sentence in sentences for each in _hinted(sentence, findings)]
    findings = [_with_its_opening(each, findings, sentences) for each in findings]
    conditions = [each for finding in findings for each in _condition(network, finding)]
    # "I sold the car" is a fact, and may also close a task.
    told = (each for each in findings if each.importance and _is_past(each))
    reports = [Finding("done", each.text, each.start, VERSION) for each in told]
    findings = [_under_its_heading(finding, findings, message) for finding in findings]
    return findings + conditions + reports


def importance(network: Network, statement: str) -> Importance | None:
    """For words that are already known to last."""
    chances = network.tag(statement).tags.sum(axis=0)
    items = ("fact", "safety", "taste", "rule", "when")
    return _MEANINGS[_likeliest(statement, chances, items)][1]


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


def _read(network: Network, message: str, run: list[_Place]) -> Iterator[_Word]:
    """A sentence that sounds lasting can be lost amid chatter, so it gets a second look alone."""
    for sentence, group in groupby(_tagged(network, message, run), lambda word: word.sentence):
        words, places = list(group), [place for place in run if place[1] is sentence]
        missed = len(places) < len(run) and np.mean([word.lasting for word in words]) < 0.7
        alone = missed and certainty.sounds_lasting(sentence) and _tagged(network, message, places)
        again = {word.start: word.tags for word in alone or ()}
        for word in words:
            yield replace(word, tags=(word.tags + again.get(word.start, word.tags)) / 2)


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
        return (
            adjacent and last.tag == word.tag == "fix" and word.lasting > certainty.SURE_OTHERWISE
        )
    between = words[core[-1] : n]
    if n - core.stop > 2:
        return word.in_prose and not any(each.ends_clause for each in between)
    joint = {each.text.lower() for each in words[core[-1] : n + 1]}
    if not joint.isdisjoint(_GIVES_A_REASON) and {last.tag, word.tag} <= {"taste", "safety"}:
        return True
    parted = any(each.ends_clause or each.text.lower() in _JOINS for each in between)
    begins = word.begins >= 0.5 or (last.text.lower() in _AND and _turns(words, core, n))
    if not (begins and (parted or n > core.stop)):
        return n == core.stop or not parted
    return n == core.stop and last.tag not in ("task", "done") and _is_a_lead_in(words, core)


def _is_a_lead_in(words: Sequence[_Word], core: range) -> bool:
    """Such as "From now on," or "When you write to clients,", which state nothing alone."""
    text = " ".join(words[n].text for n in core)
    return len(core) < 3 or certainty.is_empty(text) or bool(_CONDITION.fullmatch(text))


def _turns(words: Sequence[_Word], core: range, n: int) -> bool:
    """Whether what follows an "and" is another matter. Each fact must be free to change alone."""
    word, so_far = words[n], np.mean([words[k].lasting for k in core])
    if words[core.start].tag not in ("fact", "safety") or len(core) < 4:
        return False
    fades = np.mean([each.lasting for each in words[n : n + 3]]) < 0.6 * so_far
    opens = len(words) > n + 2 and plain(word.text).partition(" ")[0] in ("i", "we", "the")
    return bool(fades or word.begins >= 0.25 or (opens and word.begins >= 0.05))


def _widened(words: Sequence[_Word], cores: Sequence[range]) -> Iterator[range]:
    """Each run grows to its clause's edges, since a clipped "not" or "except" would reverse it."""
    floor = 0
    for core, following in pairwise([*cores, range(len(words), len(words))]):
        start, stop = core.start, core.stop
        reach = _REACH_IN_PROSE if words[start].in_prose else _REACH
        for n in range(core.start, max(floor, core.start - reach) - 1, -1):
            if n == 0 or words[n - 1].ends_clause or words[n - 1].text.lower() in _JOINS:
                # In "How do I clean my wool rug?" it is the rug that lasts, not the question.
                asks = words[n].text.lower() in _ASKING and words[start].tag == "fact"
                start = core.start if asks else n
                break
        for n in range(core.stop, min(following.start, core.stop + reach) + 1):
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
    share = 0.5 if words[span.start].in_prose else 0.75
    most = span[-1] in whole and len(span) >= share * len(whole)
    return whole if alone and most and not sentence.text.endswith("?") else span


def _finding(
    message: str, core: Sequence[_Word], clause: Sequence[_Word], sentences: Sequence[Sentence]
) -> Finding | None:
    start, sentence = clause[0].start, clause[0].sentence
    text = message[start : clause[-1].end].rstrip(",;:")
    strongest = sorted(core, key=lambda word: -word.lasting)[: max(3, 2 * len(core) // 3)]
    chances = np.mean([word.tags for word in strongest], axis=0)
    may_correct = any(map(certainty.may_correct, sentences))
    tag = _likeliest(text, chances, [tag for tag in _MEANINGS if may_correct or tag != "fix"])
    kind, importance = _MEANINGS[tag]
    confidence = float(chances[TAGS.index(tag)] if kind in ("done", "forget") else 1 - chances[0])
    sure = confidence >= certainty.needed(tag, text, sentence, message)
    leans = np.mean([word.leans for word in core]) > 0.35
    before = _before(sentence, sentences) if leans else None
    if kind != "forget" and any(has_secret(word.sentence.text) for word in (clause[0], clause[-1])):
        return None
    if importance:
        unquoted = masked(sentence.text)[start - sentence.start :][: len(text)]
        too_little = len(clause) < (2 if sure else 4) or not re.search(r"[^\W_]", unquoted)
        too_little = too_little or bool(_ONLY_A_TOPIC.fullmatch(text))
        if too_little or (tag in ("rule", "when") and not before and certainty.is_empty(text)):
            return None
    kind = completion.outcome(text) if kind == "done" else kind
    confidence = min(round(confidence, 2), 0.99)  # 1 is for what the application confirms.
    return Finding(kind, text, start, VERSION, importance, sure, confidence, before)


def _likeliest(text: str, chances: Floats, tags: Sequence[str]) -> str:
    """Health counts double, since it must not be crowded out of a prompt as a mere fact may be."""
    tag = max(tags, key=lambda tag: chances[TAGS.index(tag)] * (1 + (tag == "safety")))
    return "safety" if tag in ("taste", "fact") and _ALLERGY.search(text) else tag


def _before(sentence: Sentence, sentences: Sequence[Sentence]) -> str | None:
    earlier = [each.text for each in sentences if each.start < sentence.start]
    fits = earlier and len(earlier[-1]) <= _LONGEST_BEFORE and not has_secret(earlier[-1])
    return earlier[-1] if fits else None


def _hinted(sentence: Sentence, findings: Sequence[Finding]) -> Iterator[Finding]:
    """A plain "I prefer" is at least possible, even in the middle of a long request."""
    for hint in _HINT.finditer(masked(sentence.text)) if not has_secret(sentence.text) else ():
        text = sentence.text[hint.start() : hint.end()].rstrip()
        found = Finding("preference", text, sentence.start + hint.start(), VERSION, "taste")
        if not any(map(found.overlaps, findings)):
            yield replace(found, sure=False, confidence=POSSIBLE)


def _with_its_opening(
    finding: Finding, findings: Sequence[Finding], sentences: Sequence[Sentence]
) -> Finding:
    """In "I use Vue, and I prefer it to React" the taste needs the words that lead up to it."""
    sentence = next(each for each in sentences if each.start <= finding.start < each.end)
    opening = sentence.text[: finding.start - sentence.start].rstrip()
    is_first = not any(sentence.start <= each.start < finding.start for each in findings)
    needs_it = not finding.sure or _POINTS_BACK.search(finding.text)
    if finding.importance == "taste" and is_first and needs_it and opening.count(" ") > 2:
        return replace(finding, before=opening) if len(opening) <= _LONGEST_BEFORE else finding
    return finding


def _is_past(finding: Finding) -> bool:
    return any(map(completion.is_past_tense, plain(finding.text).split()))


def _condition(network: Network, finding: Finding) -> Iterator[Finding]:
    """In "I take warfarin for my heart condition" the condition outlasts a change of medicine."""
    treated = finding.importance == "safety" and _TREATS.search(finding.text)
    if treated and network.tag(f"I have {treated[2]}").tags[2:, TAGS.index("safety")].mean() > 0.5:
        yield replace(finding, text=treated[1], start=finding.start + treated.start(1), before=None)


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
