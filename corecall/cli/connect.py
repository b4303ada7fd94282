"""The `connect` command, and the resident process behind the hooks that it sets up."""

import difflib
import getpass
import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from platformdirs import user_data_path

from corecall import CorecallError, Memory
from corecall.cli import options
from corecall.cli.output import safe, say, without_password
from corecall.cli.remember import add
from corecall.coding import client, resident, settings
from corecall.coding.events import HookEvent
from corecall.coding.hooks import Hooks
from corecall.errors import missing_extra
from corecall.transfer.readers.identity import fingerprint

_BUDGET = 800

_budget = click.option(
    "--budget",
    type=click.IntRange(100),
    default=_BUDGET,
    show_default=True,
    help="The most tokens given with a prompt. A session's start gets twice as many.",
)
_idle = click.option(
    "--idle",
    type=click.FloatRange(1),
    default=3600,
    show_default=True,
    help="Seconds that the store stays open after the last event.",
)
_FOR_THE_HOOK = ("budget", "idle")
_NEXT = {
    "claude-code": "It has a memory from its next session on.",
    "codex": "Codex runs new hooks only once you trust them: start it, and review them in /hooks.",
}


def _default_store() -> str:
    return str(user_data_path("corecall") / "memory.db")


_DEFAULTS = {"db": _default_store, "user": getpass.getuser}


def _with_defaults(command: click.Command) -> click.Command:
    """Unlike the other commands, it works without being told a store and a user."""
    for option in command.params:
        if option.name in _DEFAULTS:
            option.required, option.default = False, _DEFAULTS[option.name]
    return command


@_with_defaults
@click.command()
@click.argument("host", type=click.Choice(list(settings.HOSTS)))
@click.option("--undo", is_flag=True, help="Take Corecall out of the settings. The store is kept.")
@click.option("--dry-run", is_flag=True, help="Only show the change.")
@_budget
@_idle
@options.user_id
@options.scope
@options.with_opener
def connect(
    opener: Callable[..., Memory], host: str, undo: bool, dry_run: bool, user: str, **_: Any
) -> None:
    """Give Claude Code or Codex a memory, by adding hooks and an MCP server to its settings.

    --db defaults to a file in your data folder, and --user to your login name. Each repository is
    a scope, unless --scope names one for all.
    """
    chosen = settings.HOSTS[host]()
    if not (undo or find_spec("mcp")):
        raise CorecallError(missing_extra("The MCP server", "mcp"))
    given = _given(click.get_current_context())
    for_hook = [word for name in _FOR_THE_HOOK for word in given.pop(name, ())]
    shared = [word for words in given.values() for word in words]
    changes = settings.changes(chosen, None if undo else shared, for_hook)
    for change in changes:
        _show(change)
    if dry_run:
        say("Nothing was changed." if changes else "There is nothing to change.")
        return
    store = given["db"][0].removeprefix("--db=")
    if not undo:
        if store == _default_store():
            Path(store).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with opener(create=True, background=False) as memory:  # A bad option is refused here.
            memory.user(user)
    for change in changes:
        change.apply()
    if undo:
        client.stop_residents()
        say(f"{chosen.title} {'is no longer' if changes else 'was not'} connected.", bold=True)
        return
    state = "connected" if changes else "already connected"
    say(f"{chosen.title} is {state} to {without_password(store)}, as the user {user}.", bold=True)
    if changes:
        say(_NEXT[host])


def _given(context: click.Context) -> dict[str, list[str]]:
    """The options to pass on, with full paths, since a host has its own folder and environment."""
    found = {}
    for option in context.command.params:
        name = option.name or ""
        value, flag = context.params[name], option.opts[0]
        is_default = context.get_parameter_source(name) is ParameterSource.DEFAULT
        if name in ("host", "undo", "dry_run") or value is False:
            continue
        if is_default and name not in _DEFAULTS:
            continue
        is_folder = name in ("embedder", "reranker") and Path(value).is_dir()
        if name in ("db", "models") or is_folder:
            value = client.full_location(str(value))
        found[name] = [flag if value is True else f"{flag}={value}"]
    return found


def _show(change: settings.FileChange) -> None:
    """Without the lines around it, which may hold the user's keys."""
    say(str(change.path), bold=True)
    before, after = change.before.splitlines(), change.after.splitlines()
    # A comma that only joins an old line to a new one is no change to that line.
    a, b = ([line.removesuffix(",") for line in lines] for lines in (before, after))
    for kind, old, old_end, new, new_end in difflib.SequenceMatcher(a=a, b=b).get_opcodes():
        for line in before[old:old_end] if kind != "equal" else ():
            click.secho(safe(f"- {without_password(line)}"), fg="red")
        for line in after[new:new_end] if kind != "equal" else ():
            click.secho(safe(f"+ {without_password(line)}"), fg="green")


@click.command("hook-resident", hidden=True)
@click.argument("name")
@_budget
@_idle
@options.user_id
@options.scope
@options.with_opener
def hook_resident(
    opener: Callable[..., Memory], name: str, budget: int, idle: float, user: str, scope: str | None
) -> None:
    """Answer the events that `hook` passes on. It starts this by itself."""

    def hooks(memory: Memory) -> Hooks:
        return Hooks(memory.user(user, scope=scope), budget)

    resident.serve(client.Address(name), opener, hooks, idle)


def store_words(data: bytes, db: str, for_add: Sequence[str]) -> None:
    """The same words at the same point in the host's log are a retry, and are stored once."""
    event = HookEvent.parse(data)
    role, text = ("user", event.users_words) if event.prompt else ("assistant", event.reply)
    if not text:
        return
    log = Path(event.transcript_path or "")
    id = fingerprint(log.stat().st_size if log.is_file() else 0, role, text).hex()
    given = ["--db", db, "--role", role, "--session", event.session, "--id", id, *for_add]
    try:
        with redirect_stdout(io.StringIO()):  # The host would show the model whatever is printed.
            add.main([*given, "--", text], standalone_mode=False)
    except click.UsageError as error:
        raise CorecallError(error.format_message()) from None
