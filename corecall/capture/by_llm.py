"""Capture by a language model. It can only point at the user's sentences, never write its own."""

import json
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from corecall.capture.claims import claim
from corecall.capture.own_words import Sentence
from corecall.capture.statements import Finding
from corecall.models.llm import LLM
from corecall.text.spelling import plain

PROMPT = "capture-1"
MAX_MESSAGE = 100_000
_MOST_SENTENCES = 40


class _Quoted(BaseModel):
    quote: str
    kind: Literal["preference", "correction", "task", "task_done", "task_cancelled"]
    ends: str | None = None


class _Answer(BaseModel):
    statements: list[_Quoted]


@cache
def _answer_of_at_most(size: int) -> type[_Answer]:
    """Servers that enforce the schema then stop a small model from repeating itself for ever."""

    class Answer(_Answer):
        statements: list[_Quoted] = Field(json_schema_extra={"maxItems": size})

    return Answer


def chunks(llm: LLM, sentences: Sequence[Sentence]) -> Iterator[list[Sentence]]:
    """Runs of sentences that leave a third of the model's input for what is already known."""
    chunk: list[Sentence] = []
    for sentence in sentences:
        size = _size([each.text for each in (*chunk, sentence)])
        if chunk and (size > llm.max_input * 2 // 3 - 50 or len(chunk) == _MOST_SENTENCES):
            yield chunk
            chunk = []
        chunk.append(sentence)
    if chunk:
        yield chunk


def ask(
    llm: LLM, sentences: Sequence[Sentence], *, known: Sequence[str], tasks: Sequence[str]
) -> dict[Sentence, Finding]:
    """One call, which raises `ModelError` on failure. `known` and `tasks` come newest first."""
    said = [sentence.text for sentence in sentences]
    request: dict[str, list[str]] = {"known": [], "open_tasks": [], "said": said}
    room = llm.max_input - _size(request)
    terms = frozenset().union(*(claim(text).terms for text in said))
    earlier = [("open_tasks", text) for text in tasks] + [("known", text) for text in known]
    for name, text in sorted(earlier, key=lambda pair: terms.isdisjoint(claim(pair[1]).terms)):
        if (room := room - _size(text) - 2) < 0:
            break
        request[name].append(text)
    answer = llm.ask(_instructions(), _json(request), _answer_of_at_most(len(said)))
    extractor = f"llm/{PROMPT}/{llm.name}"
    return {
        sentence: Finding(quoted.kind, extractor, quoted.ends or "")
        for quoted in answer.statements
        for sentence in _quoted(quoted.quote, sentences)
    }


def _quoted(quote: str, sentences: Sequence[Sentence]) -> list[Sentence]:
    """A part stands for its whole sentence, so that a clipped "not" cannot reverse the meaning."""
    words = plain(quote)
    if exact := [sentence for sentence in sentences if plain(sentence.text) == words]:
        return exact if words else []
    holding = [sentence for sentence in sentences if words in plain(sentence.text)]
    if len(holding) == 1 and len(words) * 4 >= len(holding[0].text):
        return holding
    spanned = [s for s in sentences if s.plain and plain(s.text) in words]
    return spanned if words == " ".join(plain(s.text) for s in spanned) else []


@cache
def _instructions() -> str:
    return (Path(__file__).with_name("prompts") / f"{PROMPT}.txt").read_text(encoding="utf-8")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _size(value: object) -> int:
    return len(_json(value).encode(errors="replace"))
