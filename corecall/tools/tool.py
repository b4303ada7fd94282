"""A function as a model sees it: a name, a description, and arguments that are checked."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from corecall.errors import InputError

_MOST_PROBLEMS = 3


class Tool:
    """The function's docstring and annotations are the one source of every schema."""

    def __init__(self, function: Callable[..., str]) -> None:
        self.function, self.name = function, function.__name__
        self.description = " ".join((function.__doc__ or "").split())

    def parameters(self) -> dict[str, Any]:
        """A JSON schema. Titles would only repeat the names, in every prompt."""
        schema = self._arguments.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            del part["title"]
        return schema

    def run(self, arguments: str | Mapping[str, object] | None) -> str:
        """Raises `InputError`, in words for the model, if it got something wrong."""
        try:
            given = (
                json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
            )
        except (ValueError, RecursionError):
            raise InputError("The arguments are not JSON.") from None
        try:
            checked = self._arguments.model_validate({} if given is None else given)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc']))[:40] or 'arguments'}: {problem['msg']}."
                for problem in error.errors()[:_MOST_PROBLEMS]
            )
            raise InputError(" ".join(problems)) from None
        return self.function(**dict(checked))

    @functools.cached_property
    def _arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (given.annotation, ... if given.default is given.empty else given.default)
            for name, given in inspect.signature(self.function).parameters.items()
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
