"""Choose, by their names, the files of a folder or a zip that may hold history."""

import fnmatch
import os
import re
from pathlib import Path, PurePosixPath

from corecall.errors import InputError
from corecall.memory.databases.live_files import is_live
from corecall.transfer.readers.reading import NoHistoryError

EXPORT_ZIP = re.compile(r"conversations.*\.zip", re.IGNORECASE)
"""Claude.ai sends these beside other zips, and OpenAI's privacy portal wraps them in another."""

_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.jsonl?", re.IGNORECASE)
_ANOTHER_EXPORT = re.compile(r"conversations.+\.jsonl?", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".zip"}
# Claude Code keeps long outputs of tools in the last of these, beside its logs.
_NOT_ENTERED = {"__MACOSX", "node_modules", "tool-results"}
# The folders of logs within a coding agent's own folder, and what shows that they are that.
_LOG_FOLDERS = {
    "projects": "*/????????-????-????-????-????????????.jsonl",
    "sessions": "**/rollout-*.jsonl",
    "archived_sessions": "rollout-*.jsonl",
}


def conversations(members: list[str]) -> list[str]:
    """The files that an account's export keeps its conversations in.

    Those of other downloads beside them follow, such as "conversations (1).json".
    """
    names = {member: PurePosixPath(member).name for member in sorted(members)}
    own = [m for m in names if _CONVERSATIONS.fullmatch(names[m])]
    others = [m for m in names if _ANOTHER_EXPORT.fullmatch(names[m])]
    return list(dict.fromkeys(own + others)) if own else []


def in_folder(folder: Path) -> tuple[list[Path], int]:
    """The files to read at any depth, and how many others were passed over.

    Links to folders are not followed. Of a coding agent's own folder only the logs are read, since
    its settings and credentials are JSON too.
    """
    chosen, others = [], 0
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        here = Path(parent)
        logs = [name for name, log in _LOG_FOLDERS.items() if any((here / name).glob(log))]
        folders[:] = logs or sorted(filter(_is_entered, folders))
        export = conversations(names) + sorted(filter(EXPORT_ZIP.fullmatch, names))
        readable = [name for name in sorted(names) if _is_readable(name) and not logs]
        if _is_a_sessions_own(here, folder):
            readable = fnmatch.filter(readable, "agent-*.jsonl")
        paths = (here / name for name in export or readable)
        files = [path for path in paths if path.is_file() and not is_live(path)]
        chosen += files
        others += len(names) - len(files)
    return chosen, others


def in_zip(members: list[str], name: str) -> list[str]:
    """An account export's conversations, or failing those every file of a known kind."""
    if chosen := conversations(members):
        return chosen
    if "[Content_Types].xml" in members or "content.xml" in members:
        raise NoHistoryError(f"{name} is a spreadsheet or an office document. Save it as CSV.")
    visible = [m for m in sorted(members) if _is_readable(PurePosixPath(m).name)]
    if inner := next((member for member in visible if member.endswith(".zip")), None):
        raise NoHistoryError(f"{name} holds another zip, {inner}. Take that out, and import it.")
    if not visible:
        raise nothing_in(name)
    return visible


def nothing_in(name: str) -> InputError:
    return NoHistoryError(f"{name} holds no conversations.json, nor any other JSON or CSV file.")


def _is_a_sessions_own(path: Path, top: Path) -> bool:
    """Claude Code keeps a folder beside a log, in which only subagents' logs are history."""
    within = (each for each in (path, *path.parents) if top in each.parents)
    return any(_UUID.fullmatch(f.name) and f.with_suffix(".jsonl").is_file() for f in within)


def _is_entered(folder: str) -> bool:
    return not folder.startswith(".") and folder not in _NOT_ENTERED


def _is_readable(name: str) -> bool:
    return not name.startswith(".") and PurePosixPath(name).suffix.lower() in _SUFFIXES


def _refuse(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
