"""Lightens messages for work that reads many at once and never looks at a picture."""

from typing import TypeVar

from corecall.memory.records.base import Message, Record

R = TypeVar("R", bound=Record)

_BYTES_OF_A_FILE = {"url", "image_url", "data", "file_data"}
_KEPT = 1000


def skimmed(record: R) -> R:
    """A message keeps its words and fingerprint, but not its attachments' bytes. Never store it."""
    if not (isinstance(record, Message) and record.has_attachments):
        return record
    light = record.changed({"body": _cut(record.body)})
    vars(light).update(fingerprint=record.fingerprint, searchable=record.searchable)
    del vars(light)["content"]  # It was read from the whole body, and refers to it.
    return light


def _cut(value: object, key: str = "") -> object:
    if isinstance(value, dict):
        return {name: _cut(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_cut, value))
    return value[:_KEPT] if isinstance(value, str) and key in _BYTES_OF_A_FILE else value
