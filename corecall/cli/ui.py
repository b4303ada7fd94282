"""The command that opens the inspector."""

import os
import sys
import threading
import webbrowser
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlencode

import click

from corecall import InputError, Memory
from corecall.cli import options

_PORT = 8421


@click.command()
@click.option("--user", envvar="CORECALL_USER", callback=options.filled, help="Start at this user.")
@options.scope
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need a token.")
@click.option("--port", type=click.IntRange(0, 65535), help=f"[default: {_PORT}, or a free one]")
@click.option("--token", envvar="CORECALL_TOKEN", show_envvar=True, help="A token for all users.")
@click.option(
    "--tokens",
    envvar="CORECALL_TOKENS",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help='A JSON file of tokens, each limited to one user: {"TOKEN": "USER ID"}.',
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name it is called by.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.with_opener
def ui(
    opener: Callable[..., Memory],
    user: str | None,
    scope: str | None,
    host: str,
    port: int | None,
    token: str | None,
    tokens: Path | None,
    allow_host: tuple[str, ...],
    no_browser: bool,
) -> None:
    """See what a store remembers, and why, in your browser."""
    from corecall.server import process
    from corecall.server.access import Access, read_tokens
    from corecall.server.app import create_app
    from corecall.server.inspector import PUBLIC, ROUTERS

    known = ({} if token is None else {token: None}) | (read_tokens(tokens) if tokens else {})
    access = Access(tokens=known, hosts=allow_host)
    access.check_listening(host)
    # With no background work, looking at a store writes nothing to it.
    with opener(create=False, background=False) as memory:
        try:
            listener, url = process.listen(host, _PORT if port is None else port, access)
        except InputError:
            if port is not None:
                raise
            listener, url = process.listen(host, 0, access)
        with listener:
            url += f"/{_fragment(user, scope)}"
            click.echo(f"The inspector is at {url}")
            click.echo("Press Ctrl-C to stop.", err=True)
            if not no_browser and _has_desktop():
                threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
            app = partial(create_app, memory, access=access, routers=ROUTERS, public=PUBLIC)
            process.run(app, listener, quiet=True)


def _fragment(user: str | None, scope: str | None) -> str:
    if user is None:
        return ""
    place = {"user": user} | ({} if scope is None else {"scope": scope})
    return "#" + urlencode(place, quote_via=quote, errors="surrogatepass")


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser over the terminal."""
    named = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    return named or sys.platform in ("darwin", "win32")
