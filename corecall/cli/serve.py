"""The command that serves a store over HTTP."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from corecall import Memory
from corecall.cli import options


@click.command()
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
    """Serve the JSON API."""
    from corecall.server import process
    from corecall.server.access import Access, read_tokens
    from corecall.server.app import create_app

    known = ({} if token is None else {token: None}) | (read_tokens(tokens) if tokens else {})
    access = Access(tokens=known, hosts=allow_host, origins=allow_origin)
    listener, url = process.listen(host, port, access)
    with listener:
        opener().close()  # A bad store is then one line here, and not a traceback in each worker.
        app = partial(create_app, opener, access=access, max_body=max_body << 20)
        click.echo(f"Serving on {url}")
        process.run(app, listener, workers=workers, grace=grace, quiet=quiet)
