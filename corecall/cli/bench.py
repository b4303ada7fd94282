"""`corecall bench`: recall against tokens, on a data set or on a store's own conversations."""

import os
import pkgutil
import runpy
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from corecall import LLM, InputError, Memory
from corecall.cli import options
from corecall.cli.output import say
from corecall.cli.progress import ProgressBar
from corecall.memory.databases.live_files import belongs_to
from corecall.memory.records import values
from corecall.prompt.request import Strategy

if TYPE_CHECKING:
    from corecall.bench import Replay, Report

_FOR_DATA = ("data", "systems", "retention", "by_kind", "llm", "llm_model", "reranker")
_FOR_REPLAY = ("user", "strategy")


def _budgets(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not words or not all(word.isdecimal() and word[0] != "0" for word in words):
        raise click.BadParameter("write whole numbers above 0, such as 500,1000,2000.")
    return [int(word[:18]) for word in words]


def _writable(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Checked first, so that a long run does not end in a file that cannot be written."""
    suffix = ".svg" if option.name == "plot" else ".json"
    if path and path.suffix.lower() != suffix:
        raise click.BadParameter(f"its name must end in {suffix}.")
    if path and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise click.BadParameter(f"{path.parent} is not a folder that can be written.")
    return path


_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("data", required=False, type=click.Path(path_type=Path))
@click.option("--budgets", default="250,500,1000,2000,4000", show_default=True, callback=_budgets)
@click.option(
    "--system",
    "systems",
    multiple=True,
    help="hybrid, in_context, retrieval, stateless, last_turns, vectors, keywords, full_history, "
    "or your own as FILE.py:NAME or MODULE:NAME. Repeat it for several.  [default: all eight]",
)
@click.option("--target", default=0.8, show_default=True, help="The share to find a budget for.")
@click.option("--limit", type=int, help="The first N histories, or each user's last N turns (200).")
@click.option("--retention/--no-retention", default=True, help="Also plant preferences, to find.")
@click.option("--llm", metavar="URL", help="An OpenAI-compatible endpoint, to answer and judge.")
@click.option("--llm-model", envvar="CORECALL_LLM_MODEL", help="The model to ask for there.")
@click.option("--db", help="Replay this store's conversations, in place of DATA. It is only read.")
@click.option("--user", callback=options.filled, help="Replay only this user.")
@click.option(
    "--strategy", type=click.Choice(get_args(Strategy)), default="hybrid", help="To replay."
)
@click.option("--embedder", envvar="CORECALL_EMBEDDER", help="A sentence-transformers model.")
@click.option("--reranker", envvar="CORECALL_RERANKER", help="A cross-encoder's name or folder.")
@click.option(
    "--recall-tokens", type=int, help="A cap on recall. Without one it grows with the budget."
)
@options.combined(*options.MODEL_OPTIONS[2:])
@click.option("--cache", type=click.Path(path_type=Path), help="A folder for vectors and progress.")
@click.option("--no-cache", is_flag=True, help="Keep nothing between runs.")
@click.option("--restart", is_flag=True, help="Do not resume an interrupted run.")
@click.option("--by-kind", is_flag=True, help="Print every figure for each kind of question.")
@click.option("--plot", type=_OUTPUT, callback=_writable, help="Write a plot to this .svg file.")
@click.option("--save", type=_OUTPUT, callback=_writable, help="Write the JSON to this file.")
@options.as_json
def bench(plot: Path | None, save: Path | None, as_json: bool, **given: Any) -> None:
    """Measure how much of the needed evidence reaches the prompt, at each token budget.

    DATA is LoCoMo, LongMemEval or your own questions, as JSON or JSON Lines, plain or gzipped,
    or a folder of BEAM or MemoryCode. Without it, a small built-in set is used.
    """
    replaying = given["db"] is not None
    context = click.get_current_context()
    for option in context.command.params:
        typed = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if typed and option.name in (_FOR_DATA if replaying else _FOR_REPLAY):
            name = option.get_error_hint(context)
            raise InputError(f"{name} {'cannot be used with' if replaying else 'needs'} --db.")
    for path in filter(None, (given["data"], given["db"])):
        read = values.path(path, "input").resolve()
        for name, output in (("--save", save), ("--plot", plot)):
            if output and (output.resolve() == read or belongs_to(output, read)):
                raise InputError(f"{name} would overwrite {path}.")

    with ProgressBar() as meter:
        report, tables = _measure(given, partial(meter.show, "measuring"))
    try:
        say(report.json() if as_json else tables)
    finally:  # A closed pipe, as after `| head`, must not lose a long run.
        if save:
            save.write_text(f"{report.json()}\n", "utf-8")
        if plot:
            plot.write_text(report.svg(), "utf-8")


def _measure(given: dict[str, Any], progress: Any) -> "tuple[Report | Replay, str]":
    from corecall.bench import replay, run

    settings = {name: given[name] for name in ("embedder", "recall_tokens", "models", "offline")}
    shared = {
        "budgets": given["budgets"],
        "cache": False if given["no_cache"] else given["cache"] or True,
        "resume": not given["restart"],
        "progress": progress,
        "target": given["target"],
    }
    shared |= {} if given["limit"] is None else {"limit": given["limit"]}
    if given["db"] is not None:
        with Memory(given["db"], create=False, background=False, **settings) as memory:
            replayed = replay(memory, user=given["user"], strategy=given["strategy"], **shared)
        return replayed, replayed.table()

    if given["llm"]:
        key, model = os.environ.get("CORECALL_LLM_KEY"), given["llm_model"]
        if not model:
            raise InputError("--llm needs --llm-model, the name of the model to ask for.")
        shared["llm"] = LLM(given["llm"], model=model, api_key=key, calls_per_hour=None)
    if given["systems"]:
        shared["systems"] = [_system(name) for name in given["systems"]]
    report = run(
        given["data"],
        retention=given["retention"],
        options=settings | {"reranker": given["reranker"]},
        **shared,
    )
    return report, report.table(by_kind=given["by_kind"])


def _system(name: str) -> object:
    """A built-in system's name as it is, or the object that it points to. A class is called."""
    place, colon, attribute = name.rpartition(":")
    if not colon:
        return name
    in_file = place.endswith(".py")
    sys.path.append(str(Path(place).parent.absolute() if in_file else Path.cwd()))
    try:
        found = runpy.run_path(place)[attribute] if in_file else pkgutil.resolve_name(name)
        return found() if isinstance(found, type) else found
    except Exception as error:  # The caller's code.
        raise InputError(f"Cannot load {name}: {type(error).__name__}: {error}") from error
