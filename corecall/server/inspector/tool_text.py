"""What went to a tool or came back, as a person reads it: no escapes, and no encoded bytes."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from textwrap import indent

from corecall.memory.records.content import Json
from corecall.server.inspector.shapes import clipped
from corecall.text.colour import uncoloured

_LONGEST_PARSED = 2_000_000
_DEEPEST = 10  # Below this JSON stays JSON, or indentation would be most of the text.
_OPENS_JSON = re.compile(r"\s*[\[{]")
_IN_ONE_LINE = r"[A-Za-z0-9+/_-]{200,}"
_WRAPPED = r"(?<![\w+/])(?:[A-Za-z0-9+/]{60,76}\r?\n *){4,}(?:[A-Za-z0-9+/]{1,76}(?==))?"
_ENCODED = re.compile(rf"(?:data:([\w.+/-]{{1,80}});base64,)?({_IN_ONE_LINE}|{_WRAPPED})={{0,2}}")
_SIGNS_OF_ENCODING = tuple(map(re.compile, ("[a-z]", "[A-Z]", "[0-9]")))
_MEDIA_TYPE = re.compile(r"data:([\w.+/-]{1,80})[;,]")
_NAMING = ("filename", "title", "media_type", "format", "file_id", "url", "image_url", "file_data")


def unescaped(text: str) -> str:
    """JSON becomes indented lines of names and values. Other text only loses its colours."""
    with suppress(ValueError, RecursionError):
        text = json.loads(text) if text.startswith('"') else text  # A string, encoded as JSON.
        text = text and _outline(_parsed(text), 0)
    return _ENCODED.sub(_size_of_encoded, uncoloured(text))


def attachment(part: Json) -> str:
    """Such as "image: image/png", or "file: report.pdf"."""
    kind = str(part.get("type")).removeprefix("input_").removesuffix("_url").replace("_", " ")
    names = ", ".join(_names(part))
    return clipped(f"{kind}: {names}" if names else kind, 300)


def _parsed(value: object) -> object:
    """What a string holds, if that is JSON. Tools often wrap another tool's answer in their own."""
    if isinstance(value, str) and len(value) <= _LONGEST_PARSED and _OPENS_JSON.match(value):
        with suppress(ValueError, RecursionError):
            return json.loads(value, parse_float=str) or value
    return value


def _outline(value: object, depth: int) -> str:
    if value and isinstance(value, str):
        return value
    if value and isinstance(value, dict) and depth < _DEEPEST:
        return "\n".join(_field(name, _parsed(each), depth + 1) for name, each in value.items())
    if value and isinstance(value, list) and depth < _DEEPEST:
        entries = (indent(_outline(_parsed(each), depth + 1), "  ") for each in value)
        return "\n".join(f"- {entry.lstrip()}" for entry in entries)
    return json.dumps(value, ensure_ascii=False)


def _field(name: str, value: object, depth: int) -> str:
    text = _outline(value, depth).rstrip("\n")
    below = "\n" in text or (value and isinstance(value, dict | list))
    return f"{name}:\n{indent(text, '  ')}" if below else f"{name}: {text}"


def _size_of_encoded(found: re.Match[str]) -> str:
    kind, data = found.groups()
    if not (kind or all(sign.search(data) for sign in _SIGNS_OF_ENCODING)):
        return found[0]  # A rule of dashes, or a long number.
    size = len("".join(data.split())) * 3 // 4
    return f"[{kind or 'encoded data'}, {size:,} bytes]{data[len(data.rstrip()) :]}"


def _names(part: Json) -> Iterator[str]:
    """Each format keeps them at the top of the part, or one level down."""
    for holder in (part, *(inner for inner in part.values() if isinstance(inner, dict))):
        for key in _NAMING:
            if not isinstance(value := holder.get(key), str):
                continue
            if embedded := _MEDIA_TYPE.match(value):
                yield embedded[1]
            elif key != "file_data":
                yield value
