"""The text by which a message is found, and which recall quotes.

It has what was said, without a model's thinking. Of tool calls and results it has a bounded part,
without secrets. The indexes are built from it, so a change here needs a new index version.
"""

import json
import re
from itertools import islice

from corecall.memory.records.content import Content, ToolCall, ToolResult, quotes_memory
from corecall.text.colour import uncoloured
from corecall.text.redaction import MARK, names_secret, redact
from corecall.text.thinking import answer

GAP = "…"
FAILED = "[failed]"

# In characters.
_WHOLE_RESULT = 2000
_RESULT_START, _RESULT_END = 1200, 600
_ERROR_LINE = 240
_SCANNED = 200_000  # At each end of a result, for error lines.
_ARGUMENTS = 2400
_LEAST_ARGUMENT = 120
_MARGIN = 500  # Redacted beyond a cut, so that the cut cannot part a secret from its name.

_ERROR_LINES = 8
_MOST_ARGUMENTS = 200
_ERROR = re.compile(
    r"Error\b|ERROR|ERR!|\berror(?::|\[| [A-Z]+\d)|Exception\b|Violation|Traceback|FAIL|FATAL"
    r"|CRITICAL|\b(?:[Ff]atal|panic|panicked|[Ff]ailed|denied|refused|timed out|not found)\b"
    r"|No such file|Segmentation fault"
    r'|\[(?:error|crit|emerg)\]|(?:level|severity)"?[=:] ?"?error\b'  # nginx, JSON and logfmt
    r"|:\d{1,5} {1,20}error |^E {3}"  # ESLint and pytest
)
_NUMBER = re.compile(r"\d+")


def searchable(said: Content) -> str:
    """Empty for a message that is never recalled."""
    if said.role == "system":
        return ""  # Instructions to the model are not something that anyone said.
    text = spoken_text(said)
    if not (said.calls or said.results):
        return "" if text.isspace() else text
    parts = (text, *map(call_text, said.calls), *map(result_text, said.results))
    return "\n".join(filter(str.strip, parts))


def spoken_text(said: Content) -> str:
    return answer(said.text) if said.role == "assistant" else said.text


def call_text(call: ToolCall) -> str:
    """Such as `called bash(command: make test)`. Long arguments lose their middles."""
    try:
        arguments = json.loads(call.arguments)
        written = _written(arguments, _longest_argument(arguments))
    except (ValueError, RecursionError):  # A custom tool takes plain text.
        written = call.arguments
    return f"called {call.name}({_ends(written, _ARGUMENTS)})"


def result_text(result: ToolResult) -> str:
    """All of a short result. Of a long one, its start, its error lines and its end."""
    if quotes_memory(result.text):
        return ""  # What a memory tool found is indexed where it was said. Copies would multiply.
    text = uncoloured(_unwrapped(result.text))
    if len(text) <= _WHOLE_RESULT:
        kept = redact(text)
    else:
        errors = _error_lines(text[_RESULT_START:-_RESULT_END])
        kept = f"\n{GAP}\n".join((_start(text, _RESULT_START), *errors, _end(text, _RESULT_END)))
    return f"{FAILED} {kept}" if result.failed else kept


def has_error(line: str) -> bool:
    return _ERROR.search(line) is not None


def _written(value: object, longest: int) -> str:
    """JSON without its quotes and escapes, which cost tokens and glue `\\n` to the next word."""
    if isinstance(value, dict):
        fields = islice(value.items(), _MOST_ARGUMENTS)
        return ", ".join(_field(name, each, longest) for name, each in fields)
    if isinstance(value, list):
        joint = "; " if value and isinstance(value[0], dict) else " "
        return joint.join(_written(each, longest) for each in value[:_MOST_ARGUMENTS])
    return _ends(value, longest) if isinstance(value, str) else json.dumps(value)


def _field(name: str, value: object, longest: int) -> str:
    written = _written(value, longest)
    if isinstance(value, str | list) and names_secret(name):
        return f"{name}: {MARK}"
    return f"{name}: [{written}]" if isinstance(value, dict | list) else f"{name}: {written}"


def _longest_argument(arguments: object) -> int:
    """An equal share for each long argument, so that a file's text cannot push out its path."""
    values = arguments.values() if isinstance(arguments, dict) else ()
    long = sum(len(str(value)) > _LEAST_ARGUMENT for value in values)
    return max(_WHOLE_RESULT // max(long, 1), _LEAST_ARGUMENT)


def _unwrapped(text: str) -> str:
    """A log that came inside a JSON object, such as `{"stdout": ...}`, gets its lines back."""
    if not (text.startswith("{") and "\\n" in text) or len(text) > 2 * _SCANNED:
        return text
    try:
        return "\n".join(f"{name}: {_lines(value)}" for name, value in json.loads(text).items())
    except (ValueError, RecursionError):
        return text


def _lines(value: object) -> str:
    if isinstance(value, str) and "\n" in value:
        return value
    return json.dumps(value, ensure_ascii=False)


def _error_lines(text: str) -> list[str]:
    """The first few and the last few. Of lines that differ only in their numbers, the first."""
    if len(text) > 2 * _SCANNED:
        text = f"{text[:_SCANNED]}\n{text[-_SCANNED:]}"
    distinct: dict[str, str] = {}
    for line in text.splitlines():
        if error := _ERROR.search(line):
            start = max(error.start() - _ERROR_LINE // 2, 0) if len(line) > _ERROR_LINE else 0
            around = line[start : start + _ERROR_LINE + _MARGIN].strip()
            distinct.setdefault(_NUMBER.sub("", around), around)
    lines = list(distinct.values())
    del lines[_ERROR_LINES // 2 : -_ERROR_LINES // 2]
    return [_start(line, _ERROR_LINE) for line in lines]


def _ends(text: str, size: int) -> str:
    if len(text) <= size:
        return redact(text)
    return f"{_start(text, size - size // 4)} {GAP} {_end(text, size // 4)}"


def _start(text: str, size: int) -> str:
    return redact(text[: size + _MARGIN])[:size]


def _end(text: str, size: int) -> str:
    return redact(text[-size - _MARGIN :])[-size:]
