"""What went to a tool or came back, as a person reads it: no escapes, and no encoded bytes."""

import json
import re
from collections.abc import Iterator
from textwrap import indent

from corecall.memory.records.content import Json
from corecall.server.inspector.shapes import clipped

_LONGEST_PARSED = 2_000_000
_DEEPEST = 10  # Below this JSON stays JSON, or indentation would be most of the text.
_ENCODED = re.compile(r"(?:data:([\w.+/-]{1,80});base64,)?([A-Za-z0-9+/_-]{200,}={0,2})")
_SIGNS_OF_ENCODING = tuple(map(re.compile, ("[a-z]", "[A-Z]", "[0-9]")))
_MEDIA_TYPE = re.compile(r"data:([\w.+/-]{1,80})[;,]")
_NAMING = ("filename", "title", "media_type", "format", "file_id", "url", "image_url", "file_data")


def unescaped(text: str) -> str:
    """JSON becomes indented lines of names and values. Other text stays as it is."""
    try:
        value = json.loads(text, parse_float=str) if len(text) <= _LONGEST_PARSED else None
        if value and isinstance(value, dict | list | str):
            text = _outline(value, 0)
    except (ValueError, RecursionError):
        pass
    return _ENCODED.sub(_size_of_encoded, text)


def attachment(part: Json) -> str:
    """Such as "image: image/png", or "file: report.pdf"."""
    kind = str(part.get("type")).removeprefix("input_").removesuffix("_url").replace("_", " ")
    names = ", ".join(_names(part))
    return clipped(f"{kind}: {names}" if names else kind, 300)


def _outline(value: object, depth: int) -> str:
    if value and isinstance(value, str):
        return value
    if value and isinstance(value, dict) and depth < _DEEPEST:
        return "\n".join(_field(name, inner, depth + 1) for name, inner in value.items())
    if value and isinstance(value, list) and depth < _DEEPEST:
        entries = (indent(_outline(inner, depth + 1), "  ") for inner in value)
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
    return f"[{kind or 'encoded data'}, {len(data) * 3 // 4:,} bytes]"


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
