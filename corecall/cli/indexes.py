"""Commands for the models and the indexes that they build."""

from collections.abc import Callable
from pathlib import Path

import click

from corecall import Memory
from corecall.cli import options
from corecall.cli.output import say
from corecall.compression import tokens
from corecall.retrieval import embedders


@click.command()
@options.with_opener
def reindex(opener: Callable[..., Memory]) -> None:
    """Rebuild every view and index from the log, with --embedder if it is to change."""
    with opener(create=False, background=False, reindex=True) as memory:
        say(f"Reindexed the world and {len(memory.users())} user(s).")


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
