"""The public API is recorded, so that a change shows in review. A released line may only grow.

`make docs` records it again.
"""

import inspect
from pathlib import Path

import click

from corecall.cli import cli
from corecall.server.app import create_app
from corecall.server.proxy import Proxy
from corecall.server.upstream import Upstream
from docs.generate import MODULES, commands, exports, heading, members


def names():
    for module in MODULES:
        for name, value in exports(module).items():
            yield heading(name, value)
            if inspect.isclass(value):
                yield from (f"{name}.{member}" for member in members(value))


def usages():
    for name, command in commands("corecall", cli):
        flags = sorted(
            flag for p in command.params if isinstance(p, click.Option) for flag in p.opts
        )
        arguments = [p.name.upper() for p in command.params if isinstance(p, click.Argument)]
        yield " ".join([name, *arguments, *flags])


def routes():
    app = create_app(lambda: None, proxy=Proxy(Upstream("http://localhost/v1")))
    for path, methods in sorted(app.openapi()["paths"].items()):
        for method, route in sorted(methods.items()):
            names = sorted(p["name"] for p in route.get("parameters", ()) if p["in"] != "path")
            yield " ".join([method.upper(), path, *names])


def describe():
    return [*names(), *usages(), *routes()]


def test_the_public_api_is_as_recorded():
    recorded = Path(__file__).with_name("public_api.txt").read_text("utf-8")
    assert describe() == recorded.splitlines()


if __name__ == "__main__":
    print(*describe(), sep="\n")
