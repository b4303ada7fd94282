"""The command that an MCP host starts."""

import asyncio
from collections.abc import Callable
from importlib.util import find_spec

import click

from corecall import CorecallError, Memory
from corecall.cli import options


@click.command()
@click.option(
    "--budget",
    type=click.IntRange(100),
    default=2000,
    show_default=True,
    help="The most tokens in a tool's result.",
)
@options.user_id
@options.scope
@options.with_opener
def mcp(opener: Callable[..., Memory], budget: int, user: str, scope: str | None) -> None:
    """Serve one user's memory to an MCP host, over standard input and output."""
    if not find_spec("mcp"):
        raise CorecallError("The MCP server needs an extra: pip install 'corecall[mcp]'.")
    from corecall.mcp_server import create_server, serve_stdio

    with opener() as memory:
        asyncio.run(serve_stdio(create_server(memory.user(user, scope=scope), budget=budget)))
