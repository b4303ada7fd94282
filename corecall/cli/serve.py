"""The commands that serve a store: over HTTP, to a browser, and to an MCP host."""

import asyncio
import os
import sys
import threading
import webbrowser
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlencode

import click

from corecall import CorecallError, InputError, Memory
from corecall.cli import options
from corecall.errors import missing_extra
from corecall.handles.stream import DEFAULT_BUDGET

_INSPECTOR_PORT = 8421

_who_may_call = options.combined(
    click.option("--token", envvar="CORECALL_TOKEN", show_envvar=True, help="A token for all."),
    click.option(
        "--tokens",
        envvar="CORECALL_TOKENS",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A JSON file of tokens, each bound to users, to scopes or to reading.",
    ),
    click.option("--allow-host", multiple=True, metavar="NAME", help="A name it is called by."),
)


@click.command()
@click.option(
    "--upstream",
    envvar="CORECALL_UPSTREAM",
    metavar="URL",
    help="The model server behind the proxy. Its key is CORECALL_UPSTREAM_KEY.",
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
@_who_may_call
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
@click.option("--verbose", is_flag=True, help="Also log each write, search, prompt and job.")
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
    verbose: bool,
) -> None:
    """Serve the JSON API and, with --upstream, a proxy that adds memory to a model's API."""
    from corecall.handles.options import Options
    from corecall.server import process
    from corecall.server.access import Access
    from corecall.server.app import create_app
    from corecall.server.proxy import Proxy
    from corecall.server.upstream import Upstream

    access = Access(tokens=_tokens(token, tokens), hosts=allow_host, origins=allow_origin)
    proxy = None
    if upstream is not None:
        model = Upstream(upstream, os.environ.get("CORECALL_UPSTREAM_KEY", "").strip() or None)
        proxy = Proxy(model, Options(budget=budget, on_error=on_error), allow_anonymous)
    listener, url = process.listen(host, port, access)
    with listener:
        opener().close()  # A bad store is then one line here, and not a traceback in each worker.
        app = partial(create_app, opener, access=access, proxy=proxy, max_body=max_body << 20)
        click.echo(f"Serving on {url}")
        level = "DEBUG" if verbose else "WARNING" if quiet else "INFO"
        process.run(app, listener, workers=workers, grace=grace, log_level=level)


@click.command()
@click.option("--user", envvar="CORECALL_USER", callback=options.filled, help="Start at this user.")
@options.scope
@click.option("--host", default="127.0.0.1", show_default=True, help="Others need a token.")
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"[default: {_INSPECTOR_PORT}, or a free one]"
)
@_who_may_call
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
    from corecall.server.access import Access
    from corecall.server.app import create_app
    from corecall.server.inspector import PUBLIC, ROUTERS

    access = Access(tokens=_tokens(token, tokens), hosts=allow_host)
    access.check_listening(host)
    # With no background work, looking at a store writes nothing to it.
    with opener(create=False, background=False) as memory:
        try:
            listener, url = process.listen(host, _INSPECTOR_PORT if port is None else port, access)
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
            process.run(app, listener, log_level="WARNING")


def _tokens(token: str | None, file: Path | None) -> dict[str, Any]:
    from corecall.server.tokens import read_tokens

    return ({} if token is None else {token: None}) | (read_tokens(file) if file else {})


def _fragment(user: str | None, scope: str | None) -> str:
    if user is None:
        return ""
    place = {"user": user} | ({} if scope is None else {"scope": scope})
    return "#" + urlencode(place, quote_via=quote, errors="surrogatepass")


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser over the terminal."""
    named = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    return named or sys.platform in ("darwin", "win32")


@click.command()
@click.option(
    "--budget",
    type=click.IntRange(100),
    default=2000,
    show_default=True,
    help="The most tokens in a tool's result.",
)
@click.option("--hooked", is_flag=True, help="Work beside the hooks that `connect` sets up.")
@options.user_id
@options.scope
@options.with_opener
def mcp(
    opener: Callable[..., Memory], budget: int, hooked: bool, user: str, scope: str | None
) -> None:
    """Serve one user's memory to an MCP host, over standard input and output."""
    if not find_spec("mcp"):
        raise CorecallError(missing_extra("The MCP server", "mcp"))
    from corecall.tools.mcp import create_server, serve_stdio
    from corecall.transfer.repositories import repository

    with opener() as memory:
        handle = memory.user(user, scope=scope or (repository(str(Path.cwd())) if hooked else None))
        asyncio.run(serve_stdio(create_server(handle, budget=budget, hooked=hooked)))
