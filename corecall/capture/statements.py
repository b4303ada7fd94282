"""From a user's sentences to the statements in them, with no store and no LLM."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from corecall.capture import rules
from corecall.capture.own_words import Sentence

if TYPE_CHECKING:
    from corecall.capture.classifier import Embed, Weights

EMBEDDER = "all-MiniLM-L6-v2"
"""The classifier understands this model's vectors and no other's."""


class Finding(NamedTuple):
    """What an extractor made of one sentence.

    `ends` is the text of an earlier statement that this one replaces, or of a task that it closes.
    """

    kind: rules.Kind | Literal["task_done", "task_cancelled"]
    extractor: str
    ends: str = ""


def by_rules(sentence: Sentence) -> Finding | None:
    kind = rules.kind_of(sentence)
    return Finding(kind, rules.VERSION) if kind else None


def by_classifier(
    sentences: Sequence[Sentence], *, embed: "Embed | None", weights: "Weights | None" = None
) -> list[Finding | None]:
    """What the rules missed, for each sentence. All of them share one call to `embed`."""
    from corecall.capture import classifier

    open_cases = [s for s in dict.fromkeys(sentences) if rules.is_open(s)]
    kinds = classifier.classify(open_cases, embed=embed, weights=weights)
    found = {
        sentence: Finding(rules.refined(kind, sentence), classifier.VERSION)
        for sentence, kind in zip(open_cases, kinds, strict=True)
        if kind
    }
    return [found.get(sentence) for sentence in sentences]
