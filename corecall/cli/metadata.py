"""The options that give metadata, to store with messages or to filter them by."""

import json

import click

from corecall.cli.options import Decorator


def metadata_option(flag: str, help: str) -> Decorator:
    """The command gets a dict, which is empty if the flag was not given."""
    return click.option(
        flag,
        multiple=True,
        metavar="KEY=VALUE",
        callback=_pairs,
        help=f"{help} VALUE is JSON, or else text. Can be repeated.",
    )


def _pairs(
    context: click.Context, parameter: click.Parameter, given: tuple[str, ...]
) -> dict[str, object]:
    wanted: dict[str, object] = {}
    for pair in given:
        key, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"Write KEY=VALUE, such as ticket=8, not {pair!r}.")
        if key in wanted:
            raise click.BadParameter(f"{key!r} is given twice, and a message has one value for it.")
        wanted[key] = _value(value)
    return wanted


def _value(text: str) -> object:
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return text
