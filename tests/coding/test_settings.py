"""`corecall connect`, on settings that a user already has."""

import json
import shlex
import tomllib

import pytest
from click.testing import CliRunner

from corecall import InputError
from corecall.cli import cli

OWN_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "notify-send é"}]}
OWN = {
    ".claude/settings.json": {"env": {"KEY": "sk-secret"}, "hooks": {"Stop": [OWN_HOOK]}},
    ".claude.json": {"mcpServers": {"db": {"command": "pg"}}, "primaryApiKey": "sk-secret"},
    ".codex/hooks.json": {"hooks": {"Stop": [OWN_HOOK]}},
}
OWN_TOML = """\
model = "o9"  # My choice.

[mcp_servers.db]
command = "pg"
env = { KEY = "sk-secret" }

# Where I work.
[projects."/home/ada"]
trust_level = "trusted"
"""


def connect(*arguments):
    return CliRunner().invoke(cli, ["connect", *arguments], catch_exceptions=False).output


def files(home):
    found = (path for path in home.rglob("*") if path.is_file() and ".local" not in path.parts)
    return {str(path.relative_to(home)): path.read_bytes() for path in found}


def write(home, name, text):
    (home / name).parent.mkdir(exist_ok=True)
    (home / name).write_bytes(text.encode())


@pytest.mark.parametrize("host", ["claude-code", "codex"])
@pytest.mark.parametrize("line_end", [None, "\n", "\r\n"])
def test_it_can_be_run_twice_and_undone(home, host, line_end):
    texts = {
        name: json.dumps(own, indent=4, ensure_ascii=False) + "\n" for name, own in OWN.items()
    }
    for name, text in (texts | {".codex/config.toml": OWN_TOML}).items() if line_end else ():
        write(home, name, text.replace("\n", line_end))
    before = files(home)

    shown = connect(host, "--dry-run")
    assert files(home) == before and not (home / ".local").exists()
    assert "corecall hook" in shown and "sk-secret" not in shown and "\n- " not in shown

    assert "is connected" in connect(host)
    connected = files(home)
    assert sum(connected[name] != before.get(name) for name in connected) == 2
    assert "already connected" in connect(host) and files(home) == connected

    assert "no longer connected" in connect(host, "--undo") and files(home) == before
    assert "was not connected" in connect(host, "--undo")
    assert (home / ".local/share/corecall/memory.db").exists()


def test_new_options_replace_the_old_in_place_and_stay_text(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    connect("codex")
    hooks = json.loads((home / ".codex/hooks.json").read_text())
    hooks["hooks"]["Stop"].append(OWN_HOOK)
    write(home, ".codex/hooks.json", json.dumps(hooks))
    connect("codex", "--db", "my store.db", "--user", "-o'neil $(x)", "--budget", "300")

    shared = {f"--db={tmp_path / 'my store.db'}", "--user=-o'neil $(x)"}
    ours, own = json.loads((home / ".codex/hooks.json").read_text())["hooks"]["Stop"]
    assert set(shlex.split(ours["hooks"][0]["command"])[5:]) == {*shared, "--budget=300"}
    servers = tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]
    assert set(servers["corecall"]["args"][5:]) == shared and own == OWN_HOOK


def test_what_codex_has_added_since_is_kept_or_goes_with_the_server(home):
    write(home, ".codex/config.toml", own := 'mcp_servers.db.command = "pg"\nx = 1\n')
    connect("codex")
    later = '\n# Mine.\n[projects.a]\ntrust_level = "trusted"\n'
    with (path := home / ".codex/config.toml").open("a") as file:
        file.write(f"tool_timeout_sec = 9\n\n[mcp_servers.corecall.tools.context]\nx = 2\n{later}")
    connect("codex", "--user", "bo")
    server = tomllib.loads(path.read_text())["mcp_servers"]["corecall"]
    assert "--user=bo" in server["args"] and server["tool_timeout_sec"] == 9
    connect("codex", "--undo")
    assert path.read_text() == own + later


def test_a_link_and_its_permissions_are_kept(home, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home))
    (kept := tmp_path / "dotfiles.json").write_text("\ufeff{}", "utf-8")
    kept.chmod(0o640)
    (home / "settings.json").symlink_to(kept)
    connect("claude-code")
    assert "SessionStart" in kept.read_text() and kept.stat().st_mode & 0o777 == 0o640
    assert (home / ".claude.json").stat().st_mode & 0o777 == 0o600
    connect("claude-code", "--undo")
    assert json.loads((home / "settings.json").read_text()) == {}


@pytest.mark.parametrize(
    ("host", "name", "text", "problem"),
    [
        ("claude-code", ".claude.json", '{"a": 1,}', "line 1 column 9"),
        ("claude-code", ".claude.json", "[]", "does not hold an object"),
        ("claude-code", ".claude/settings.json", '{"hooks": {"Stop": {}}}', "'Stop' is not a list"),
        ("codex", ".codex/config.toml", 'mcp_servers = { db = { url = "x" } }', "table of its own"),
        ("codex", ".codex/config.toml", "model = \n", "line 1"),
        ("codex", ".codex/config.toml", '[mcp_servers.corecall]\ncommand = "x"', "by hand"),
    ],
)
def test_settings_that_it_cannot_keep_are_left_alone(home, host, name, text, problem):
    write(home, name, text)
    with pytest.raises(InputError, match=problem):
        connect(host)
    assert files(home) == {name: text.encode()}
