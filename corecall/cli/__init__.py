"""The `corecall` command."""

import sys
from importlib import import_module

import click

from corecall.cli.output import one_line, show_warnings_plainly, without_password
from corecall.errors import CorecallError

# Each command's module, imported only when it runs.
_COMMANDS = {
    "add": "remember",
    "prefer": "remember",
    "correct": "remember",
    "edit": "remember",
    "pin": "remember",
    "unpin": "remember",
    "confirm": "remember",
    "remove": "remember",
    "thread": "remember",
    "withheld": "withheld",
    "restore": "withheld",
    "on-forget": "withheld",
    "state": "remember",
    "recapture": "recapture",
    "task": "task",
    "session": "session",
    "world": "world",
    "context": "context",
    "summarize": "context",
    "log": "past",
    "diff": "past",
    "verify": "past",
    "forget": "forget",
    "erase": "forget",
    "reindex": "indexes",
    "download": "indexes",
    "demo": "demo",
    "search": "query",
    "history": "query",
    "users": "query",
    "sessions": "query",
    "stats": "query",
    "import": "transfer",
    "export": "transfer",
    "backup": "transfer",
    "compact": "indexes",
    "runs": "runs",
    "copy": "transfer",
    "bench": "bench",
    "mcp": "serve",
    "serve": "serve",
    "ui": "serve",
    "connect": "connect",
    "hook": "hook",
    "hook-resident": "connect",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS.keys() - {"hook-resident"})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = vars(import_module(f"corecall.cli.{_COMMANDS[cmd_name]}"))
        return next(
            c for c in module.values() if isinstance(c, click.Command) and c.name == cmd_name
        )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="corecall")
def cli() -> None:
    """Memory for LLM agents, within a hard token budget. Try `corecall demo`."""


def main() -> None:
    """Every expected failure is one line on standard error, and a non-zero exit."""
    show_warnings_plainly()
    try:
        sys.exit(cli.main(prog_name="corecall", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("Stopped.", 130)
    except (CorecallError, OSError) as error:
        _fail(str(error), 1)


def _fail(message: str, status: int) -> None:
    # A URL given in the wrong place, such as a file's, is quoted in the error.
    click.echo(f"Error: {without_password(one_line(message))}", err=True)
    sys.exit(status)
