"""The scores of a run, summed up as rows, tables, JSON and a plot."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean

from corecall.bench import plot
from corecall.bench.advice import Recommendation, recommend
from corecall.bench.data import DataSet
from corecall.bench.figures import Share, milliseconds, number, percent, printable, share, table
from corecall.errors import NotFoundError


@dataclass(frozen=True, slots=True)
class Outcome:
    """One prompt, which held `found` of the `needed` pieces of evidence."""

    history: str
    question: str
    kind: str
    system: str
    budget: int | None
    found: int
    needed: int
    tokens: int
    full_tokens: int
    seconds: float
    overflow: bool
    correct: bool | None
    f1: float | None


@dataclass(frozen=True)
class Answers:
    """An `ungraded` answer, which the model failed to give or to judge, counts as wrong."""

    correct: Share
    f1: float
    ungraded: int


@dataclass(frozen=True)
class Row:
    """One system at one budget. `kind` is None for all questions, and `budget` for no limit.

    `tokens` and `saving` are of the prompts that were built, and None if there were none.
    """

    system: str
    budget: int | None
    kind: str | None
    questions: int
    all_evidence: Share
    mean_recall: Share
    tokens: float | None
    saving: float | None
    p50_ms: float
    p99_ms: float
    overflows: int
    answers: Answers | None


@dataclass(frozen=True)
class Reach:
    """The smallest budget tried at which all-evidence recall met the target, if any did."""

    system: str
    kind: str | None
    budget: int | None


@dataclass(frozen=True)
class Report:
    """`retention` has the rows of the planted statements, and `outcomes` every prompt's scores.

    `resumed` is the number of questions that were scored by an earlier, interrupted run.
    `recommendation` is for the first system that has a budget.
    """

    data: str
    histories: int
    questions: int
    unscorable: int
    counter: str
    embedder: str
    reranker: str | None
    model: str | None
    target: float
    resumed: int
    recommendation: Recommendation | None
    rows: Sequence[Row] = field(repr=False)
    smallest_budgets: Sequence[Reach] = field(repr=False)
    retention: Sequence[Row] = field(repr=False)
    outcomes: Sequence[Outcome] = field(repr=False)

    def row(self, system: str, budget: int | None = None, *, kind: str | None = None) -> Row:
        """The figures of one system at one budget, for all questions or for one `kind`."""
        for row in self.rows:
            if (row.system, row.budget, row.kind) == (system, budget, kind):
                return row
        raise NotFoundError(f"There is no row for {system!r}, budget {budget} and kind {kind!r}.")

    def table(self, *, by_kind: bool = False) -> str:
        """Markdown tables. With `by_kind`, every figure is also given for each kind of question."""
        return "\n\n".join(self._paragraphs(by_kind))

    def json(self) -> str:
        """All but the outcomes."""
        fields = asdict(replace(self, outcomes=()))
        del fields["outcomes"]
        return json.dumps(fields, indent=2)

    def svg(self, *, title: str | None = None) -> str:
        """A plot of all-evidence recall against tokens."""
        lines = defaultdict(list)
        for row in self.rows:
            if row.kind is None:
                lines[row.system].append((row.budget or row.tokens or 0, row.all_evidence))
        title = title or f"{self.data}: {self.questions:,} questions"
        return plot.svg(title, "Questions with all their evidence in the prompt", lines)

    def _paragraphs(self, by_kind: bool) -> Iterator[str]:
        left_out = f" {self.unscorable:,} without evidence left out." if self.unscorable else ""
        judged = f" Answered and judged by {self.model}." if self.model else ""
        reranked = f" Reranked by {self.reranker}." if self.reranker else ""
        resumed = f" Resumed after {self.resumed:,} questions." if self.resumed else ""
        yield printable(
            f"{self.data}. Histories: {self.histories:,}. Questions: {self.questions:,}.{left_out} "
            f"Counted with {self.counter}.{reranked}{judged}{resumed}"
        )
        kinds = list(dict.fromkeys(row.kind for row in self.rows))
        for kind in kinds if by_kind else kinds[:1]:
            yield _figures([row for row in self.rows if row.kind == kind])
        first = [row for row in self.rows if row.system == self.rows[0].system and row.kind]
        if len(kinds) > 2 and not by_kind:
            yield _by_budget(f"All evidence by kind of question, for {first[0].system}", first)
        reached = defaultdict(list)
        for reach in self.smallest_budgets:
            reached[reach.system].append(number(reach.budget))
        if reached:
            yield table(
                f"Smallest budget tried with all evidence for {self.target * 100:g}% of questions",
                ["System", *(kind or "All" for kind in kinds)],
                ([system, *budgets] for system, budgets in reached.items()),
            )
        if self.retention:
            yield _retention(self.retention)
        if self.recommendation:
            yield str(self.recommendation)


def summarize(
    data: DataSet,
    outcomes: Sequence[Outcome],
    planted: Sequence[Outcome],
    *,
    target: float,
    counter: str,
    embedder: str,
    reranker: str | None,
    model: str | None,
    resumed: int,
) -> Report:
    rows, retention = _rows(outcomes), _rows(planted)
    reached: dict[tuple[str, str | None], int | None] = {}
    for row in rows:
        if row.budget is not None and not reached.get((row.system, row.kind)):
            reached[row.system, row.kind] = row.budget if row.all_evidence.value >= target else None
    return Report(
        data=data.name,
        histories=len(data.digests),
        questions=data.questions,
        unscorable=data.unscorable,
        counter=counter,
        embedder=embedder,
        reranker=reranker,
        model=model,
        target=target,
        resumed=resumed,
        recommendation=_recommendation(
            rows, retention, target, fmean(each.full_tokens for each in outcomes)
        ),
        rows=rows,
        smallest_budgets=[Reach(*key, budget) for key, budget in reached.items()],
        retention=retention,
        outcomes=outcomes,
    )


def _recommendation(
    rows: Sequence[Row], retention: Sequence[Row], target: float, history_tokens: float
) -> Recommendation | None:
    system = next((row.system for row in rows if row.budget), None)
    recall, core = (
        {
            r.budget: r.all_evidence
            for r in each
            if r.budget and (r.system, r.kind) == (system, None)
        }
        for each in (rows, retention)
    )
    shares = {budget: (recall[budget], core.get(budget)) for budget in recall}
    return recommend(shares, target, history_tokens)


def _rows(outcomes: Sequence[Outcome]) -> list[Row]:
    groups = defaultdict(list)
    for outcome in outcomes:
        for kind in (None, outcome.kind):
            groups[kind, outcome.system, outcome.budget].append(outcome)
    rows = (_row(kind, group) for (kind, *_), group in groups.items())
    return sorted(rows, key=lambda row: row.kind or "")


def _row(kind: str | None, group: Sequence[Outcome]) -> Row:
    seconds = [each.seconds for each in group]
    built = [each for each in group if each.tokens]  # Building none is not a saving.
    sent, full = sum(each.tokens for each in built), sum(each.full_tokens for each in built)
    answers = None
    if marked := [each for each in group if each.f1 is not None]:
        answers = Answers(
            share([bool(each.correct) for each in marked]),
            fmean(each.f1 or 0 for each in marked),
            sum(each.correct is None for each in marked),
        )
    return Row(
        system=group[0].system,
        budget=group[0].budget,
        kind=kind,
        questions=len(group),
        all_evidence=share([each.found == each.needed for each in group]),
        mean_recall=share([each.found / each.needed for each in group]),
        tokens=sent / len(built) if built else None,
        saving=1 - sent / full if built else None,
        p50_ms=milliseconds(seconds, 50),
        p99_ms=milliseconds(seconds, 99),
        overflows=sum(each.overflow for each in group),
        answers=answers,
    )


def _figures(rows: Sequence[Row]) -> str:
    columns: dict[str, Sequence[object]] = {
        "System": [row.system for row in rows],
        "Budget": [number(row.budget) for row in rows],
        "All evidence": [row.all_evidence for row in rows],
        "Mean recall": [row.mean_recall for row in rows],
        "Tokens": [number(row.tokens) for row in rows],
        "Saving": [percent(row.saving) for row in rows],
        "p50 ms": [f"{row.p50_ms:.1f}" for row in rows],
        "p99 ms": [f"{row.p99_ms:.1f}" for row in rows],
    }
    if any(row.overflows for row in rows):
        columns["Overflows"] = [row.overflows for row in rows]
    if answers := [row.answers for row in rows if row.answers]:
        columns["Correct"] = [each.correct for each in answers]
        columns["F1"] = [f"{each.f1:.2f}" for each in answers]
        columns["Ungraded"] = [each.ungraded for each in answers]
    title = f"{rows[0].kind or 'All questions'} ({rows[0].questions:,}), with 95% intervals"
    return table(title, list(columns), zip(*columns.values(), strict=True))


def _by_budget(title: str, rows: Sequence[Row]) -> str:
    cells = defaultdict(list)
    for row in rows:
        cells[f"{row.kind} ({row.questions:,})"].append(percent(row.all_evidence.value))
    budgets = dict.fromkeys(number(row.budget) for row in rows)
    return table(title, ["Kind", *budgets], ([kind, *line] for kind, line in cells.items()))


def _retention(rows: Sequence[Row]) -> str:
    budgets = list(dict.fromkeys(row.budget for row in rows))
    budgets = [budget for budget in budgets if budget] or budgets
    kept = defaultdict(list)
    for row in rows:
        for budget in budgets:
            if row.kind and row.budget in (budget, None):
                kept[row.system, budget].append(f"{row.all_evidence.value:.0%}")
    return table(
        f"Corrections / preferences kept after unrelated talk ({rows[0].questions} statements)",
        ["System", *map(number, budgets)],
        (
            [system, *(" / ".join(kept[system, budget]) for budget in budgets)]
            for system in dict.fromkeys(row.system for row in rows)
        ),
    )
