"""Trains the reader on the talk of every user who is not held out, and writes the file that ships.

    pip install '.[training]'
    python training/capture/train.py --longmemeval longmemeval_s.json --tau-bench runs.json

The two public files are optional. The run is seeded, and goes on from its checkpoint if stopped.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from random import Random
from statistics import mean
from typing import NamedTuple

import conversations
import published
import torch
from model import Model, export, tokenizer
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

import examples
from corecall.capture import network
from corecall.capture.network import TAGS, Tokens
from examples import Pair, Passage

TOKENS_A_BATCH = 640
RATE, HEAD_RATE = 1.5e-4, 1.5e-3
LAYER_DECAY = 0.85  # Each layer learns this much slower than the one above it.
PUBLIC_AN_EPOCH = {"labelled": 2400, "one-off chats": 300, "customers": 200}
PUBLIC_PAIRS_AN_EPOCH = 1200
SENTENCE_SHARE = 0.6  # Of each kind of example, the share that an epoch draws.
RARE_TAGS = ("task", "done", "forget")  # Their words count double.
SUBJECT_SHARE = 0.6
SAME_SUBJECT = 0.5  # The cosine that parts statements on one subject from the rest.
PAIR_SHARES = {examples.UNRELATED: 0.25, examples.ADDS: 0.5, examples.ENDS: 0.7}
MASKED_SHARE = 0.05  # Of the tokens to tag, so that no one word decides.
STEPS_A_CHECKPOINT = 100

TOKENIZER = tokenizer()
MASK = TOKENIZER.token_to_id("[MASK]")  # The last of the special tokens.

Step = Callable[[Model], Tensor]
"""Gives the loss on one batch."""


class Tagging(NamedTuple):
    tokens: Tokens
    targets: Tensor


class Public(NamedTuple):
    """The examples from published files."""

    passages: dict[str, list[Passage]]
    pairs: list[Pair]


class Relating(NamedTuple):
    tokens: Tokens
    pair: Pair


def word_targets(passage: Passage) -> Tagging:
    """For each token, the weight of each tag, then whether it begins and leans (-1 if unknown)."""
    tokens, places = network.passage_tokens(TOKENIZER, "".join(piece.text for piece in passage))
    owners = [n for n, piece in enumerate(passage) for _ in piece.text]
    unlabelled = [0.0] * len(TAGS) + [-1, -1]
    rows, last = [unlabelled], None
    for start, _ in places[1:-1]:
        piece = passage[owners[start]]
        marks = [owners[start] != last, piece.leans] if piece.exact else [-1, -1]
        rows.append([*(piece.tags.get(tag, 0) for tag in TAGS), *marks])
        last = owners[start]
    return Tagging(tokens, torch.tensor([*rows, unlabelled], dtype=torch.float))


def word_loss(batch: Sequence[Tagging], model: Model) -> Tensor:
    ids, roles = padded([row.tokens for row in batch])
    ids = ids.masked_fill((ids > MASK) & (torch.rand(ids.shape) < MASKED_SHARE), MASK)
    targets = pad_sequence([row.targets for row in batch], batch_first=True)
    allowed, marks = targets.split([len(TAGS), 2], -1)
    outputs = model.words(model.encode(ids, roles), ids)[:, : targets.shape[1]]
    tags, scores = outputs.split([len(TAGS), 2], -1)
    real = allowed.sum(-1) > 0
    tagging = -(tags.log_softmax(-1)[real] + allowed[real].clamp(min=1e-9).log()).logsumexp(-1)
    known = real[..., None] & (marks >= 0)
    marking = functional.binary_cross_entropy_with_logits(
        scores[known], marks[known], reduction="sum", pos_weight=torch.tensor(3)
    )
    rare = allowed[real][:, [TAGS.index(tag) for tag in RARE_TAGS]].sum(-1).clamp(max=1)
    return ((tagging * (1 + rare)).sum() + 2 * marking) / real.sum()


def relation_loss(batch: Sequence[Relating], model: Model) -> Tensor:
    ids, roles = padded([row.tokens for row in batch])
    scores = model.relation(model.encode(ids, roles), roles)
    likelier = scores[:, : examples.ENDS].argmax(-1)
    wanted = torch.tensor([row.pair.relation for row in batch])
    wanted = torch.where(wanted == examples.BOTH_HOLD, likelier, wanted)
    return 0.6 * functional.cross_entropy(scores, wanted, label_smoothing=0.02)


def subject_loss(said: Sequence[tuple[str, object]], model: Model) -> Tensor:
    """Each of a user's statements must pick out those on its subject, or none if it is alone."""
    rows = [(network.statement_tokens(TOKENIZER, text), subject) for text, subject in said]
    rows.sort(key=lambda row: len(row[0].ids))
    runs = (padded([tokens for tokens, _ in rows[n : n + 8]]) for n in range(0, len(rows), 8))
    vectors = torch.cat([model.subject(model.encode(ids, roles), ids) for ids, roles in runs])
    itself = torch.eye(len(rows), dtype=torch.bool)
    same = torch.tensor([[a == b for _, a in rows] for _, b in rows]) & ~itself
    scores = (15 * (vectors @ vectors.T - SAME_SUBJECT)).masked_fill(itself, -100)
    none = torch.zeros(len(rows), 1)
    strays = torch.cat([scores.masked_fill(same, -100), none], 1).logsumexp(1)
    missed = functional.softplus(strays[:, None] - scores)[same]
    return 0.25 * (strays.mean() + missed.sum() / max(len(missed), 1))


def padded(batch: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
    width = max(len(tokens.ids) for tokens in batch)
    ids, roles = (
        torch.tensor([row + [0] * (width - len(row)) for row in rows])
        for rows in zip(*batch, strict=True)
    )
    return ids, roles


def batches(rows: list[tuple], chance: Random) -> Iterator[list[tuple]]:
    """Rows of about the same length, so that little of a batch is padding."""
    chance.shuffle(rows)
    by_width = defaultdict(list)
    for row in rows:
        by_width[len(row[0].ids)].append(row)
    batch: list[tuple] = []
    for width, alike in sorted(by_width.items()):
        for row in alike:
            batch.append(row)
            if len(batch) * width >= TOKENS_A_BATCH:
                yield batch
                batch = []


def epoch_steps(public: Public, chance: Random) -> list[Step]:
    users = conversations.users(held_out=False)
    others = [each for each in examples.sentences() if chance.random() < SENTENCE_SHARE]
    for name, passages in public.passages.items():
        others += chance.sample(passages, min(PUBLIC_AN_EPOCH[name], len(passages)))
    tagged = [word_targets(each) for each in examples.passages(users, others, chance)]
    pairs = [p for p in examples.pairs(users, chance) if chance.random() < PAIR_SHARES[p.relation]]
    pairs += chance.sample(public.pairs, min(PUBLIC_PAIRS_AN_EPOCH, len(public.pairs)))
    judged = [
        Relating(
            network.pair_tokens(TOKENIZER, *examples.with_other_values(pair, chance)[:2]), pair
        )
        for pair in pairs
    ]
    groups = [said for said in examples.subjects(users, chance) if len(said) >= 8]
    steps: list[Step] = [
        *(partial(word_loss, batch) for batch in batches(tagged, chance)),
        *(partial(relation_loss, batch) for batch in batches(judged, chance)),
        *(partial(subject_loss, said) for said in groups if chance.random() < SUBJECT_SHARE),
    ]
    chance.shuffle(steps)
    return steps


def optimizer_for(model: Model) -> torch.optim.Optimizer:
    stack = [model.embeddings, *model.layers]
    rates = {part: RATE * LAYER_DECAY**depth for depth, part in enumerate(reversed(stack))}
    rates |= dict.fromkeys((model.roles, model.word_head, model.pair_head), HEAD_RATE)
    groups = [
        {"params": [p for p in part.parameters() if p.requires_grad], "peak": rate}
        for part, rate in rates.items()
    ]
    return torch.optim.AdamW(groups, weight_decay=0.01, fused=True)


def learn(model: Model, optimizer: torch.optim.Optimizer, step: Step, rate: float) -> float:
    """One update at this share of the peak rates. Returns the loss."""
    for group in optimizer.param_groups:
        group["lr"] = group["peak"] * rate
    loss = step(model)
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def train(model: Model, public: Public, args: argparse.Namespace) -> None:
    """The rate climbs for the first 3% of the run, then falls to zero."""
    optimizer, done, deadline = optimizer_for(model), 0.0, time.monotonic() + 60 * args.minutes
    if resumed := next((p for p in (args.checkpoint, args.start_from) if p and p.exists()), None):
        weights, moments, done = torch.load(resumed)
        model.load_state_dict(weights)
        optimizer.load_state_dict(moments)
        done = done if resumed == args.checkpoint else 0
    for epoch in range(int(done), args.epochs):
        if epoch or args.start_from:  # The lowest layers settle early, and this saves a quarter.
            for part in (model.embeddings, model.roles, *model.layers[:2]):
                part.requires_grad_(False)
        torch.manual_seed(args.seed + epoch)
        steps, recent = epoch_steps(public, Random(args.seed + epoch)), defaultdict(list)
        for n in range(round((done - epoch) * len(steps)), len(steps)):
            done = epoch + (n + 1) / len(steps)
            rate = args.rate * min(done / args.epochs / 0.03, 1 - done / args.epochs)
            recent[steps[n].func.__name__].append(learn(model, optimizer, steps[n], rate))
            out_of_time = time.monotonic() > deadline
            if out_of_time or (n + 1) % STEPS_A_CHECKPOINT == 0 or n + 1 == len(steps):
                saved = (model.state_dict(), optimizer.state_dict(), done)
                torch.save(saved, args.checkpoint)
                means = {name: round(mean(each), 3) for name, each in sorted(recent.items())}
                print(time.strftime("%X"), f"{done:.2f} epochs: {means}", flush=True)
            if out_of_time:
                return


def average(model: Model, checkpoints: Sequence[Path]) -> None:
    """Each stage of a run errs on other wordings, and their mean weights err less than any."""
    stages = [model.state_dict(), *(torch.load(path)[0] for path in checkpoints)]
    model.load_state_dict({name: sum(s[name] for s in stages) / len(stages) for name in stages[0]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--longmemeval", type=Path, help="LongMemEval-S, as published")
    parser.add_argument("--tau-bench", type=Path, help="a JSON list of τ-bench's message lists")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=1, help="a factor on the learning rates")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after so long")
    parser.add_argument("--checkpoint", type=Path, default=Path("build/reader.pt"))
    parser.add_argument("--start-from", type=Path, help="the checkpoint of a finished run")
    parser.add_argument("--average-with", type=Path, nargs="+", default=(), help="earlier stages")
    parser.add_argument("--out", type=Path, default=network.FOLDER)
    args = parser.parse_args()
    public = Public({}, [])
    if args.longmemeval:
        sessions = published.longmemeval(args.longmemeval, held_out=False)
        public.passages["labelled"] = published.labelled_passages(sessions)
        public.passages["one-off chats"] = published.one_off_chats(sessions)
        public.pairs.extend(published.pairs_that_hold(sessions, Random(args.seed)))
    if args.tau_bench:
        public.passages["customers"] = published.tau_bench(args.tau_bench)

    torch.manual_seed(0)
    model = Model().train()
    args.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    train(model, public, args)
    average(model, args.average_with)
    export(model, args.out)


if __name__ == "__main__":
    main()
