"""What a token is bound to, and the file that says so. No error here quotes that file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corecall.errors import InputError
from corecall.memory.databases.live_files import refuse_live
from corecall.memory.records import values

Terms = str | dict[str, Any] | None
"""A token's value in the file: its one user, an object that binds it, or null for no limit."""

_EXAMPLE = '{"users": ["ada"], "scopes": ["acme"], "read_only": true}'


@dataclass(frozen=True)
class Caller:
    """`users` and `scopes` are all that it may reach, or None where there is no limit.

    None among the scopes stands for a user's data that has no scope.
    """

    users: frozenset[str] | None = None
    scopes: frozenset[str | None] | None = None
    read_only: bool = False


def read_tokens(path: Path) -> dict[str, Terms]:
    refuse_live(path)
    try:
        tokens = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        tokens = None
    if not (tokens and isinstance(tokens, dict)) or not all(
        isinstance(terms, str | dict | None) for terms in tokens.values()
    ):
        raise InputError(
            f'{path} must hold JSON like {{"TOKEN": "USER ID"}}. In place of the id, null is for '
            f"all users, and {_EXAMPLE} binds the token to those."
        )
    for number, terms in enumerate(tokens.values(), 1):
        try:
            caller_for(terms)
        except InputError as error:
            raise InputError(f"Token {number} in {path}: {error}") from None
    return tokens


def caller_for(terms: Terms) -> Caller:
    """Strict, since a misspelt or empty limit would otherwise be no limit at all."""
    if terms is None:
        return Caller()
    if isinstance(terms, str):
        return Caller(users=frozenset([values.name(terms, "user id of a token")]))
    if not terms or terms.keys() - {"users", "scopes", "read_only"}:
        raise InputError(f"Bind it with some of these fields, and no others: {_EXAMPLE}.")
    if not isinstance(read_only := terms.get("read_only", False), bool):
        raise InputError('"read_only" must be true or false.')
    return Caller(_names(terms, "users", str), _names(terms, "scopes", str, type(None)), read_only)


def _names(terms: dict[str, Any], field: str, *kinds: type) -> frozenset[Any] | None:
    if field not in terms:
        return None
    names = terms[field]
    if not (names and isinstance(names, list) and all(isinstance(name, kinds) for name in names)):
        raise InputError(f'"{field}" must be a list of one or more names. Omit it for no limit.')
    return frozenset(name if name is None else values.name(name, "name") for name in names)
