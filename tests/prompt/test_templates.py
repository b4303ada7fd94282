"""Prompts go through open models' own chat templates, in llama-server. It is opt-in.

Set CORECALL_TEST_GGUF to any small chat model, and CORECALL_TEST_TEMPLATES to a folder of
`.jinja` files, with `llama-server` on the path.
"""

import os
import socket
import subprocess
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import httpx
import pytest

from corecall import BudgetError, Memory
from corecall.prompt.request import STRATEGIES
from tests.fakes import ToyEmbedder, called, replied, returned, said

FOLDER = os.environ.get("CORECALL_TEST_TEMPLATES")
TEMPLATES = sorted(Path(FOLDER).glob("*.jinja")) if FOLDER else []
QUESTION = "Which ferry did I take?"
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "lookup",
            "description": "Finds a row.",
            "parameters": {"type": "object", "properties": {}},
        },
    }
]

pytestmark = pytest.mark.slow


def step(number, calls=1):
    ids = [f"call{number:04}{n}" for n in range(calls)]  # Mistral's have nine characters.
    return [called(*ids), *(returned(id, f"row {number} " * 20) for id in ids)]


def chat(turns):
    return [m for n in range(turns) for m in (said(f"Is ferry {n} late?"), replied("It is not."))]


HISTORIES = {
    "new": [],
    "chat": chat(40),
    "untidy": [
        replied("Welcome!"),
        said("Hi"),
        said("Anyone?"),
        replied("Yes."),
        replied("Ask."),
        said("Well"),
    ],
}
LOOPS = {
    "loop": [*chat(3), said(QUESTION), *step(1), *step(2)],
    "long loop": [said(QUESTION), *(m for n in range(40) for m in step(n))],
    "earlier loops": [m for n in range(8) for m in (said("Check."), *step(n), replied("Done."))],
    "broken loop": [said("Check."), *step(1), said("No, the other."), called("call99990")],
}


@pytest.fixture(scope="module")
def prompts(tmp_path_factory):
    """Each conversation, in every strategy and at several budgets."""
    made = {}
    with Memory(tmp_path_factory.mktemp("store") / "m.db", embedder=ToyEmbedder()) as memory:
        for name, messages in (HISTORIES | LOOPS).items():
            user = memory.user(name)
            user.prefer("seat", "aisle")
            user.add([said("I can't eat gluten. I took the Oslo ferry."), replied("Noted.")])
            half = len(messages) // 2
            user.add(messages[:half], session="s", at="2026-03-01T10:00")
            user.add(messages[half:], session="s", at="2026-03-09T10:00")
            query = None if said(QUESTION) in messages else QUESTION
            for strategy, budget in product(STRATEGIES, (60, 150, 400, 1000, 4000)):
                with suppress(BudgetError):
                    context = user.context(
                        query, session="s", system="Be brief.", strategy=strategy, budget=budget
                    )
                    made[name, strategy, budget] = context.messages
    return made


@pytest.fixture(params=TEMPLATES, ids=lambda path: path.stem)
def server(request):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    command = ["llama-server", "-m", os.environ["CORECALL_TEST_GGUF"], "--port", port, "-t", "1"]
    command += ["-c", "4096", "--jinja", "--chat-template-file", request.param]
    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while not is_up(client):
                assert process.poll() is None, "llama-server did not start"
                time.sleep(0.1)
            yield client
        finally:
            process.terminate()


def is_up(client):
    with suppress(httpx.TransportError):
        return client.get("/health").is_success
    return False


def test_the_template_takes_every_prompt(server, prompts, record_property):
    def render(messages, tools):
        return server.post("/apply-template", json={"messages": messages, "tools": tools})

    # Some templates have no place for tools, with or without memory.
    takes_loops = render([said(QUESTION), *step(1), *step(2)], TOOLS).is_success
    refused, tried = {}, 0
    for case, messages in prompts.items():
        if case[0] in HISTORIES or takes_loops:
            tried += 1
            response = render(messages, TOOLS if case[0] in LOOPS else [])
            if not response.is_success or QUESTION not in response.json()["prompt"]:
                refused[case] = response.text[-200:]
    record_property("prompts", tried)
    record_property("refused", len(refused))
    assert tried and refused == {}

    body = {"messages": prompts["untidy", "hybrid", 400], "max_tokens": 1}
    answered = server.post("/v1/chat/completions", json=body)
    # The small model does not write its reply as the template's own model would.
    assert answered.is_success or "Failed to parse input" in answered.text, answered.text
