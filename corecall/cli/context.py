"""Commands that show a prompt or a summary."""

from typing import get_args

import click

from corecall import Context, User
from corecall.cli import options
from corecall.cli.excerpts import print_explanation
from corecall.cli.metadata import metadata_option
from corecall.cli.output import print_json, say, table
from corecall.handles.stream import DEFAULT_BUDGET
from corecall.prompt.formats import Format
from corecall.prompt.request import Strategy

_BAR = 40


@click.command()
@click.argument("query", required=False)
@click.option("--budget", type=int, default=DEFAULT_BUDGET, show_default=True, help="In tokens.")
@options.session
@click.option("--system", help="Your system prompt.")
@click.option("--strategy", type=click.Choice(get_args(Strategy)), default="hybrid")
@click.option("--format", type=click.Choice(get_args(Format)), default="chat", help="For --json.")
@click.option("--now", metavar="TIME", help='Anchors phrases such as "last week".')
@metadata_option("--recall-metadata", "Recall only messages with this value.")
@click.option("--receipt", is_flag=True, help="Also show what went in, and what was left out.")
@click.option("--explain", metavar="ID", help="Say why this message is in the prompt, or is not.")
@options.as_of
@options.as_json
@options.with_user()
def context(
    user: User,
    query: str | None,
    budget: int,
    session: str | None,
    system: str | None,
    strategy: Strategy,
    format: Format,
    now: str | None,
    recall_metadata: dict[str, object],
    receipt: bool,
    explain: str | None,
    as_json: bool,
) -> None:
    """Build the prompt for QUERY. Without one, the stored session continues."""
    built = user.context(
        query,
        budget=budget,
        session=session,
        system=system,
        strategy=strategy,
        format=format,
        now=now,
        recall_metadata=recall_metadata,
        explain=explain,
    )
    if as_json:
        print_json(built)
        return
    say(built.text)
    if receipt:
        say()
        print_tokens(built)
        say()
        entries = (*built.receipt.included, *built.receipt.left_out)
        rows = (("in" if e.included else "out", e.part, e.id, e.tokens, e.reason) for e in entries)
        table(("", "part", "id", "tokens", "reason"), rows)
    if explained := built.receipt.explained:
        say()
        print_explanation(explained)


@click.command()
@click.option("--budget", type=int, default=300, show_default=True, help="In tokens.")
@options.session
@options.as_json
@options.with_user()
def summarize(user: User, budget: int, session: str | None, as_json: bool) -> None:
    """Summarise a session."""
    summary = user.summarize(session, budget=budget)
    if as_json:
        print_json({"summary": summary})
    else:
        say(summary)


def print_tokens(built: Context) -> None:
    receipt = built.receipt
    for part, tokens in receipt.tokens.items():
        say(f"{part:<9}{tokens:>6}  {'#' * round(_BAR * tokens / built.tokens)}".rstrip())
    say(f"{'total':<9}{built.tokens:>6}  of {receipt.budget}, counted with {receipt.counter}")
