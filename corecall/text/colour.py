"""Programs colour their output with ANSI codes, which run into the words beside them."""

import re

_CODE = re.compile(r"\x1b(?:\[[0-?]*+[@-~]|\(B)")


def uncoloured(text: str) -> str:
    """Without the codes that set a terminal's colours or move its cursor."""
    return _CODE.sub("", text)
