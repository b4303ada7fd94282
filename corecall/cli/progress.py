"""Shows how far a long command has got."""

import sys
import time

import click


class Meter:
    """Progress on standard error: one redrawn line in a terminal, an occasional line in a log."""

    def __init__(self) -> None:
        self._live = sys.stderr.isatty()
        self._interval = 0.1 if self._live else 5
        self._shown_at = 0.0
        self._stage = ""

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *error: object) -> None:
        self.clear()

    def show(self, stage: str, done: int, total: int) -> None:
        if stage == self._stage and time.monotonic() - self._shown_at < self._interval:
            return
        self._stage, self._shown_at = stage, time.monotonic()
        share = min(done / total, 1) if total else 1
        if self._live:
            bar = "#" * int(share * 30)
            click.echo(f"\r{stage.title():<9} [{bar:<30}] {share:4.0%}", err=True, nl=False)
        elif share < 1:
            click.echo(f"{stage.title()}: {share:.0%}", err=True)

    def clear(self) -> None:
        if self._live and self._stage:
            click.echo("\r" + " " * 47 + "\r", err=True, nl=False)
