"""The command that serves a store over HTTP."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import click

from corecall import Memory
from corecall.cli import options
from corecall.user import DEFAULT_BUDGET


@click.command()
@click.option(
    "--upstream",
    envvar="CORECALL_UPSTREAM",
    metavar="URL",
    help="The model server behind /v1/chat/completions. Its key is CORECALL_UPSTREAM_KEY.",
)
@click.option(
    "--budget",
    type=click.IntRange(1),
    default=DEFAULT_BUDGET,
    show_default=True,
    help="The most tokens in a prompt sent upstream.",
)
@click.option("--allow-anonymous", is_flag=True, help="Forward requests that name no user.")
@click.option(
    "--on-error",
    type=click.Choice(["raise", "warn"]),
    default="raise",
    show_default=True,
    help="If the store fails: answer 503, or forward without memory.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8420, show_default=True)
@click.option("--workers", type=click.IntRange(1, 256), default=1, show_default=True)
@click.option("--token", envvar="CORECALL_TOKEN", show_envvar=True, help="A token for all users.")
@click.option(
    "--tokens",
    envvar="CORECALL_TOKENS",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help='A JSON file of tokens, each limited to one user: {"TOKEN": "USER ID"}.',
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name it is called by.")
@click.option("--allow-origin", multiple=True, metavar="URL", help="A site that may call it.")
@click.option("--max-body", type=click.IntRange(1), default=16, show_default=True, help="In MiB.")
@click.option(
    "--grace",
    type=click.IntRange(0),
    default=60,
    show_default=True,
    help="Seconds that requests get to finish when it is stopped.",
)
@click.option("--quiet", is_flag=True, help="Do not log each request.")
@options.with_opener
def serve(
    opener: Callable[..., Memory],
    upstream: str | None,
    budget: int,
    allow_anonymous: bool,
    on_error: Literal["raise", "warn"],
    host: str,
    port: int,
    workers: int,
    token: str | None,
    tokens: Path | None,
    allow_host: tuple[str, ...],
    allow_origin: tuple[str, ...],
    max_body: int,
    grace: int,
    quiet: bool,
) -> None:
    """Serve the JSON API and, with --upstream, an OpenAI-compatible proxy that adds memory."""
    from corecall.integrations.exchange import Options
    from corecall.server import process
    from corecall.server.access import Access, read_tokens
    from corecall.server.app import create_app
    from corecall.server.proxy import Proxy
    from corecall.server.upstream import Upstream

    known = ({} if token is None else {token: None}) | (read_tokens(tokens) if tokens else {})
    access = Access(tokens=known, hosts=allow_host, origins=allow_origin)
    proxy = None
    if upstream is not None:
        model = Upstream(upstream, os.environ.get("CORECALL_UPSTREAM_KEY", "").strip() or None)
        proxy = Proxy(model, Options(budget=budget, on_error=on_error), allow_anonymous)
    listener, url = process.listen(host, port, access)
    with listener:
        opener().close()  # A bad store is then one line here, and not a traceback in each worker.
        app = partial(create_app, opener, access=access, proxy=proxy, max_body=max_body << 20)
        click.echo(f"Serving on {url}")
        process.run(app, listener, workers=workers, grace=grace, quiet=quiet)
