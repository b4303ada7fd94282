"""Every error and warning that the library raises."""

from collections.abc import Mapping


class CorecallError(Exception):
    """The root of every error that the library raises."""


class InputError(CorecallError, ValueError):
    """An argument or a file was refused. Nothing was changed."""


class NotFoundError(InputError):
    """No such message, item, task, key, run or version."""


class StoreError(CorecallError):
    """The store could not be opened, read or written."""


class ModelError(CorecallError):
    """A model or vocabulary could not be loaded, or failed."""


class BudgetError(InputError):
    """The parts that are never cut exceed the budget. `sizes` gives the tokens of each."""

    def __init__(self, budget: int, sizes: Mapping[str, int]) -> None:
        super().__init__(budget, dict(sizes))
        self.budget = budget
        self.sizes = dict(sizes)

    def __str__(self) -> str:
        parts = ", ".join(f"{name} {size}" for name, size in self.sizes.items())
        return (
            f"The parts that are never cut need {sum(self.sizes.values())} tokens ({parts}), "
            f"but the budget is {self.budget}. Raise the budget or shorten one of them."
        )


class ConflictError(CorecallError):
    """Another writer got there first. `keys` maps each contested key to who changed it."""

    def __init__(self, message: str, keys: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.keys = dict(keys or {})


class CorecallWarning(UserWarning):
    """The call went on in a reduced way, such as searching by keyword alone."""


def missing_extra(what: str, extra: str) -> str:
    """The message for a missing extra. Corecall is on no package index, so it names a clone."""
    return f"{what} needs the {extra} extra. In a clone of Corecall, run: pip install '.[{extra}]'"
