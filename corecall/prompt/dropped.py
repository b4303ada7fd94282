"""A line for each call of a long tool loop that has left the prompt."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from corecall.compression.tokens import Count, fitting_start
from corecall.memory.records.base import Message
from corecall.memory.records.content import ToolCall, ToolResult
from corecall.prompt.adapting import as_object
from corecall.prompt.blocks import Block, delimit, quote
from corecall.prompt.receipt import Entry
from corecall.prompt.steps import Step

_HEADING = "Calls already made for the request below, oldest first:"
_TARGET_CHARS = 100

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_READS = {
    *("read", "get", "list", "search", "find", "lookup", "look", "view", "show", "fetch", "query"),
    *("open", "inspect", "describe", "check", "count", "think", "calculate", "screenshot"),
    *("cat", "ls", "grep", "rg", "glob", "head", "tail", "wc", "pwd", "tree", "stat", "cd", "nl"),
    *("diff", "log", "status", "select", "which"),
}
_CHANGES = {
    *("write", "edit", "create", "update", "delete", "remove", "set", "add", "put", "post", "send"),
    *("patch", "replace", "insert", "move", "rename", "cancel", "book", "commit", "push", "apply"),
    *("rm", "mv", "cp", "mkdir", "touch", "tee", "install", "drop"),
}
_COMMANDS = ("command", "commands", "cmd", "action", "operation", "method", "sql")
_SUBJECT = re.compile(r"path|file|url|command|cmd|query|pattern|name|id$", re.IGNORECASE)
_WRITES = re.compile(r"(?<![0-9&=-])>(?!\s*/dev/null|&)|\bsed\b[^|;]*\s-i")
# An error that is only mentioned, as in a file that was read, is no failure.
_OPENS_WITH_ERROR = re.compile(
    r'\W{0,3}(?:\w*(?:error|exception)(?:>|\W{0,2}:(?!\s*(?:null|false|""))|\s)|traceback|fatal\b|failed\b)',
    re.IGNORECASE,
)
_REPORTS_FAILURE = re.compile(
    r"\bexit(?:ed with)?[ _](?:code|status)\W{1,3}[1-9]"
    r'|"(?:success|ok)": ?false|"(?:status|result)": ?"(?:error|fail)'
    r"|: (?:command not found|no such file or directory|permission denied)\s*\Z"
    r"|\b[1-9]\d* failed\b.*\s*\Z",  # The last line of a run of tests.
    re.IGNORECASE,
)


class _Line(NamedTuple):
    """The lowest `rank` gets room first."""

    text: str
    rank: int
    source: str


def dropped_calls(steps: Sequence[Step], budget: int, count: Count) -> Block:
    """When not all fit, changes come before failures and those before reads, each newest first."""
    every = [
        _line(call, result, step.messages[0])
        for step in steps
        for call, result in zip(step.calls, step.results, strict=True)
    ]
    times = Counter(line.text for line in every)
    newest_first = {line.text: line for line in reversed(every)}.values()

    def written(chosen: Sequence[_Line]) -> str:
        shown = set(chosen)
        rows = [_row(line, times[line.text]) for line in reversed(newest_first) if line in shown]
        if others := len(every) - sum(times[line.text] for line in chosen):
            rows.append(f"- and {others} not listed")
        return delimit("progress", "\n".join([_HEADING, *rows]))

    ranked = sorted(newest_first, key=lambda line: line.rank)
    if not (kept := fitting_start(ranked, budget, lambda lines: count(written(lines)))):
        return Block()
    text, sources = written(kept), tuple(dict.fromkeys(line.source for line in kept))
    reason = "a line for each call that has left the prompt"
    return Block(text, [Entry("dropped", Message.kind, None, True, reason, count(text), sources)])


def _row(line: _Line, times: int) -> str:
    return f"{line.text} ({times} times)" if times > 1 else line.text


def _line(call: ToolCall, result: ToolResult, message: Message) -> _Line:
    arguments = as_object(call.arguments)
    start, end = result.text[:300], result.text[-300:]
    failed = result.failed or _OPENS_WITH_ERROR.match(start) or _REPORTS_FAILURE.search(start + end)
    text = quote(f"- {call.name[:64]}({_target(arguments)}){' FAILED' if failed else ''}")
    changes = _may_change(call.name, arguments)
    return _Line(text, 0 if changes else 1 if failed or changes is None else 2, message.id)


def _target(arguments: dict[str, object]) -> str:
    """What the call was made on: paths, ids and commands before the other arguments."""
    keys = sorted(arguments, key=lambda key: not _SUBJECT.search(key))
    shown: list[str] = []
    for key in keys:
        text = " ".join(_text(arguments[key])[:1000].split())
        room = _TARGET_CHARS - sum(map(len, shown))
        if len(text) <= room:
            shown += [text] if text else []
        elif not shown:
            shown.append(f"{text[: room * 2 // 3]}…{text[-room // 3 :]}")
    return ", ".join(shown)


def _may_change(name: str, arguments: dict[str, object]) -> bool | None:
    """None where the words do not say. A tool that takes a command does what that does."""
    command = next((_text(arguments[key]) for key in _COMMANDS if key in arguments), "")[:1000]
    if _WRITES.search(command):
        return True
    pieces = re.split(r"&&|[|;\n]", command) if command else []
    verdicts = [_verdict(_WORD.findall(piece)[:3]) for piece in pieces if piece.strip()]
    if True in verdicts or (verdicts and None not in verdicts):
        return True in verdicts
    return _verdict(_WORD.findall(name))


def _verdict(words: Sequence[str]) -> bool | None:
    verbs = (word for word in map(str.lower, words) if word in _READS or word in _CHANGES)
    return next((verb in _CHANGES for verb in verbs), None)


def _text(value: object) -> str:
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return " ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
