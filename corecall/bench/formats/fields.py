"""What the formats share: checked fields, sessions and evidence."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any

from pydantic import BeforeValidator

from corecall.bench.histories import Session, letters_only
from corecall.errors import InputError
from corecall.memory.records import content, values

# Listed here, because `strptime` takes the names of months from the locale.
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def listed(value: object) -> object:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: object) -> str:
    """An id or an answer may be written as a number."""
    return values.text(str(value) if type(value) in (int, float) else value, "value")


def _name(value: object) -> str:
    return values.name(_text(value), "name").strip()


Text = Annotated[str, BeforeValidator(_text)]
Name = Annotated[str, BeforeValidator(_name)]
Texts = Annotated[list[Text], BeforeValidator(listed)]
Time = Annotated[datetime, BeforeValidator(values.moment)]


def checked_session(name: str, at: datetime, messages: Sequence[Any], place: str) -> Session:
    """Checked as `add` checks them, so that no run stops halfway at a bad message."""
    checked = []
    for n, message in enumerate(messages):
        try:
            content.read(body := values.json_copy(message, "message"))
        except InputError as error:
            raise InputError(f"{place}[{n}]: {error}") from None
        checked.append(body)
    return Session(name, at, checked)


def evidence_of(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(letters_only, texts))))


def answer_text(value: object) -> str | None:
    return None if value is None else str(value)
