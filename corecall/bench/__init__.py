"""How much of the needed evidence reaches the prompt, for each token spent."""

from corecall.bench.advice import Recommendation
from corecall.bench.figures import Share
from corecall.bench.histories import Session
from corecall.bench.replaying import Replay, ReplayRow, replay
from corecall.bench.report import Answers, Outcome, Reach, Report, Row
from corecall.bench.sweep import run
from corecall.bench.systems import Request, System

__all__ = [
    "Answers",
    "Outcome",
    "Reach",
    "Recommendation",
    "Replay",
    "ReplayRow",
    "Report",
    "Request",
    "Row",
    "Session",
    "Share",
    "System",
    "replay",
    "run",
]
