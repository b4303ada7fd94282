"""Lets two scopes of one user each have a session of the same name.

A session holds one scope's records. When its name is taken by a scope that is out of sight, the
newcomer's session is stored under that name with a suffix, and callers go on using the plain name.
"""

from corecall.memory.records import values
from corecall.memory.records.base import Message, Note, Tombstone, scope_id, session_id
from corecall.memory.view import View

_SUFFIX = 9  # "#" and eight digits of a hash.


def stored_name(view: View, name: str, scope: str | None) -> str:
    """What the scope's session is stored as. A name that this returned comes back unchanged."""
    suffixed = _suffixed(name, scope)
    if _holder(view, suffixed) == scope_id(scope):
        return suffixed
    holder = _holder(view, name)
    return name if holder is None or view.scopes is None or holder in view.scopes else suffixed


def given_name(stored: str, scope: str | None) -> str:
    """What the scope calls a session that is stored under this name."""
    plain = stored[:-_SUFFIX]
    return plain if "#" in stored and _suffixed(plain, scope) == stored else stored


def _suffixed(name: str, scope: str | None) -> str:
    digest = values.derived_id("namesake", scope, name)[: _SUFFIX - 1]
    return f"{name[: values.MAX_NAME - _SUFFIX]}#{digest}"


def _holder(view: View, name: str) -> str | None:
    """The id of the scope that last wrote to a session, even if that is retracted or forgotten."""
    for model in (Message, Note):
        if rows := view.database.query(
            f"SELECT r.scope FROM {view.table('parent')} "
            "WHERE r.stream = ? AND r.kind = ? AND r.parent = ? ORDER BY r.at DESC LIMIT 1",
            (view.stream, model.kind, session_id(name)),
        ):
            return str(rows[0][0])
    forgotten = view.read(Tombstone, parent=session_id(name), newest_first=True, limit=1)
    return forgotten[0].holder if forgotten else None
