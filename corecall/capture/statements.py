"""From a message's text to the statements in it, with no store and no LLM."""

from collections.abc import Sequence
from typing import NamedTuple

from corecall.capture import classifier, rules
from corecall.capture.classifier import Embed, Weights
from corecall.capture.rules import Kind
from corecall.capture.sentences import own_sentences


class Statement(NamedTuple):
    kind: Kind
    text: str
    extractor: str


def by_rules(text: str) -> list[Statement]:
    kinds = ((rules.kind_of(sentence), sentence) for sentence in own_sentences(text))
    return [Statement(kind, sentence.text, rules.VERSION) for kind, sentence in kinds if kind]


def by_classifier(
    texts: Sequence[str], *, embed: Embed | None, weights: Weights | None = None
) -> list[list[Statement]]:
    """For each text, what the rules missed. All the texts share one call to `embed`."""
    open_cases = [
        (n, sentence)
        for n, text in enumerate(texts)
        for sentence in own_sentences(text)
        if rules.is_candidate(sentence) and not rules.kind_of(sentence)
    ]
    sentences = [sentence for _, sentence in open_cases]
    kinds = classifier.classify(sentences, embed=embed, weights=weights)
    found: list[list[Statement]] = [[] for _ in texts]
    for (n, sentence), kind in zip(open_cases, kinds, strict=True):
        if kind:
            found[n].append(Statement(kind, sentence.text, classifier.VERSION))
    return found
