"""Each route's example, with the default embedder and counter, against a scripted model."""

import runpy
import shutil

import agents
import pytest

from corecall import Memory
from corecall.compression.tokens import load_counter
from tests.fakes import ROOT, said
from tests.integrations.scripts import prompt, stored, tokens
from tests.model_server import ModelServer, Reply, tool_call

CALL = Reply(tool_calls=[tool_call("status", {"database": "heron"})])


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Another user's rival fact, and more history than the budget holds."""
    path = tmp_path_factory.mktemp("filled") / "memory.db"
    with Memory(path) as memory:
        memory.user("bo").add(said("Our staging database is called owl."))
        notes = [said(f"The staging database was up after {n} minutes.") for n in range(120)]
        memory.user("ada").add(notes, session="old")
    return path


@pytest.fixture
def model(filled, tmp_path, monkeypatch):
    shutil.copy(filled, tmp_path)
    monkeypatch.chdir(tmp_path)
    agents.set_tracing_disabled(True)  # Traces would go to OpenAI, whatever the base URL.
    with ModelServer() as server:
        for name, url in [("OPENAI", server.url), ("ANTHROPIC", server.url.removesuffix("/v1"))]:
            monkeypatch.setenv(f"{name}_BASE_URL", url)
            monkeypatch.setenv(f"{name}_API_KEY", "scripted")
        yield server


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/with_*.py")), ids=lambda p: p.stem)
def test_the_second_conversation_has_the_first(path, model, capsys):
    has_tool = "status" in path.read_text("utf-8")
    model.script = ["Noted.", "Sorry.", *[CALL] * has_tool, "It is up."]
    runpy.run_path(str(path))
    assert capsys.readouterr().out == "Noted.\nSorry.\nIt is up.\n"

    count = load_counter("o200k_base")
    for request in model.requests[2:]:
        sent = prompt(request)
        assert "called heron" in sent and "snake_case" in sent and "owl" not in sent
        assert 400 < tokens(request, count) <= 1000
    assert ("heron is up" in prompt(model.requests[-1])) == has_tool
    with Memory("memory.db") as memory:
        loop = ["call_1", "heron is up"] * has_tool
        question = "Is our staging database up?"
        assert stored(memory.user("ada"), "tuesday") == [question, *loop, "It is up."]
