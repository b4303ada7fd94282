"""Turns the caller's pydantic models into JSON for a run's log, and back."""

import copy
import reprlib
from collections.abc import Iterable
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from corecall.errors import InputError
from corecall.memory.records import values
from corecall.memory.records.runs import Value

M = TypeVar("M", bound=BaseModel)


class Models(Generic[M]):
    """The classes allowed in one role, such as "event", by name. `option` is what lists them."""

    def __init__(self, classes: Iterable[type[M]], role: str, option: str) -> None:
        self._role, self._option = role, option
        self._classes: dict[str, type[M]] = {}
        for model in classes:
            if not (isinstance(model, type) and issubclass(model, BaseModel)):
                raise InputError(f"`{option}` needs pydantic classes, not {reprlib.repr(model)}.")
            if self._classes.setdefault(model.__name__, model) is not model:
                raise InputError(f"Two {role} classes are named {model.__name__}. Rename one.")

    def dump(self, model: object) -> Value:
        """Refuses what would not come back equal, since a resumed run would then go another way."""
        name = type(model).__name__
        if not isinstance(model, BaseModel) or self._classes.get(name) is not type(model):
            raise self._unknown(name)
        what = f"{self._role} {name}"
        try:
            data = model.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"The {what} is not JSON: {error}.") from error
        value = Value(type=name, data=values.json_copy(data, what))
        if (loaded := self.load(value)) != model:
            kept = dict(loaded)
            lost = ", ".join(field for field, held in model if kept.get(field) != held)
            raise InputError(
                f"The {what} would not come back from JSON as it is: {lost or 'private state'} "
                "would change. Give each field its exact type, and keep secrets in handlers."
            )
        return value

    def load(self, value: Value) -> M:
        """A private copy, so changing it changes nothing else."""
        if value.type not in self._classes:
            raise self._unknown(value.type)
        try:
            return self._classes[value.type].model_validate(copy.deepcopy(value.data), strict=False)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "its value"
            raise InputError(
                f"The {self._role}'s data does not fit {value.type} ({field}: {first['msg']}). "
                "If the class has changed since the run began, give its new fields defaults."
            ) from error

    def _unknown(self, name: str) -> InputError:
        known = ", ".join(self._classes) or "nothing"
        return InputError(
            f"This run has no {self._role} of type {name}: `{self._option}` gives {known}."
        )
