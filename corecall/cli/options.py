"""The options that commands share, and the store or user that they name."""

import contextlib
import functools
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from corecall import LLM, InputError, Memory
from corecall.cli.opening import NEED_NO_MODEL, embedder_setting, open_memory
from corecall.handles.owner import Owner
from corecall.memory.records import values
from corecall.memory.store import APPLICATION

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def filled(context: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    """Refuses a blank value before the store is opened, which may create it."""
    what = "user id" if parameter.name == "user" else parameter.name
    return None if text is None else values.text(text, str(what))


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
as_of = click.option("--as-of", metavar="VERSION|TIME", help="Look at the past.")
scope = click.option(
    "--scope", envvar="CORECALL_SCOPE", callback=filled, help="A project or a tenant."
)
session = click.option("--session", callback=filled, help='The conversation.  [default: "default"]')
user_id = click.option(
    "--user", envvar="CORECALL_USER", required=True, callback=filled, help="The user's id."
)
yes = click.option("--yes", is_flag=True, help="Do not ask first.")

MODEL_OPTIONS = (
    click.option(
        "--embedder",
        envvar="CORECALL_EMBEDDER",
        help="A sentence-transformers name or folder, or a URL.  [default: the store's own]",
    ),
    click.option(
        "--vectors",
        envvar="CORECALL_VECTORS",
        default="exact",
        help="exact, chroma, or a Chroma server's URL.",
    ),
    click.option(
        "--models",
        envvar="CORECALL_MODELS",
        type=click.Path(path_type=Path),
        help="A folder that `corecall download` filled.",
    ),
    click.option(
        "--offline", envvar="CORECALL_OFFLINE", is_flag=True, help="Fail if a model is missing."
    ),
)
STORE_OPTIONS = (
    click.option(
        "--db", envvar="CORECALL_DB", required=True, help="A file, or a postgresql:// URL."
    ),
    *MODEL_OPTIONS,
    click.option(
        "--embedder-model", envvar="CORECALL_EMBEDDER_MODEL", help="The model at --embedder's URL."
    ),
    click.option("--query-prefix", envvar="CORECALL_QUERY_PREFIX", help="For the embedder."),
    click.option("--passage-prefix", envvar="CORECALL_PASSAGE_PREFIX", help="For the embedder."),
    click.option(
        "--reranker", envvar="CORECALL_RERANKER", help="A cross-encoder's name or folder."
    ),
    click.option(
        "--llm",
        envvar="CORECALL_LLM",
        metavar="URL",
        help="An OpenAI-compatible endpoint for capture and summaries.",
    ),
    click.option("--llm-model", envvar="CORECALL_LLM_MODEL", help="The model to ask for there."),
)
_EMBEDDER_NAMES = ("embedder", "embedder_model", "query_prefix", "passage_prefix")
_STORE_NAMES = ("db", "vectors", "models", "offline", "reranker", "llm", "llm_model")


def combined(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda c, d: d(c), reversed(decorators), command)


def with_opener(command: Command) -> Command:
    """Adds the store's options. The command's first argument opens it, and can be pickled."""

    @combined(*STORE_OPTIONS)
    @functools.wraps(command)
    def run(**given: Any) -> Any:
        options = {name: given.pop(name) for name in _STORE_NAMES}
        options["embedder"] = embedder_setting(*map(given.pop, _EMBEDDER_NAMES))
        options["needs_models"] = click.get_current_context().command.name not in NEED_NO_MODEL
        return command(functools.partial(_open, **options), **given)

    return run


def with_memory(*, create: bool = False, background: bool = False) -> Decorator:
    """The command's first argument is the open `Memory`. Only `create` lets it make a store."""

    def decorate(command: Command) -> Command:
        @with_opener
        @functools.wraps(command)
        def run(opener: Callable[..., Memory], /, **given: Any) -> Any:
            with opener(create=create, background=background) as memory:
                return command(memory, **given)

        return run

    return decorate


def with_user(*, create: bool = False) -> Decorator:
    """The command's first argument is the `User`, in the past if it also takes `as_of`."""

    def decorate(command: Command) -> Command:
        @user_id
        @scope
        @with_memory(create=create)
        @functools.wraps(command)
        def run(memory: Memory, /, user: str, scope: str | None, **given: Any) -> Any:
            return _call(command, memory.user(user, scope=scope), given)

        return run

    return decorate


def with_world(*, create: bool = False) -> Decorator:
    """The command's first argument is the `World`, in the past if it also takes `as_of`."""

    def decorate(command: Command) -> Command:
        @scope
        @with_memory(create=create)
        @functools.wraps(command)
        def run(memory: Memory, /, scope: str | None, **given: Any) -> Any:
            return _call(command, memory.world.in_scope(scope), given)

        return run

    return decorate


def as_batch(command: Command) -> Command:
    """Lets a command that writes name its agent, and the version that the agent last read."""

    @click.option("--agent", help="Who is making the change.")
    @click.option("--base", type=int, help="Fail if its key has changed since this version.")
    @functools.wraps(command)
    def run(owner: Owner, /, agent: str | None, base: int | None, **given: Any) -> Any:
        if agent is None and base is None:
            return command(owner, **given)
        version = owner.version if base is None else base
        with (
            # An id means nothing until it is committed, so it is not printed before.
            contextlib.redirect_stdout(io.StringIO()) as printed,
            owner.batch(version, agent=agent or APPLICATION) as batch,
        ):
            command(batch, **given)
        click.echo(printed.getvalue(), nl=False)
        return None

    return run


def with_owner(command: Command) -> Command:
    """The command's first argument is a user or, with --world, the world."""

    @click.option("--user", envvar="CORECALL_USER", help="The user's id.")
    @click.option("--world", is_flag=True, help="The world, and not a user.")
    @scope
    @with_memory()
    @functools.wraps(command)
    def run(
        memory: Memory, /, user: str | None, world: bool, scope: str | None, **given: Any
    ) -> Any:
        if not world and user is None:
            raise InputError("Give --user ID or --world.")
        owner: Owner = memory.world if world else memory.user(user or "")
        return command(owner.in_scope(scope), **given)

    return run


def confirm(question: str, yes: bool) -> None:
    if not yes:
        try:
            click.confirm(question, abort=True, err=True)
        except click.Abort:
            raise InputError("Nothing was erased. Answer y, or give --yes.") from None


def point(text: str) -> int | str:
    """A version if it is all digits, and otherwise a time."""
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else text


def _call(command: Command, owner: Owner, given: dict[str, Any]) -> Any:
    past = given.pop("as_of", None)
    return command(owner.as_of(point(past)) if past else owner, **given)


def _open(db: str, llm: str | None, llm_model: str | None, **options: Any) -> Memory:
    key = os.environ.get("CORECALL_LLM_KEY")
    model = LLM(llm, model=llm_model, api_key=key) if llm else None
    return open_memory(db, llm=model, **options)
