"""Scores the reader on talk that its writers did not write: LongMemEval's held-out sessions.

    python training/capture/score.py longmemeval_s.json [--misses]

Every passage of those sessions was read for labels, which are model-labelled. Words labelled
`maybe` count neither way.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import published
from conversations import Turn
from tally import Outcome, report

from corecall.capture import network, reader, rules
from corecall.capture.own_words import own_sentences

JUNK = ("junk among sure statements", "junk among possible statements")


def outcomes(turn: Turn) -> Iterator[Outcome]:
    sentences = own_sentences(turn.text)
    careful = reader.read(network.SHIPPED.get(), turn.text, sentences)
    found = rules.reviewed(rules.find(sentences), careful, doubting=True)
    statements = [each for each in found if each.importance or each.kind == "task"]
    for each in statements:
        if (kinds := {label.kind for label in turn.labels if each.overlaps(label)}) != {"maybe"}:
            yield JUNK[not each.sure], not kinds, f"{each.importance or each.kind}: {each.text}"
    for label in (label for label in turn.labels if label.kind != "maybe"):
        stating = [each for each in statements if each.overlaps(label)]
        yield "lasting, and sure", any(each.sure for each in stating), turn.words(label)
        yield "lasting, and sure or possible", bool(stating), turn.words(label)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("longmemeval", type=Path, help="LongMemEval-S, as published")
    parser.add_argument("--misses", action="store_true", help="print each one")
    args = parser.parse_args()
    turns = list(published.labelled(published.longmemeval(args.longmemeval, held_out=True)))
    cases = (outcome for turn in turns for outcome in outcomes(turn))
    report(f"{len(turns)} passages", cases, JUNK, misses=args.misses)


if __name__ == "__main__":
    main()
