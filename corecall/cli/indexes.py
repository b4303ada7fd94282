"""Commands that keep a store in order: its models, its indexes and its compaction."""

import re
import threading
import warnings
from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

import click

from corecall import CorecallWarning, InputError, Memory, ModelError
from corecall.cli import options
from corecall.cli.output import print_json, say
from corecall.cli.progress import ProgressBar
from corecall.compression import tokens
from corecall.handles.compaction import CompactionReport
from corecall.handles.memory import engine_of
from corecall.memory import indexes
from corecall.memory.store import user_stream
from corecall.retrieval import embedders

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


@click.command()
@click.option(
    "--pending", is_flag=True, help="Only make what is missing or stale, and keep good vectors."
)
@options.with_opener
def reindex(opener: Callable[..., Memory], pending: bool) -> None:
    """Rebuild every view and index from the log, with --embedder if it is to change."""
    with (
        opener(create=False, background=False, reindex=not pending) as memory,
        ProgressBar() as meter,
    ):
        if pending:
            indexes.rewind(engine_of(memory).store)
            wait_for_indexes(memory, meter)
            meter.clear()
        done = "Checked the indexes of" if pending else "Reindexed"
        say(f"{done} the world and {len(memory.users())} user(s).")


def wait_for_indexes(
    memory: Memory, meter: ProgressBar, users: Sequence[str] | None = None
) -> None:
    """Finishes the background work. If that takes a while, shows how far these users' has got."""
    store = engine_of(memory).store
    names = store.streams() if users is None else map(user_stream, users)
    streams = [store.view(name).stream for name in names]
    finished = threading.Event()

    def follow() -> None:
        if finished.wait(3):
            return
        click.echo("Keyword search works now. Ctrl-C leaves the vectors for later.", err=True)
        while not finished.wait(1):
            positions = [store.positions(stream) for stream in streams]
            done = sum(at.get(job, 0) for at in positions for job in ("openings", "vectors"))
            meter.show("embedding", done, 2 * sum(store.view(each).version for each in streams))

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        memory.flush()
    except ModelError as error:  # All else has succeeded.
        warnings.warn(f"{error} The vectors will follow later.", CorecallWarning, stacklevel=1)
    finally:
        finished.set()
        follower.join()


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--embedder", help="A sentence-transformers model, in place of the default.")
@click.option("--reranker", help="A cross-encoder to fetch as well.")
def download(folder: Path, embedder: str | None, reranker: str | None) -> None:
    """Fetch the model and the vocabulary, for a machine with no network."""
    for saved in embedders.download(folder, embedder=embedder, reranker=reranker):
        say(f"Saved {saved}")
    say(f"Saved the {tokens.download(folder)} vocabulary")
    say(f"Use them with: --models {folder} --offline")


@click.command()
@click.option("--user", envvar="CORECALL_USER", help="This user alone.  [default: the whole store]")
@click.option(
    "--retention",
    metavar="AGE",
    help="Erase messages and finished tasks older than this, such as 30d, 12h or 8w.",
)
@click.option("--dry-run", is_flag=True, help="Report, and change nothing.")
@options.yes
@options.as_json
@options.with_memory()
def compact(
    memory: Memory, user: str | None, retention: str | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Update summaries, merge duplicate knowledge and drop what has expired."""
    age = None if retention is None else _age(retention)
    if age and not (dry_run or yes):
        planned = memory.compact(user=user, retention=age, dry_run=True)
        if planned.erased:
            options.confirm(f"Erase {_erased(planned)} for good?", yes)
    report = memory.compact(user=user, retention=age, dry_run=dry_run)
    if as_json:
        print_json(report)
        return
    if dry_run:
        say("A dry run: nothing was changed.", bold=True)
    say(f"Summaries written: {report.summaries_written}")
    say(f"Duplicates merged: {sum(len(merge.dropped) for merge in report.merged)}")
    for merge in report.merged:
        scope = "" if merge.scope is None else f" in scope {merge.scope!r}"
        say(f"  {', '.join(map(repr, merge.dropped))} into {merge.kept!r}{scope}")
    say(f"Expired session entries pruned: {report.entries_pruned}")
    if age:
        say(f"Erased: {_erased(report)}")


def _age(text: str) -> timedelta:
    found = re.fullmatch(r"([1-9][0-9]{0,5}) ?(h|hours?|d|days?|w|weeks?|)", text.strip().lower())
    if not found:
        raise InputError(f"--retention {text!r} is not an age. Write it like 30d, 12h or 8w.")
    return timedelta(hours=int(found[1]) * _HOURS[found[2][:1] or "d"])


def _erased(report: CompactionReport) -> str:
    counts = [
        (report.messages_erased, "message", "messages"),
        (report.tasks_erased, "finished task", "finished tasks"),
        (report.entries_erased, "session entry", "session entries"),
    ]
    if report.statements_erased:
        counts.append((report.statements_erased, "unlisted statement", "unlisted statements"))
    return ", ".join(f"{number:,} {one if number == 1 else many}" for number, one, many in counts)
