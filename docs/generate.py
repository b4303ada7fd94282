"""Writes the API and command references from the docstrings: python -m docs.generate"""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import click
from pydantic import BaseModel

from corecall.cli import cli
from corecall.types import Record

REFERENCE = Path(__file__).with_name("reference")
MODULES = [
    "corecall",
    "corecall.aio",
    "corecall.bench",
    "corecall.integrations",
    "corecall.integrations.langchain",
    "corecall.integrations.openai_agents",
    "corecall.integrations.pydantic_ai",
    "corecall.runs",
    "corecall.tools",
    "corecall.transfer",
    "corecall.types",
]

# Callers are handed these, and never build one.
_HANDED = r"\.(types|bench)\.|(Context|Re(port|quest)|Status|Session|Task|Turn|User|World)$"
# What the store asks of a record, and callers should not.
_UNLISTED = {"changed", "content", "fingerprint", "label", "parent", "searchable"}
_NOTICE = "<!-- Made by `make docs`. Edit the docstrings, not this page. -->"


def exports(module: str) -> dict[str, Any]:
    loaded = import_module(module)
    return {f"{module}.{name}": getattr(loaded, name) for name in sorted(loaded.__all__)}


def parameters(function: Any) -> str:
    """Names, kinds and defaults. Types are left out, since their spelling varies."""
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"=<[^>]*>", "=...", text)


def heading(name: str, value: Any) -> str:
    """The name, with its parameters if it is a function or a class that callers build."""
    if not inspect.isclass(value):
        return name + parameters(value)
    handed = re.search(_HANDED, name) or Protocol in value.__bases__
    return name + (parameters(value.__init__) if "__init__" in _own(value) and not handed else "")


def members(kind: type) -> dict[str, Any]:
    """The public fields (as None), properties and methods, by name with any parameters."""
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind)]
    else:
        fields = list(kind.model_fields) if issubclass(kind, BaseModel) else []
    found = {}
    for name, value in sorted((_own(kind) | dict.fromkeys(fields)).items()):
        if name.startswith("_") or (issubclass(kind, Record) and name in _UNLISTED):
            continue
        if name in fields or isinstance(value, property | cached_property):
            found[name] = value
        elif inspect.isroutine(value):
            found[name + parameters(getattr(kind, name))] = getattr(kind, name)
    return found


def commands(name: str, command: click.Command) -> Iterator[tuple[str, click.Command]]:
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for inner in command.list_commands(context):
            yield from commands(f"{name} {inner}", command.get_command(context, inner))


def api_page() -> str:
    parts = ["# Python API", _NOTICE, "Every module that is not listed here is private."]
    for module in MODULES:
        parts += [f"## {module}", inspect.getdoc(import_module(module))]
        for name, value in exports(module).items():
            short = name.removeprefix(f"{module}.")
            call = heading(name, value).removeprefix(f"{module}.")
            parts += [f"### {short}", f"`{call}`" * (call != short), _doc(value)]
            if inspect.isclass(value):
                parts += _class_parts(value, brief=module == "corecall.aio")
    return "\n\n".join(filter(None, parts)) + "\n"


def commands_page() -> str:
    """Options that many commands share are given once, at the top."""
    every = dict(commands("corecall", cli))
    options = {name: _options(command) for name, command in every.items()}
    rows = [row for each in options.values() for row in each]
    shared = [row for row in dict.fromkeys(rows) if rows.count(row) > 5]
    parts = ["# Commands", _NOTICE, "## Shared options", _table(shared)]
    for name, command in list(every.items())[1:]:
        usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))])
        common = [
            f"`{flags.split()[0]}`" for flags, text in options[name] if (flags, text) in shared
        ]
        parts += [
            f"## {name}",
            f"`{usage}`",
            inspect.cleandoc(command.help or "").replace("\b\n", ""),
        ]
        parts += [_table([row for row in options[name] if row not in shared])]
        parts += [f"Shared options: {', '.join(common)}." * bool(common)]
    return "\n\n".join(filter(None, parts)) + "\n"


PAGES = {REFERENCE / "api.md": api_page, REFERENCE / "commands.md": commands_page}


def _own(kind: type) -> dict[str, Any]:
    ours = [base for base in kind.__mro__ if base.__module__.startswith("corecall")]
    return {name: value for base in reversed(ours) for name, value in vars(base).items()}


def _doc(value: Any) -> str:
    return inspect.cleandoc(value.__doc__ or "") if value else ""


def _class_parts(kind: type, *, brief: bool) -> list[str]:
    """With `brief`, methods are only named: an async one means what its twin does."""
    listed = members(kind)
    named = [name for name, value in listed.items() if brief or not _doc(value)]
    described = (
        f"- `{name}`: {' '.join(_doc(value).split())}"
        for name, value in listed.items()
        if name not in named
    )
    names = ", ".join(f"`{name.partition('(')[0] if brief else name}`" for name in named)
    return [names and f"Has {names}.", "\n".join(described)]


def _options(command: click.Command) -> list[tuple[str, str]]:
    context = click.Context(command)
    options = (each for each in command.params if isinstance(each, click.Option))
    return list(filter(None, (option.get_help_record(context) for option in options)))


def _table(options: list[tuple[str, str]]) -> str:
    cells = ([cell.replace("|", r"\|") for cell in option] for option in options)
    rows = [f"| `{flags}` | {' '.join(text.split())} |" for flags, text in cells]
    return "\n".join(["| Option | Meaning |", "| --- | --- |", *rows]) if rows else ""


if __name__ == "__main__":
    for path, write in PAGES.items():
        path.write_text(write(), "utf-8")
