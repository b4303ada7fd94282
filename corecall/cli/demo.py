"""`corecall demo`: the main job, end to end, in a temporary folder."""

import functools
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from corecall import Memory, User
from corecall.cli import options, sample
from corecall.cli.context import print_tokens
from corecall.cli.output import say, show_warnings_plainly
from corecall.handles.owner import stream_of


@click.command()
@click.option("--budget", type=int, default=500, show_default=True, help="In tokens.")
@options.combined(*options.MODEL_OPTIONS)
def demo(budget: int, **models: Any) -> None:
    """Store months of conversation, then answer a question from a new process."""
    now = datetime.now(UTC)
    with TemporaryDirectory() as folder:
        opener = functools.partial(Memory, Path(folder) / "memory.db", **models)
        with opener() as memory:
            ada = memory.user("ada")
            sample.remember(ada, now)
            memory.flush()
            stored = f"{len(ada.history())} messages in {len(ada.sessions())} sessions"
        say(f"1. Process {os.getpid()} stored {stored}, and closed the store.", bold=True)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_ask, opener, budget, now.date()).result()


def _ask(opener: Callable[[], Memory], budget: int, today: date) -> None:
    show_warnings_plainly()
    with opener() as memory:
        ada = memory.user("ada")
        context = ada.context(sample.QUESTION, budget=budget, session="today", system=sample.SYSTEM)
        say(f"\n2. Process {os.getpid()} reopened it and built this prompt:\n", bold=True)
        say("\n".join(f"  | {line}" for line in context.text.splitlines()))
        say("\n3. Where its tokens went:\n", bold=True)
        print_tokens(context)
        window = _last_messages(ada, budget)
    say(f"\n4. The same budget holds only the last {len(window)} messages:\n", bold=True)
    say(f"{'':<26}{'Corecall':<10}Last {len(window)}")
    for what, words in sample.needed(today).items():
        ours, theirs = ("kept" if words in text else "LOST" for text in (context.text, str(window)))
        say(f"{what:<26}{ours:<10}{theirs}")


def _last_messages(user: User, budget: int) -> list[str]:
    """What a plain window over the history would send."""
    count = stream_of(user).engine.count
    wrapper = stream_of(user).engine.builder.meter.wrapper("user")
    room = budget - count(sample.SYSTEM) - count(sample.QUESTION) - 2 * wrapper
    window = []
    for message in user.history(newest_first=True):
        if (room := room - wrapper - count(message.text)) < 0:
            break
        window.append(message.text)
    return window
