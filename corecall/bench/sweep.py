"""Puts every question to every system, at every budget."""

import os
import reprlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from corecall.bench import retention as statements
from corecall.bench.answers import Examiner, Mark
from corecall.bench.cache import Cache, CachedEmbedder, Journal, cache_folder, counter_identity
from corecall.bench.data import DataSet
from corecall.bench.histories import History, Question, letters_only, text_of
from corecall.bench.report import Outcome, Report, summarize
from corecall.bench.systems import (
    FULL,
    NAMES,
    BuiltIn,
    Request,
    System,
    checked,
    chosen,
    fingerprint,
)
from corecall.compression.tokens import Count, load_counter
from corecall.errors import BudgetError, CorecallError, InputError
from corecall.memory.records import values
from corecall.models.hub import Source
from corecall.models.llm import LLM
from corecall.retrieval import embedders
from corecall.retrieval.reranker import Reranker

BUDGETS = (250, 500, 1000, 2000, 4000)

Progress = Callable[[int, int], object]

_OPTIONS = (
    *("embedder", "reranker", "counter", "llm", "capture", "models", "offline"),
    *("recall_tokens", "captured_share", "image_tokens"),
)


def run(
    data: str | os.PathLike[str] | None = None,
    *,
    budgets: Sequence[int] = BUDGETS,
    systems: Sequence[str | System] = NAMES,
    target: float = 0.8,
    limit: int | None = None,
    retention: bool = True,
    llm: LLM | None = None,
    options: Mapping[str, Any] | None = None,
    cache: Cache = True,
    resume: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Measures evidence recall on a data file, or on the built-in set.

    `limit` takes only the first histories. `llm` also answers the questions and judges its
    answers. `options` go to each `Memory`. `progress` is told the questions done, and their total.
    An interrupted run goes on where it stopped, if it is given the same data and settings.
    """
    budgets, named = checked_budgets(budgets), chosen(systems)
    check_target(target)
    llm = llm if llm is None or isinstance(llm, LLM) else LLM(llm)
    options = dict(options or {})
    for name in options:
        values.choice(name, "option", _OPTIONS)
    found = DataSet(data, None if limit is None else values.whole(limit, "limit"))
    if llm and not found.answers:
        raise InputError(f'No question in {found.name} has an "answer" for a model to be held to.')

    folder = cache_folder(cache)
    models = Path(options["models"]) if options.get("models") else None
    source = Source(models, options.get("offline", False))
    embedder = CachedEmbedder(embedders.choose(options.pop("embedder", None), source), folder)
    count = load_counter(
        options.pop("counter", "o200k_base"), models=models, offline=source.offline
    )
    compared = [(name, s if s is None else fingerprint(s)) for name, s in named.items()]
    settings = (budgets, sorted(options.items()), embedder.identity, counter_identity(count))
    examiner = llm and (llm.name, llm._source)  # noqa: SLF001 - It is no part of the public API.
    journal = Journal(folder, (found.digests, compared, settings, examiner), resume=resume)
    resumed = len(journal.done)
    sweep = _Sweep(named, budgets, options | {"embedder": embedder, "counter": count}, count, llm)

    total = found.questions + retention * statements.STATEMENTS
    outcomes: dict[bool, list[Outcome]] = {False: [], True: []}
    done = 0
    tell = progress or (lambda done, total: None)
    tell(done, total)
    for planted, history, vectors in _histories(found, retention, budgets[-1]):
        with ExitStack() as stack:
            built_in = None
            for number, question in enumerate(history.questions):
                if (key := f"{history.digest} {number}") not in journal.done:
                    if built_in is None:
                        stack.enter_context(embedder.holding(vectors))
                        built_in = stack.enter_context(sweep.loaded(history))
                    scored = sweep.ask(built_in, history, question)
                    embedder.check()
                    journal.add(key, scored)
                asked = (history.id, question.text, question.kind)
                outcomes[planted] += (Outcome(*asked, *scores) for scores in journal.done[key])
                tell(done := done + 1, total)
    journal.discard()
    return summarize(
        found,
        outcomes[False],
        outcomes[True],
        target=target,
        counter=count.name,
        embedder=embedder.name,
        reranker=_name(options.get("reranker")),
        model=llm.name if llm else None,
        resumed=resumed,
    )


def checked_budgets(budgets: Sequence[int]) -> list[int]:
    if isinstance(budgets, str) or not isinstance(budgets, Sequence) or not budgets:
        raise InputError(f"budgets must be a list of numbers, not {reprlib.repr(budgets)}.")
    return sorted({values.whole(budget, "budget") for budget in budgets})


def check_target(target: float) -> None:
    if not values.is_between(target, 0, 1):
        raise InputError(f"The target must be from 0 to 1, such as 0.8, not {target!r}.")


def _name(reranker: object) -> str | None:
    if isinstance(reranker, Reranker):
        return reranker.model
    return None if reranker is None else str(reranker)


def _histories(data: DataSet, retention: bool, budget: int) -> Iterator[tuple[bool, History, str]]:
    """Each history, whether statements were planted in it, and the name of its cached vectors."""
    first: list[tuple[History, str]] = []
    for history in data:
        named = (history, f"{history.id} {history.sessions[0]!r}")
        first += [named] if len(first) < statements.GROUPS else []
        yield False, *named
    for group, (history, name) in enumerate(islice(cycle(first), retention * statements.GROUPS)):
        yield True, statements.planted(history, group, budget), name


@dataclass(frozen=True)
class _Sweep:
    systems: dict[str, System | None]
    budgets: list[int]
    options: dict[str, Any]
    count: Count
    llm: LLM | None

    @contextmanager
    def loaded(self, history: History) -> Iterator[BuiltIn]:
        """Gives the history to every system."""
        built_in = BuiltIn(history.sessions, self.count)
        in_order = sorted(history.sessions, key=lambda session: session.at)
        searched = self.systems.keys() & set(NAMES) - {"last_turns", FULL}
        with built_in.stored(self.options) if searched else nullcontext():
            for name, system in self.systems.items():
                if system is not None:
                    with _blaming(name, history):
                        system.remember(deepcopy(in_order))
            yield built_in

    def ask(self, built_in: BuiltIn, history: History, question: Question) -> list[list[Any]]:
        """An `Outcome`'s fields from `system` on, for each system and budget."""

        def request(budget: int) -> Request:
            session = question.session or history.new_session
            return Request(question.text, budget, session, question.at, self.count)

        unlimited = request(0)
        whole = unlimited.count(built_in.prompt(FULL, unlimited))
        examiner = Examiner(self.llm, question) if self.llm and question.answer else None
        scores = []
        for name in self.systems:
            for budget in [None] if name == FULL else self.budgets:
                asked = request(budget or whole)
                prompt, seconds = self._timed(name, built_in, asked, history)
                tokens = asked.count(prompt) if prompt is not None else 0
                overflow = prompt is None or tokens > asked.budget
                sent = () if overflow or prompt is None else prompt
                mark: tuple[bool | None, float | None] = (None, None)
                if examiner:
                    mark = examiner.mark(sent) if sent else Mark(False, 0.0)
                evidence = (_found(question, sent), len(question.evidence))
                scores.append([name, budget, *evidence, tokens, whole, seconds, overflow, *mark])
        return scores

    def _timed(
        self, name: str, built_in: BuiltIn, request: Request, history: History
    ) -> tuple[Sequence[dict[str, Any]] | None, float]:
        system = self.systems[name]
        built_in.settle(name)
        began = time.perf_counter()
        try:
            if system is None:
                return built_in.prompt(name, request), time.perf_counter() - began
            with _blaming(name, history):
                prompt = system.prompt(request)
                seconds = time.perf_counter() - began
                return checked(prompt, request.question), seconds
        except BudgetError:
            return None, time.perf_counter() - began


def _found(question: Question, prompt: Sequence[dict[str, Any]]) -> int:
    """A question that repeats its evidence earns nothing by that."""
    text = "".join(letters_only(text_of(message)) for message in prompt)
    asked = letters_only(question.text)
    return sum(text.count(evidence) > asked.count(evidence) for evidence in question.evidence)


@contextmanager
def _blaming(name: str, history: History) -> Iterator[None]:
    try:
        yield
    except BudgetError:
        raise
    except Exception as error:  # The caller's code.
        raise CorecallError(
            f"The system {name!r} failed on history {history.id!r}: {type(error).__name__}: {error}"
        ) from error
