"""Turn the widgets in a ChatGPT reply into the words that its reader saw.

A widget is its kind and arguments between private-use characters. Left in, it would put ids such
as `turn0search4` in searches and prompts.
"""

import json
import re
from collections import Counter
from contextlib import suppress

_WIDGET = re.compile(
    r" ?(?:\ue200(?P<widget>[^\ue200\ue201]*)\ue201|【\d+(?::\d+)?†[^【】\n]*】)"
    r"|(?P<emphasis>[\ue203\ue204\ue206])"
)
_SEPARATOR = "\ue202"


def as_shown(text: str, notes: Counter[str]) -> str:
    """Names and links stay. Citation marks, carousels and the like are counted in `notes`."""

    def shown(found: re.Match[str]) -> str:
        if found["emphasis"]:
            return ""
        if label := _label(*(found["widget"] or "").split(_SEPARATOR)):
            return f" {label}" if found[0].startswith(" ") else label
        notes["citation marks and widgets left out"] += 1
        return ""

    marked = any(mark in text for mark in "\ue200\ue203†")  # Far quicker than the pattern.
    return _WIDGET.sub(shown, text) if marked else text


def _label(kind: str, first: str = "", second: str = "", *_: str) -> str:
    if kind in ("url", "link_title", "video"):
        return f"{first} ({second})" if second.startswith("http") else first
    if kind.endswith("entity"):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            return str(json.loads(first)[1])  # Its category, its name, and a description.
        return first
    return ""
