"""What a prompt's parts cost in tokens, and what building it costs in counting."""

import base64
import struct

import pytest

from corecall import BudgetError, CorecallWarning, ModelError
from corecall.compression.tokens import fitting_start
from corecall.integrations import with_memory
from tests.fakes import called, count_words, replied, returned, said


@pytest.fixture
def user(local_memory):
    return local_memory.user("ada")


def png(width, height):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + bytes(20)
    return base64.b64encode(header).decode()


def openai_image(data, **detail):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}", **detail}}


@pytest.mark.parametrize(
    ("image", "format", "tokens"),
    [
        (openai_image(png(4096, 4096), detail="low"), "chat", 85),
        (openai_image(png(1024, 1024), detail="high"), "chat", 765),
        (openai_image(png(2048, 4096)), "responses", 1105),
        (openai_image(png(200, 200)), "anthropic", 64),
        (openai_image(png(200, 200)), "chat", 1000),
        (openai_image("/9j/4AAQ", detail="high"), "chat", 1000),
    ],
)
def test_an_image_costs_what_its_provider_charges(user, image, format, tokens):
    with_it, bare = (user.context(said(parts), format=format) for parts in ([image], "a"))
    assert with_it.receipt.tokens["question"] - bare.receipt.tokens["question"] + 1 == tokens


@pytest.mark.parametrize("format", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize(("budget", "shown"), [(4000, 3), (2000, 1), (500, 0)])
def test_an_earlier_message_keeps_the_images_that_fit(user, format, budget, shown):
    user.add(said([{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}] * 4))
    context = user.context("Compare these", budget=budget, format=format)
    sent = str(context.messages)
    assert (sent.count("a.png"), sent.count("[image not shown]")) == (shown, 4 - shown)
    [recent] = (entry for entry in context.receipt.included if entry.part == "recent")
    assert "image" in recent.reason.partition("without:")[2] and context.tokens <= budget


def test_the_receipt_names_an_image_that_a_result_has_lost(user):
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    user.add([said("Look"), called("a"), returned("a", [image])])
    reasons = [entry.reason for entry in user.context(budget=500).receipt.included]
    assert "shortened to fit, without: image_url" in reasons


def test_a_video_that_does_not_fit_leaves_a_note(user):
    video = {"type": "video_url", "video_url": {"url": "https://example.com/a.mp4"}}
    context = user.context(said([{"type": "text", "text": "What is this?"}, video]), budget=300)
    assert context.messages[-1] == said("What is this?\n[attachment not shown]")
    assert "without: video_url" in context.receipt.included[0].reason


def test_images_that_fit_only_at_the_usual_price_are_sent_and_the_receipt_says_so(user):
    question = said([openai_image(png(1600, 1600))] * 3)
    roomy, tight = (user.context(question, format="anthropic", budget=n) for n in (9000, 4000))
    assert roomy.messages[-1] == tight.messages[-1] and roomy.tokens > 4800 and tight.tokens <= 4000
    notes = ["charges more" in each.receipt.included[0].reason for each in (roomy, tight)]
    assert notes == [False, True]
    with pytest.raises(BudgetError):
        user.context(question, format="anthropic", budget=2900)


def test_unknown_fields_and_parts_never_get_a_question_refused(user):
    context = user.context(said("Hi") | {"trace": "word " * 300}, budget=100)
    assert context.messages[-1] == said("Hi")
    assert "without: trace" in context.receipt.included[0].reason
    parts = [{"type": "text", "text": "Hi"}, {"type": "future", "note": "Short"}]
    assert user.context(said(parts), budget=100).messages[-1] == said(parts)
    assert user.context(said(parts), budget=user.context("Hi", budget=20).tokens).messages == [
        said("Hi")
    ]


@pytest.mark.parametrize("budget", [500, 3000])
def test_a_line_stays_for_each_dropped_call_and_changes_outlast_reads(user, budget):
    with user.turn("Fix the build.", budget=budget) as turn:
        turn.add([called("e", name="edit", arguments={"path": "tax.py"}), returned("e", "ok")])
        turn.add(
            [called("t", name="bash", arguments={"command": "make"}), returned("t", "exit code 2")]
        )
        for n in range(50):
            read = called(f"r{n}", name="read", arguments={"path": f"m{n}.py"})
            turn.add([read, returned(f"r{n}", "line " * 100)])
        text = turn.context.text
    assert "- edit(tax.py)\n- bash(make) FAILED" in text and turn.context.tokens <= budget
    assert all(f"m{n}.py" in text for n in range(50)) == (budget == 3000)


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("collected 3\n1 failed, 2 passed in 1s\n", True),
        ("bash: foo: command not found", True),
        ('{"status": "error", "message": "sold out"}', True),
        ("<tool_use_error>String not found</tool_use_error>", True),
        ("3 passed, 0 failed", False),
        ("Yesterday 2 failed.\nAll pass now.", False),
    ],
)
def test_a_dropped_calls_line_says_whether_it_failed(user, output, failed):
    with user.turn("Fix the build.", budget=500) as turn:
        turn.add([called("t", name="run", arguments={"command": "make"}), returned("t", output)])
        turn.add([called("r"), returned("r", "line " * 900)])
        assert f"- run(make){' FAILED' * failed}\n" in turn.context.text


def test_a_turn_decodes_and_counts_only_what_is_new(user, monkeypatch):
    user.add([(said, replied)[n % 2](f"Line {n} of the talk.") for n in range(400)])
    user.context("Next?", budget=9000, strategy="stateless")
    user.add([said("One more."), replied("Noted.")])
    counted = []
    monkeypatch.setattr(
        "corecall.compression.tokens.TokenCounter.__call__",
        lambda _, text: counted.append(text) or count_words(text),
    )
    assert "Line 0 " in user.context("Next?", budget=9000, strategy="stateless").text
    assert "One more." in counted and not any("Line" in text for text in counted)


@pytest.mark.parametrize("error", [TimeoutError, KeyError, StopIteration])
def test_a_counter_that_raises_is_a_models_failure(open_memory, tmp_path, error):
    def broken(text):
        raise error

    user = open_memory(tmp_path / "memory.db", counter=broken).user("ada")
    with pytest.raises(ModelError, match=error.__name__):
        user.turn("Hi")
    with pytest.warns(CorecallWarning, match="without memory"):
        assert with_memory(str.upper, user, on_error="warn")("Hi") == "HI"
    assert user.history() == []


def test_pieces_whose_counts_do_not_add_up_are_fitted_in_a_few_counts():
    asked = []
    kept = fitting_start(range(8000), 9000, lambda some: asked.append(some) or len(some) * 3 // 2)
    assert kept == list(range(6000)) and len(asked) < 16
