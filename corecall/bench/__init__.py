"""How much of the needed evidence reaches the prompt, for each token spent."""

from corecall.bench.histories import Session
from corecall.bench.replaying import Replay, replay
from corecall.bench.report import Report
from corecall.bench.sweep import run
from corecall.bench.systems import Request, System

__all__ = ["Replay", "Report", "Request", "Session", "System", "replay", "run"]
