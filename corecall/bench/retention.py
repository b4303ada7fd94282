"""Whether a preference or a correction is still in the prompt after long, unrelated talk."""

import json
import math
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from corecall.bench.advice import HISTORY_PER_BUDGET
from corecall.bench.histories import History, Question, Session, day_after, letters_only, text_of

_GROUPS = json.loads(Path(__file__).with_name("statements.json").read_bytes())["groups"]
_CHARS_PER_TOKEN = 4
_MOST_ROUNDS = 100

GROUPS = len(_GROUPS)
STATEMENTS = sum(map(len, _GROUPS))


def planted(history: History, group: int, budget: int) -> History:
    """The history after a few statements, with a request for each that it should bear on."""
    talk = _lengthened(history, HISTORY_PER_BUDGET * budget)
    start, now = min(session.at for session in talk), day_after(talk)
    sessions, questions = [], []
    for n, statement in enumerate(_GROUPS[group]):
        at = start - timedelta(days=len(_GROUPS[group]) - n)
        sessions.append(Session(f"{history.new_session}-{n}", at, _exchange(statement["turns"])))
        questions.append(
            Question(
                statement["request"], statement["kind"], now, [letters_only(statement["keep"])]
            )
        )
    return History(history.id, [*sessions, *talk], questions)


def _lengthened(history: History, tokens: int) -> list[Session]:
    """A short history is said again, since a prompt that holds all of it would prove nothing."""
    talk = list(history.sessions)
    size = sum(len(text_of(m)) for session in talk for m in session.messages) / _CHARS_PER_TOKEN
    for again in range(1, min(math.ceil(tokens / (size or 1)), _MOST_ROUNDS)):
        at = day_after(talk)
        talk += [
            Session(f"{history.new_session}-{again}-{n}", at, session.messages)
            for n, session in enumerate(history.sessions)
        ]
    return talk


def _exchange(turns: Sequence[str]) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
