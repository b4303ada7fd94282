"""The real Claude Code and Codex, each with an empty environment and a scripted model.

Their makers publish them in `claude-agent-sdk` and `openai-codex-cli-bin`. `make hosts` installs
those in an environment of their own, and names it in AGENT_HOSTS.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.fakes import ROOT
from tests.model_server import tool_call

CODEX_SETTINGS = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"

[analytics]
enabled = false

[feedback]
enabled = false

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
env_key = "SCRIPTED_KEY"
"""


class Host:
    def __init__(self, home, model, program, **variables):
        folder = os.environ.get("AGENT_HOSTS")
        found = folder and next(Path(folder).glob(f"lib/*/site-packages/{program}"), None)
        if not found:
            pytest.skip("the hosts are not installed; run `make hosts`")
        self.home, self.model = home, model
        self.environment = {"HOME": str(home), "PATH": os.defpath, **variables}
        # These are for Corecall: its source, and the models that it has already downloaded.
        passed = ("XDG_CACHE_HOME", "TIKTOKEN_CACHE_DIR", "HF_HOME", "PYTHONPYCACHEPREFIX")
        self.environment |= {name: os.environ[name] for name in passed if name in os.environ}
        self.environment |= {"PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1"}
        self.program = ["env", "-i", *(f"{k}={v}" for k, v in self.environment.items()), found]

    def run(self, folder, arguments, script):
        """Returns the bodies of the requests that the model was sent."""
        self.model.script, self.model.requests = list(script), []
        done = subprocess.run(
            [*self.program, *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return [request.body for request in self.model.requests]


class ClaudeCode(Host):
    name, logs = "claude-code", ".claude"

    def __init__(self, home, model):
        super().__init__(
            home,
            model,
            "claude_agent_sdk/_bundled/claude",
            ANTHROPIC_BASE_URL=model.url.removesuffix("/v1"),
            ANTHROPIC_API_KEY="made-up",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_AUTOUPDATER="1",
            DISABLE_TELEMETRY="1",
            DISABLE_ERROR_REPORTING="1",
            ENABLE_TOOL_SEARCH="false",
        )

    def shell(self, command):
        return tool_call("Bash", {"command": command}, id="call_shell")

    def search(self, query):
        return tool_call("mcp__corecall__search_memory", {"query": query}, id="call_search")

    def trust_hooks(self, folder):
        """It runs the hooks in the user's own settings without asking."""

    def say(self, folder, prompt, *script, resume=False, needs_server=True):
        allowed = ["--allowedTools", "Bash(echo:*)", "mcp__corecall"]
        return self.run(folder, ["-p", prompt, *["--continue"] * resume, *allowed], script)

    def say_after_compacting(self, folder, prompt, *script):
        self.say(folder, "/compact", "A summary.", resume=True)
        return self.say(folder, prompt, *script, resume=True)[-1]


class Codex(Host):
    name, logs = "codex", ".codex"

    def __init__(self, home, model):
        super().__init__(home, model, "codex_cli_bin/bin/codex", SCRIPTED_KEY="made-up")
        self.settings = home / ".codex" / "config.toml"
        self.settings.parent.mkdir()
        self.settings.write_text(CODEX_SETTINGS.format(url=model.url))

    def shell(self, command):
        return tool_call("exec_command", {"cmd": command}, id="call_shell")

    def search(self, query):
        call = tool_call("search_memory", {"query": query}, id="call_search")
        call["function"]["namespace"] = "mcp__corecall"
        return call

    def trust_hooks(self, folder):
        """Records what Codex does when a user approves the hooks in /hooks."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        asks = {"initialize": {"clientInfo": {"name": "tests", "version": "1"}}}
        asks["hooks/list"] = {"cwds": [str(folder)]}
        with subprocess.Popen([*self.program, "app-server"], cwd=folder, **pipes) as server:
            for id, (method, params) in enumerate(asks.items()):
                request = json.dumps({"id": id, "method": method, "params": params})
                print(request, file=server.stdin, flush=True)
                answer = next(a for a in map(json.loads, server.stdout) if a.get("id") == id)
        [listed] = answer["result"]["data"]
        assert not listed["warnings"] and not listed["errors"]
        with self.settings.open("a") as file:
            for hook in listed["hooks"]:
                file.write(f'\n[hooks.state."{hook["key"]}"]\n')
                file.write(f'trusted_hash = "{hook["currentHash"]}"\n')

    def say(self, folder, prompt, *script, resume=False, needs_server=True, settings=()):
        # Codex gives a server few of its variables, and this one needs to find the source.
        names = json.dumps(list(self.environment))
        settings = [f"mcp_servers.corecall.env_vars={names}", *settings]
        settings.append(f"mcp_servers.corecall.required={json.dumps(needs_server)}")
        options = [word for setting in settings for word in ("-c", setting)]
        return self.run(folder, ["exec", *options, *["resume", "--last"] * resume, prompt], script)

    def say_after_compacting(self, folder, prompt, *script):
        tight = ["model_auto_compact_token_limit=1"]
        return self.say(folder, prompt, "A summary.", *script, resume=True, settings=tight)[-1]
