"""Adds Corecall to a host's settings, or takes it out, and leaves all else in them as it was."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from corecall.coding.client import CORECALL, PATIENCE_SECONDS
from corecall.errors import InputError

SERVER = "corecall"

_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SubagentStop", "SessionEnd")
_OUR_HOOK = re.compile(r" -P -m corecall hook\b")
_OUR_SERVER = ["-P", "-m", "corecall", "mcp", "--hooked"]
# Each ends at its last setting, since a comment after that is about the next table.
_OUR_TABLES = re.compile(
    rf"(?:^\n)?^\[mcp_servers\.{SERVER}[].].*\n(?:(?:[ \t]*(?:#.*)?\n)*+(?!\[).+\n?)*", re.MULTILINE
)
_OUR_LINES = re.compile(r"^(?:command|args) *=.*\n?", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)

_Settings = dict[str, Any]


class Host(NamedTuple):
    """The files that hold a host's hooks and its MCP servers, and the key of the servers.

    `timeouts` has the seconds for events whose hooks the host gives less than the usual.
    """

    title: str
    hooks: Path
    servers: Path
    servers_key: str
    timeouts: dict[str, int]


def _claude_code() -> Host:
    chosen = os.environ.get("CLAUDE_CONFIG_DIR")
    hooks = Path(chosen or Path.home() / ".claude", "settings.json")
    return Host("Claude Code", hooks, Path(chosen or Path.home(), ".claude.json"), "mcpServers", {})


def _codex() -> Host:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    return Host(
        "Codex", home / "hooks.json", home / "config.toml", "mcp_servers", {"SessionEnd": 3}
    )


HOSTS = {"claude-code": _claude_code, "codex": _codex}


@dataclass(frozen=True)
class FileChange:
    """A file's text, laid out alike before and after. Empty text stands for no file."""

    path: Path
    before: str
    after: str

    def apply(self) -> None:
        """A link stays a link, and the file keeps its permissions. A new one is private."""
        if not self.after and not self.path.is_symlink():
            self.path.unlink()
            return
        path = self.path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
        try:
            with os.fdopen(descriptor, "wb") as file:
                text = self.after or ("{}\n" if self.path.suffix == ".json" else "")
                file.write(text.encode("utf-8", "backslashreplace"))
            if path.exists():
                shutil.copymode(path, partial)
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)


def changes(
    host: Host, shared: Sequence[str] | None, for_hook: Sequence[str] = ()
) -> list[FileChange]:
    """`shared` are the arguments of both the server and the hook. With None, both are removed."""
    hook = None if shared is None else _shell([*CORECALL, "hook", *shared, *for_hook])
    arguments = None if shared is None else [*_OUR_SERVER, *shared]
    both = (
        _edited(host.hooks, lambda settings: _set_hooks(settings, hook, host)),
        _edited(host.servers, lambda settings: _set_server(settings, arguments, host)),
    )
    return [change for change in both if change.before != change.after]


def _set_hooks(settings: _Settings, command: str | None, host: Host) -> None:
    """Ours keeps its place among the others, since Codex remembers its trust by place."""
    events = _part(settings, "hooks", dict, host.hooks)
    had_ours = False
    for event in _EVENTS:
        groups = _part(events, event, list, host.hooks)
        ours = [(group, hook) for group in groups for hook in _hooks(group) if _is_ours(hook)]
        had_ours |= bool(ours)
        if command and ours:
            ours.pop(0)[1]["command"] = command
        elif command:
            timeout = host.timeouts.get(event, 2 * PATIENCE_SECONDS)
            groups.append({"hooks": [{"type": "command", "command": command, "timeout": timeout}]})
            events[event], settings["hooks"] = groups, events
        for group, hook in ours:
            group["hooks"].remove(hook)
            if not group["hooks"]:
                groups.remove(group)
            if not groups:
                del events[event]
    if had_ours and not events:
        del settings["hooks"]


def _set_server(settings: _Settings, arguments: list[str] | None, host: Host) -> None:
    servers = _part(settings, host.servers_key, dict, host.servers)
    server = _part(servers, SERVER, dict, host.servers)
    is_ours = _part(server, "args", list, host.servers)[: len(_OUR_SERVER)] == _OUR_SERVER
    wanted = {"command": CORECALL[0], "args": arguments}
    if arguments is None:
        if is_ours:
            del servers[SERVER]
            if not servers:
                del settings[host.servers_key]
    elif is_ours:
        server.update(wanted)
    elif server:
        raise InputError(
            f"{host.servers} has an MCP server named {SERVER} that was set up by hand. "
            "Remove or rename it, and run this again."
        )
    else:
        settings[host.servers_key] = servers | {SERVER: wanted}


def _edited(path: Path, edit: Callable[[_Settings], None]) -> FileChange:
    is_toml = path.suffix == ".toml"
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        old = tomllib.loads(text) if is_toml else json.loads(text.strip() or "{}")
    except ValueError as error:
        raise InputError(f"Cannot read {path}: {error}. Nothing was changed.") from None
    if not isinstance(old, dict):
        raise InputError(f"{path} does not hold an object. Nothing was changed.")
    edit(new := deepcopy(old))
    plain = text.replace("\r\n", "\n")
    if is_toml:
        sides = plain, plain if new == old else _as_toml(plain, new, path)
    else:
        sides = _as_json(plain, old), _as_json(plain, new)
    return FileChange(
        path, *(side.replace("\n", "\r\n") if plain != text else side for side in sides)
    )


def _as_json(text: str, settings: _Settings) -> str:
    indent = next(iter(_INDENT.findall(text)), "  ")
    return f"{json.dumps(settings, indent=indent, ensure_ascii=False)}\n" if settings else ""


def _as_toml(text: str, settings: _Settings, path: Path) -> str:
    """Only the lines of our own table are touched, so the user's comments and layout stay."""
    server = settings.get("mcp_servers", {}).get(SERVER)
    keys = ("command", "args") if server else ()
    lines = "".join(f"{key} = {json.dumps(server[key], ensure_ascii=False)}\n" for key in keys)
    header = f"[mcp_servers.{SERVER}]\n"
    if not server:
        text = _OUR_TABLES.sub("", text)
    elif header in text:
        text = _OUR_TABLES.sub(
            lambda table: _OUR_LINES.sub("", table[0]).replace(header, header + lines), text
        )
    else:
        text += ("\n" if text else "") + header + lines
    with suppress(ValueError):
        # The user may have an empty table of servers.
        if {"mcp_servers": {}} | tomllib.loads(text) == {"mcp_servers": {}} | settings:
            return text
    raise InputError(
        f"{path} is laid out in a way that this cannot edit safely. Give each MCP server a table "
        f"of its own, such as {header.strip()}. Nothing was changed."
    )


def _part(settings: _Settings, key: str, kind: type, path: Path) -> Any:
    """The value under a key, or a new empty one that is not in the settings yet."""
    value = settings.get(key, kind())
    if not isinstance(value, kind):
        wanted = "a list" if kind is list else "an object"
        raise InputError(f"In {path}, {key!r} is not {wanted}. Nothing was changed.")
    return value


def _hooks(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OUR_HOOK.search(str(hook.get("command"))))


def _shell(command: Sequence[str]) -> str:
    if os.name != "nt":
        return shlex.join(command)
    # The hosts use Bash, cmd or PowerShell there, and all of them take forward slashes.
    return subprocess.list2cmdline(word.replace("\\", "/") for word in command)
