"""Whether a preference or a correction is still in the prompt after long, unrelated talk."""

import json
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from corecall.bench.histories import History, Question, Session, day_after, plain

_GROUPS = json.loads(Path(__file__).with_name("statements.json").read_bytes())["groups"]

GROUPS = len(_GROUPS)
STATEMENTS = sum(map(len, _GROUPS))


def planted(history: History, group: int) -> History:
    """The history after a few statements, with a request for each that it should bear on."""
    start, now = min(session.at for session in history.sessions), day_after(history.sessions)
    sessions, questions = [], []
    for n, statement in enumerate(_GROUPS[group]):
        at = start - timedelta(days=len(_GROUPS[group]) - n)
        sessions.append(Session(f"{history.new_session}-{n}", at, _exchange(statement["turns"])))
        questions.append(
            Question(statement["request"], statement["kind"], now, [plain(statement["keep"])])
        )
    return History(history.id, [*sessions, *history.sessions], questions)


def _exchange(turns: Sequence[str]) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
