"""Compares readers on the held-out users, by how well each tells sentences that last.

    python training/capture/compare.py

The three baselines are fitted here, on the same users as the shipped reader. A sentence lasts if
any of it is labelled as a statement or a task.
"""

from collections.abc import Iterator, Sequence

import conversations
import numpy as np
import torch
from model import Model, tokenizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, precision_recall_curve
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union

from corecall.capture import network, reader
from corecall.capture.own_words import Sentence, own_sentences

FOUND = (0.6, 0.75, 0.9)
Example = tuple[conversations.Turn, Sentence, bool]


def examples(*, held_out: bool) -> list[Example]:
    return [
        (turn, sentence, any(labelled(turn, sentence.start, sentence.end)))
        for user in conversations.users(held_out=held_out)
        for turn in user.said
        for sentence in own_sentences(turn.text)
    ]


def labelled(turn: conversations.Turn, start: int, end: int) -> Iterator[bool]:
    lasting = (label for label in turn.labels if label.kind not in ("done", "forget"))
    return (label.start < end and start < label.end for label in lasting)


@torch.no_grad()
def frozen(rows: Sequence[Example]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each sentence, the untuned MiniLM's output at each token, and whether that one lasts."""
    model, tokens_of, found = Model().eval(), tokenizer(), []
    for turn, sentence, _ in rows:
        tokens, places = network.passage_tokens(tokens_of, sentence.text)
        states = model.encode(torch.tensor([tokens.ids]), torch.tensor([tokens.roles]))[0]
        lasts = [any(labelled(turn, sentence.start + a, sentence.start + z)) for a, z in places]
        found.append((states.numpy(), np.array(lasts)))
    return found


def on_words(train: Sequence[Example], test: Sequence[Example]) -> np.ndarray:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|\?")
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), min_df=3, sublinear_tf=True)
    fitted = make_pipeline(make_union(words, letters), LogisticRegression(C=5, max_iter=300))
    fitted.fit([sentence.plain for _, sentence, _ in train], [lasts for *_, lasts in train])
    return fitted.predict_proba([sentence.plain for _, sentence, _ in test])[:, 1]


def on_vectors(train: list, lasts: list[bool], test: list) -> np.ndarray:
    fitted = LogisticRegression(max_iter=300).fit([states.mean(0) for states, _ in train], lasts)
    return fitted.predict_proba([states.mean(0) for states, _ in test])[:, 1]


def on_tokens(train: list, test: list) -> np.ndarray:
    """A small network tags each token from its output and the sentence's mean."""

    def features(states: np.ndarray) -> np.ndarray:
        return np.hstack([states, np.broadcast_to(states.mean(0), states.shape)])

    fitted = MLPClassifier((128,), alpha=0.05, max_iter=4, batch_size=256, random_state=0)
    fitted.fit(np.vstack([features(s) for s, _ in train]), np.hstack([y for _, y in train]))
    chances = (fitted.predict_proba(features(states))[:, 1] for states, _ in test)
    return np.array([np.sort(each)[-4:].mean() for each in chances])


def fine_tuned(test: Sequence[Example]) -> np.ndarray:
    model, scores = network.Network(), []
    for turn, sentence, _ in test:
        found = reader.read(model, turn.text, own_sentences(turn.text))
        within = [f for f in found if f.start < sentence.end and sentence.start < f.end]
        lasting = (f.confidence for f in within if f.importance or f.kind == "task")
        scores.append(max(lasting, default=0))
    return np.array(scores)


def main() -> None:
    train, test = examples(held_out=False), examples(held_out=True)
    wanted, (train_states, test_states) = [row[2] for row in test], map(frozen, (train, test))
    readers = {
        "Regression on words": on_words(train, test),
        "Regression on MiniLM's vector": on_vectors(
            train_states, [r[2] for r in train], test_states
        ),
        "Network on MiniLM's token outputs": on_tokens(train_states, test_states),
        "Fine-tuned MiniLM, 8-bit (shipped)": fine_tuned(test),
    }
    print(f"{len(test)} sentences, of which {sum(wanted)} last")
    for name, scores in readers.items():
        precision, recall, _ = precision_recall_curve(wanted, scores)
        junk = (f"{1 - precision[recall >= n].max():.1%} junk at {n:.0%} found" for n in FOUND)
        print(f"{name}: AP {average_precision_score(wanted, scores):.3f}", *junk, sep=", ")


if __name__ == "__main__":
    main()
