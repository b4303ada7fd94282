import os
import re
import warnings

import pytest
from pydantic import Field

from corecall.compression import rewrite
from corecall.compression.extract import estimate
from corecall.compression.levels import KEPT
from corecall.compression.summarizer import Summarizer
from corecall.errors import CorecallWarning
from corecall.memory.records.base import Item
from corecall.memory.records.summaries import Summary
from corecall.memory.store import StaleError
from corecall.models.llm import LLM
from tests.compression.sessions import MONDAY, STREAM, chatter
from tests.model_server import ModelServer, Reply


def notes(*cited):
    return {"notes": [{"line": line, "text": text} for line, text in cited]}


def use(session, url, **options):
    session.summarizer = Summarizer(session.store, llm=LLM(url, model="m", **options))


def test_notes_are_logged_and_served_without_another_call(session):
    messages = session.add([*chatter(16), "The audit is on 14 March."])
    with ModelServer(notes((4, "Hat Build 3\nausgeliefert."), (1, "Begann in Köln."))) as server:
        use(session, server.url)
        assert "build 0" in session.digest(500).text
        assert server.requests == []
        session.catch_up()
        session.store.reindex(session.view.stream)
        session.cursor = 0
        session.catch_up()
    [request] = server.requests
    assert f"[2] assistant: {messages[1].text}\n" in request.body["messages"][1]["content"]
    assert session.summaries(0)[0].writer == "llm/1 m"
    assert session.digest(500).text.splitlines() == [
        "user: Begann in Köln.",
        "assistant: Hat Build 3 ausgeliefert.",
        "user: The audit is on 14 March.",
    ]


def test_merges_are_written_from_the_notes_below(session):
    messages = session.add(chatter(64))
    script = [notes((1, f"Part {n} ended.")) for n in range(4)] + [notes((3, "All ended."))]
    with ModelServer(*script) as server:
        use(session, server.url)
        session.catch_up()
    assert "[3] user: Part 2 ended." in server.requests[4].body["messages"][1]["content"]
    assert session.summaries(1)[0].sources == (messages[32].id,)


def test_long_input_is_chunked_and_long_output_is_cut(session):
    session.add([" ".join(f"wört{n}" for n in range(150)), *chatter(14), "x" * 2_000_000])

    def verbose(body):
        line = int(re.match(r"\[(\d+)\] \w+: ", body["messages"][1]["content"])[1])
        return notes(*[(line, f"Note {n} " + "long " * 500) for n in range(12)])

    with ModelServer(verbose) as server:
        use(session, server.url, max_input=1000)
        session.catch_up()
    sent = [request.body["messages"][1]["content"] for request in server.requests]
    assert 2 < len(sent) <= 12
    assert all(len(text.encode()) <= 1000 for text in sent)
    assert all(f"wört{n}" in "".join(sent).split() for n in range(150))
    assert 0 < sum(estimate(line.text) for line in session.summaries(0)[0].lines) <= KEPT


@pytest.mark.parametrize(
    "reply", [Reply(status=500), "Sure!", {"notes": "none"}, notes(), notes((99, "Invented."))]
)
def test_any_failure_falls_back_to_quoting_with_one_warning(session, reply):
    session.add(chatter(32))
    with ModelServer(reply) as server, pytest.warns(CorecallWarning, match="without") as caught:
        use(session, server.url, retries=0)
        session.catch_up()
    assert len(caught) == 1
    assert [summary.writer for summary in session.summaries(0)] == ["extract/1"] * 2
    assert "build 5" in session.digest(900).text


def test_a_message_forgotten_while_the_model_works_does_not_come_back(session):
    messages = session.add(chatter(16))
    with ModelServer(lambda _: session.forget(messages[:1]) or notes((1, "Secret."))) as server:
        use(session, server.url)
        with pytest.raises(StaleError):
            session.step()
    assert session.view.all_rows(Summary) == []


def test_a_paraphrase_of_a_superseded_statement_is_left_out(session):
    first, *_ = session.add(["I live in Leeds.", *chatter(15)])
    with ModelServer(notes((1, "Resides in Yorkshire."), (5, "Shipped build 3."))) as server:
        use(session, server.url)
        session.catch_up()
    with session.store.write(STREAM) as draft:
        text, sources = first.text, (first.id,)
        draft.put(Item(at=MONDAY, type="preference", text=text, sources=sources, superseded_by="a"))
    assert session.digest(500).text == "user: Shipped build 3."


@pytest.mark.skipif("CORECALL_TEST_LLM_URL" not in os.environ, reason="needs a real model server")
def test_a_real_server_speaks_the_protocol(session, monkeypatch):
    """Of the protocol only: a tiny model's notes may well be wrong."""

    class OneNote(rewrite.Notes):  # Twelve take minutes on a busy CPU.
        notes: list[rewrite.Note] = Field(json_schema_extra={"maxItems": 1})

    monkeypatch.setattr(rewrite, "Notes", OneNote)
    model = os.environ.get("CORECALL_TEST_LLM_MODEL", "default")
    llm = LLM(os.environ["CORECALL_TEST_LLM_URL"], model=model, timeout=240, retries=0)
    assert llm.complete([{"role": "user", "content": "Say hello."}], max_tokens=8).strip()
    session.summarizer = Summarizer(session.store, llm=llm)
    messages = session.add(chatter(16))
    with warnings.catch_warnings(action="error", category=CorecallWarning):
        session.catch_up()
    assert session.summaries(0)[0].writer == f"llm/1 {model}"
    assert set() < set(session.digest(300).sources) <= {message.id for message in messages}
