"""The public API is recorded, so that a change shows in review. A released line may only grow.

To record it again: python -m tests.test_public_api > tests/public_api.txt
"""

import dataclasses
import inspect
import re
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Protocol

import click
from pydantic import BaseModel

from corecall.cli import cli
from corecall.server.app import create_app
from corecall.server.proxy import Proxy
from corecall.server.upstream import Upstream
from corecall.types import Record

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
HANDED = r"\.(types|bench)\.|(Context|Re(port|quest)|Status|Session|Task|Turn|User|World)$"
# What the store asks of a record, and callers should not.
UNLISTED = {"changed", "content", "depends_on", "fingerprint", "label", "parent", "searchable"}


def parameters(function):
    """Names, kinds and defaults. Types are left out, since their spelling varies."""
    signature = inspect.signature(function)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"=<[^>]*>", "=...", text)


def members(name, kind):
    if dataclasses.is_dataclass(kind):
        fields = [field.name for field in dataclasses.fields(kind)]
    else:
        fields = list(kind.model_fields) if issubclass(kind, BaseModel) else []
    ours = [base for base in kind.__mro__ if base.__module__.startswith("corecall")]
    own = {member: value for base in reversed(ours) for member, value in vars(base).items()}
    built = "__init__" in own and not (re.search(HANDED, name) or Protocol in kind.__bases__)
    yield name + (parameters(kind.__init__) if built else "")
    for member, value in sorted((own | dict.fromkeys(fields)).items()):
        if member.startswith("_") or (issubclass(kind, Record) and member in UNLISTED):
            continue
        if member in fields or isinstance(value, property | cached_property):
            yield f"{name}.{member}"
        elif inspect.isroutine(value):
            yield f"{name}.{member}{parameters(getattr(kind, member))}"


def commands(name, command):
    flags = sorted(flag for p in command.params if isinstance(p, click.Option) for flag in p.opts)
    arguments = [p.name.upper() for p in command.params if isinstance(p, click.Argument)]
    yield " ".join([name, *arguments, *flags])
    if isinstance(command, click.Group):
        for inner in command.list_commands(None):
            yield from commands(f"{name} {inner}", command.get_command(None, inner))


def routes():
    app = create_app(lambda: None, proxy=Proxy(Upstream("http://localhost/v1")))
    for path, methods in sorted(app.openapi()["paths"].items()):
        for method, route in sorted(methods.items()):
            names = sorted(p["name"] for p in route.get("parameters", ()) if p["in"] != "path")
            yield " ".join([method.upper(), path, *names])


def describe():
    for module in map(import_module, MODULES):
        for short in sorted(module.__all__):
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            yield from (
                members(name, value) if inspect.isclass(value) else [name + parameters(value)]
            )
    yield from commands("corecall", cli)
    yield from routes()


def test_the_public_api_is_as_recorded():
    recorded = Path(__file__).with_name("public_api.txt").read_text("utf-8")
    assert list(describe()) == recorded.splitlines()


if __name__ == "__main__":
    print(*describe(), sep="\n")
