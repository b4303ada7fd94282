"""Shows how far a long command has got."""

import sys
import time

import click


class ProgressBar:
    """Progress on standard error: one redrawn line in a terminal, an occasional line in a log."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._interval = 0.1 if self._live else 5
        self._shown_at = 0.0
        self._stage = ""
        self._began = (0.0, 0.0)  # When the stage was first shown, and its share done by then.

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def show(self, stage: str, done: int, total: int) -> None:
        if stage == self._stage and time.monotonic() - self._shown_at < self._interval:
            return
        now, share = time.monotonic(), min(done / total, 1) if total else 1
        if stage != self._stage:
            self._began = (now, share)
        self._stage, self._shown_at = stage, now
        left = _time_left(now - self._began[0], share - self._began[1], 1 - share)
        if self._live:
            bar = "#" * int(share * 30)
            click.echo(
                f"\r{stage.title():<9} [{bar:<30}] {share:4.0%}{left:<24}", err=True, nl=False
            )
        elif share < 1:
            click.echo(f"{stage.title()}: {share:.0%}{left}", err=True)

    def clear(self) -> None:
        if self._live and self._stage:
            click.echo("\r" + " " * 71 + "\r", err=True, nl=False)


def _time_left(seconds: float, gained: float, remaining: float) -> str:
    if seconds < 2 or gained <= 0:
        return ""
    left = seconds / gained * remaining
    return f", about {left:.0f} s left" if left < 90 else f", about {left / 60:.0f} min left"
