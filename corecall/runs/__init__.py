"""Durable runs: your own agent as a pure reducer, with its events in the owner's log."""

from corecall.runs.log import RunStatus
from corecall.runs.run import Run, list_runs

__all__ = ["Run", "RunStatus", "list_runs"]
