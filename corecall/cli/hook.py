"""The `hook` command. It imports little, because a host waits for it at every step."""

import os
import sys
from collections.abc import Sequence
from functools import partial

import click

from corecall.coding import client
from corecall.errors import CorecallError
from corecall.process import deadline


class _Hook(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A usage error has the status 2, which a host takes as an order to block the prompt."""
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise CorecallError(error.format_message()) from None


@click.command(cls=_Hook, context_settings={"ignore_unknown_options": True})
@click.option("--db", envvar="CORECALL_DB", required=True, help="A file, or a postgresql:// URL.")
@click.option(
    "--words-only",
    is_flag=True,
    help="Only store the prompt or the final reply. SETTINGS are then the options of `add`.",
)
@click.argument("settings", nargs=-1, type=click.UNPROCESSED)
def hook(db: str, words_only: bool, settings: Sequence[str]) -> None:
    """Answer the event of Claude Code or Codex that is on standard input.

    `corecall connect` sets this up. SETTINGS are --user, --scope, --budget, --idle and the options
    of a store. A failure has the status 1, which never blocks the host.
    """
    if words_only:
        from corecall.cli.connect import store_words

        store_words(sys.stdin.buffer.read(), db, settings)
        return
    answer = deadline.start(lambda: client.ask(_read_input(), db, settings), name="hook")
    try:
        click.echo(answer.result(client.PATIENCE_SECONDS), nl=False)
    except TimeoutError:
        raise CorecallError(client.BUSY) from None
    except EOFError:
        raise CorecallError("Corecall stopped, and will start again at the next step.") from None


def _read_input() -> bytes:
    """Without `sys.stdin`, whose lock a thread must not hold while Python exits."""
    return b"".join(iter(partial(os.read, 0, 2**16), b""))
