"""Capture by a language model. It can only point at the user's words, never write its own."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from corecall.capture.findings import Finding, Kind, Links
from corecall.capture.own_words import Sentence
from corecall.memory.records.base import Importance, Message
from corecall.models.llm import LLM
from corecall.text.redaction import redact
from corecall.text.unicode import byte_size

PROMPT = "capture-2"
MAX_MESSAGE = 100_000
_MOST_SENTENCES = 40
_REPLY_SHOWN = 200
_SHORTEST_QUOTE = 8
"""A shorter one must be a quarter of its sentence, or it could point at any of them."""

_MEANINGS: dict[str, tuple[Kind, Importance | None]] = {
    "safety": ("preference", "safety"),
    "fact": ("fact", "fact"),
    "preference": ("preference", "taste"),
    "rule": ("preference", "rule"),
    "conditional_rule": ("preference", "conditional rule"),
    "correction": ("correction", "rule"),
    "task": ("task", None),
    "task_done": ("done", None),
    "task_cancelled": ("cancelled", None),
    "forget": ("forget", None),
}
_CLAUSE = re.compile(r"[^,;，、；\s][^,;，、；]*")


class Said(NamedTuple):
    """One sentence of a message. `answers` is the assistant's message before that one."""

    message: Message
    sentence: Sentence
    answers: str


class _Quoted(BaseModel):
    quote: str
    kind: Literal[tuple(_MEANINGS)]  # type: ignore[valid-type]
    ends: str | None = None
    adds_to: str | None = None
    due: str | None = None
    needs_previous: bool | None = None
    sure: bool | None = None


class _Answer(BaseModel):
    statements: list[_Quoted]


@cache
def _answer_of_at_most(size: int) -> type[_Answer]:
    """Servers that enforce the schema then stop a small model from repeating itself for ever."""

    class Answer(_Answer):
        statements: list[_Quoted] = Field(json_schema_extra={"maxItems": size})

    return Answer


def chunks(llm: LLM, said: Sequence[Said]) -> Iterator[list[Said]]:
    """Runs of sentences that leave a third of the model's input for what is already known."""
    chunk: list[Said] = []
    for each in said:
        too_big = _size(_request([*chunk, each], llm)) > llm.max_input * 2 // 3
        if chunk and (too_big or len(chunk) == _MOST_SENTENCES):
            yield chunk
            chunk = []
        chunk.append(each)
    if chunk:
        yield chunk


def ask(
    llm: LLM, said: Sequence[Said], *, known: Sequence[str], tasks: Sequence[str]
) -> list[tuple[Message, Finding]]:
    """One call, which raises `ModelError` on failure. `known` and `tasks` come nearest first."""
    request = _request(said, llm)
    room = llm.max_input - _size(request)
    ranked = [(n, "open_tasks", text) for n, text in enumerate(tasks)]
    for _, name, text in sorted(ranked + [(n, "known", text) for n, text in enumerate(known)]):
        if (room := room - _size(text) - 2) < 0:
            break
        request[name].append(text)
    most = sum(2 + len(each.sentence.text) // 40 for each in said)
    answer = llm.ask(_instructions(), _json(request), _answer_of_at_most(min(most, 80)))
    whole = " ".join(each.sentence.text for each in said)
    quoted_truly = [each for each in answer.statements if _search(each.quote, whole)]
    extractor = f"llm/{PROMPT}/{llm.name}"
    return [
        (each.message, _finding(quoted, span, said[: n + 1], extractor))
        for n, each in enumerate(said)
        for quoted, span in _pointed_at(quoted_truly, each.sentence.text)
    ]


def _request(said: Sequence[Said], llm: LLM) -> dict[str, list[object]]:
    messages: list[object] = []
    start, shown = 0, min(_REPLY_SHOWN, llm.max_input // 40)
    for _, group in groupby(said, key=lambda each: each.message.id):
        first, *rest = group
        facts = {
            "day": f"{first.message.at:%A %Y-%m-%d}",
            "by": first.message.content.name,
            "assistant_said": redact(first.answers[-4000:])[-shown:],
        }
        messages.append({"starts": start} | {name: fact for name, fact in facts.items() if fact})
        start += 1 + len(rest)
    sentences: list[object] = [each.sentence.text for each in said]
    return {"known": [], "open_tasks": [], "messages": messages, "said": sentences}


def _pointed_at(answers: Sequence[_Quoted], sentence: str) -> Iterator[tuple[_Quoted, range]]:
    """A part grows to its clause, so that a clipped "not" cannot reverse the meaning."""
    found = {span: each for each in answers if (span := _span(each.quote, sentence))}
    for span, quoted in sorted(found.items(), key=lambda pair: pair[0].start):
        clauses = [range(*clause.span()) for clause in _CLAUSE.finditer(sentence)]
        touched = [clause for clause in clauses if _meet(clause, span)] or [span]
        whole = range(min(touched[0].start, span.start), max(touched[-1].stop, span.stop))
        shared = any(other != span and _meet(other, whole) for other in found)
        yield quoted, span if shared else whole


def _span(quote: str, sentence: str) -> range | None:
    """Where the quote stands in the sentence. One of several sentences stands for each."""
    if len(sentence) >= _SHORTEST_QUOTE and sentence in quote:
        return range(len(sentence))
    found = _search(quote, sentence)
    enough = found and len(found[0]) >= min(_SHORTEST_QUOTE, len(sentence) / 4)
    return range(*found.span()) if found and enough else None


def _search(quote: str, text: str) -> re.Match[str] | None:
    """Whatever its case, its spacing and its closing mark."""
    words = quote.strip(" .!。").split()
    return re.search(r"\s*".join(map(re.escape, words)), text, re.IGNORECASE) if words else None


def _meet(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _finding(quoted: _Quoted, span: range, so_far: Sequence[Said], extractor: str) -> Finding:
    message, sentence, _ = so_far[-1]
    previous = [each.sentence.text for each in so_far[-2:-1] if each.message is message]
    kind, importance = _MEANINGS[quoted.kind]
    return Finding(
        kind,
        sentence.text[span.start : span.stop].rstrip(),
        sentence.start + span.start,
        extractor,
        importance,
        sure=quoted.sure is not False,
        before=previous[0] if previous and quoted.needs_previous else None,
        due=_due(quoted.due or "", message.at),
        links=Links(quoted.ends or "", quoted.adds_to or ""),
    )


def _due(written: str, said: datetime) -> date | None:
    with suppress(ValueError):
        due = datetime.fromisoformat(written)
        return due.replace(tzinfo=due.tzinfo or said.tzinfo) if ":" in written else due.date()
    return None


@cache
def _instructions() -> str:
    return (Path(__file__).with_name("prompts") / f"{PROMPT}.txt").read_text(encoding="utf-8")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _size(value: object) -> int:
    return byte_size(_json(value))
