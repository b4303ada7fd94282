"""The examples of the proxy, the JSON API, the tools and MCP, against a scripted model."""

import json
import os
import runpy
import shutil
import subprocess

import pytest

from corecall import Memory
from corecall.compression.tokens import load_counter
from corecall.handles.options import Options
from corecall.server.proxy import Proxy
from corecall.server.upstream import Upstream
from tests.fakes import ROOT, count_words, python, said
from tests.model_server import ModelServer, Reply, tool_call
from tests.serving import serving

EXAMPLES = ROOT / "examples"


@pytest.fixture
def use_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("OPENAI_API_KEY", "scripted")
    return lambda model: monkeypatch.setenv("OPENAI_BASE_URL", model.url)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """With the default embedder, which is too slow to fill a store for each test."""
    path = tmp_path_factory.mktemp("filled") / "memory.db"
    with Memory(path) as memory:
        fill(memory)
    return path


def fill(memory):
    """Another user's rival fact, and more history than any of the budgets holds."""
    memory.user("bo").add([said("Our staging database is called owl.")])
    notes = [said(f"Database note {n}: the nightly copy ran for {n} minutes.") for n in range(300)]
    memory.user("ada").add(notes, session="old")


def assert_remembers(request, budget, count=count_words):
    sent = "\n".join(message.get("content") or "" for message in request.body["messages"])
    assert "heron" in sent and "snake_case" in sent and "owl" not in sent
    assert count(sent) <= budget


def test_proxy(local_memory, use_model, monkeypatch, capsys):
    fill(local_memory)
    with (
        ModelServer("Very well.") as model,
        serving(local_memory, proxy=Proxy(Upstream(model.url), Options(budget=1000))) as url,
    ):
        monkeypatch.setenv("CORECALL_URL", url)
        runpy.run_path(str(EXAMPLES / "proxy.py"))
    assert capsys.readouterr().out == "Very well.\n" * 3
    assert_remembers(model.requests[-1], 1000)


@pytest.mark.skipif(not shutil.which("node"), reason="It needs Node.js 18 or later.")
def test_json_api(local_memory, use_model):
    fill(local_memory)
    with ModelServer() as model, serving(local_memory) as url:
        use_model(model)
        env = os.environ | {"CORECALL_URL": url}
        subprocess.run(["node", EXAMPLES / "json_api.mjs"], env=env, check=True)
    assert_remembers(model.requests[-1], 2000)


def test_model_tools(use_model, filled, tmp_path):
    shutil.copy(filled, tmp_path)
    correct = Reply(tool_calls=[tool_call("correct", {"text": "Use snake_case."})])
    search = Reply(tool_calls=[tool_call("search_memory", {"query": "staging database"})])
    with ModelServer(correct, "Noted.", search, "Here it is.") as model:
        use_model(model)
        runpy.run_path(str(EXAMPLES / "model_tools.py"))
    assert "heron" in model.requests[-1].body["messages"][-1]["content"]
    assert_remembers(model.requests[-1], 3000, load_counter())


def test_the_hook_stores_a_conversation_that_an_mcp_host_then_recalls(
    use_model, filled, tmp_path, monkeypatch, capfd
):
    shutil.copy(filled, tmp_path)
    common = {"session_id": "s1", "transcript_path": str(tmp_path / "s1.jsonl")}
    prompt = "Our staging database is called heron. Always use snake_case."
    asked = {"hook_event_name": "UserPromptSubmit", "prompt": prompt}
    for event in (asked, asked, {"hook_event_name": "Stop", "last_assistant_message": "Noted."}):
        hook = (EXAMPLES / "mcp_hook.py", "--db", "memory.db", "--user", "ada")
        done = python(*hook, input=json.dumps(common | event))
        assert (done.returncode, done.stdout) == (0, ""), done.stderr
    with Memory("memory.db") as memory:
        assert [m.text for m in memory.user("ada").history(session="s1")] == [prompt, "Noted."]

    question = "What is our staging database called?"
    context = Reply(tool_calls=[tool_call("context", {"query": question, "budget": 500})])
    with ModelServer(context, "Here it is.") as model:
        use_model(model)
        monkeypatch.setattr("sys.argv", ["mcp_client.py", question])
        runpy.run_path(str(EXAMPLES / "mcp_client.py"))
    assert capfd.readouterr().out == "Here it is.\n"
    instructions, *_, result = model.requests[-1].body["messages"]
    assert "snake_case" in instructions["content"] and load_counter()(result["content"]) <= 500
    assert_remembers(model.requests[-1], 700, load_counter())
