"""Erases what users ask to have forgotten, in a store that is set to do so."""

from collections.abc import Callable
from typing import Literal

from corecall.memory.changes import withholding
from corecall.memory.records.withholding import ANSWERED, Withholding
from corecall.memory.store import APPLICATION, Store
from corecall.memory.view import View

OnForget = Literal["withhold", "erase"]

_SETTING = "on_forget"


def on_forget(store: Store) -> OnForget:
    return "erase" if store.setting(_SETTING) == "erase" else "withhold"


def set_on_forget(store: Store, choice: OnForget) -> None:
    """It is kept in the store, so that every process does the same."""
    if choice != on_forget(store):
        store.set_setting(_SETTING, choice)


def erase_step(store: Store, clean_up: Callable[[int], object], view: View, after: int) -> int:
    """A background job, which erases what was withheld after a version."""
    new = [each for each in view.read(Withholding, parent=ANSWERED) if each.version > after]
    if new and on_forget(store) == "erase":
        with store.derive(view, actor=APPLICATION) as draft:
            for record in new:
                if draft.get(Withholding, record.id):  # It may have been restored meanwhile.
                    withholding.erase(draft, record)
        if draft.erasures:
            clean_up(view.stream)
    return view.version
