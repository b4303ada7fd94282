"""Conversations can be read and searched, and a prompt accounts for any message."""

import json

import pytest
from playwright.sync_api import expect

from tests.fakes import called, replied, returned, said
from tests.server.inspector.steps import go, message, press, withhold

BYTES = "iVBORw0KGgo1" * 100
FILLER = "The weather was mild and nothing of note took place. " * 80
MARKDOWN = """## Cause

It is opened **twice**. See [the notes](http://127.0.0.1:9/a) and ![a chart](http://127.0.0.1:9/b).
<img src="http://127.0.0.1:9/c">

| Try | Wait |
| --- | --- |
| 1 | 2 s |

```python
def upload():
    pass
```"""


@pytest.fixture
def ada(local_memory):
    return local_memory.user("ada")


def test_tool_use_is_labelled_paired_and_readable_in_each_format(visit, ada):
    picture = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": BYTES},
    }
    uses = [{"type": "tool_use", "id": id, "name": id, "input": {}} for id in ("test", "shoot")]
    results = [
        {"type": "tool_result", "tool_use_id": "shoot", "content": [picture]},
        {"type": "tool_result", "tool_use_id": "test", "content": "ok\n" * 50, "is_error": True},
        {"type": "text", "text": "Be quick."},
    ]
    talk = [
        said("Go on."),
        called("c", name="weather", arguments={"city": "Tromsø"}),
        returned("c", json.dumps({"report": "Snow\nthen sun", "map": BYTES})),
        {"type": "function_call", "call_id": "r", "name": "clock", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "r", "output": "Noon"},
        {"role": "assistant", "content": uses},
        {"role": "user", "content": results},
    ]
    ada.add(talk, capture=False)
    page = visit("user=ada&view=history&session=default")
    calls, answers = page.locator(".call"), page.locator(".result")
    expect(calls.locator(".name")).to_have_text(["weather", "clock", "test", "shoot"])
    expect(answers.locator(".name")).to_have_text(["weather", "clock", "shoot", "test"])
    expect(answers.first.locator("summary")).to_contain_text("city: Tromsø")
    report = "report:\n  Snow\n  then sun\nmap: [encoded data, 900 bytes]"
    assert answers.first.locator("pre").inner_text() == report
    expect(message(page, "Be quick.")).to_contain_text("image: image/png")
    expect(answers.last).to_contain_text("failed")
    expect(answers.last.locator("pre")).to_be_hidden()
    answers.last.locator("summary").click()
    expect(answers.last.locator("pre")).to_be_visible()
    assert BYTES[:40] not in page.content()


def test_markdown_is_drawn_and_loads_nothing(visit, ada):
    ada.add([said("Why does __init__ give 2*3*4?"), replied(MARKDOWN)], capture=False)
    page = visit("user=ada&view=history")
    expect(message(page, "__init__ give 2*3*4?")).to_be_visible()
    reply = page.locator(".markdown")
    expect(reply.locator("h4, strong, td, .keyword")).to_have_text(
        ["Cause", "twice", "1", "2 s", "def", "pass"]
    )
    expect(reply).to_contain_text("the notes (http://127.0.0.1:9/a)")
    expect(reply).to_contain_text('<img src="http://127.0.0.1:9/c">')
    expect(reply.locator("[href], [src]")).to_have_count(0)
    press(page, "As written")
    expect(page.locator(".assistant .words")).to_have_text(MARKDOWN)
    press(page, "As written")
    expect(reply.locator("strong")).to_have_text("twice")


def test_titles_stand_for_ids_and_can_be_searched_on_a_phone(visit, ada):
    for number, title in enumerate(["Trip to Lisbon", "Tax return", "Tax appeal"]):
        ada.add(said("Hello"), session=f"id{number}", metadata={"title": title}, capture=False)
    page = visit("user=ada&view=history", viewport={"width": 360, "height": 700})
    conversations = page.get_by_role("navigation", name="Conversations")
    expect(page.locator(".where")).to_have_text(["Tax appeal", "Tax return", "Trip to Lisbon"])
    expect(conversations).to_be_hidden()
    page.get_by_role("heading", name="Conversations").click()
    page.get_by_label("Filter conversations").fill("RETURN tax")
    expect(conversations.locator(".words")).to_have_text(["Tax return"])
    expect(page.get_by_role("main")).not_to_contain_text("id1")
    conversations.get_by_role("link").click()
    expect(page.locator(".message")).to_have_count(1)

    page.get_by_label("Search").fill("lisbon")
    expect(page.get_by_role("heading", name="Searching only Tax return")).to_be_visible()
    page.get_by_role("link", name="Search all conversations").click()
    page.get_by_label("Titles").get_by_role("link", name="Trip to Lisbon").click()
    expect(page.get_by_role("heading", name="Trip to Lisbon")).to_be_visible()


def test_a_jump_shows_the_match_and_leaves_search_unlimited(visit, ada):
    long = [said("Hello"), replied(f"{FILLER}The zebra escaped. {FILLER}")]
    ada.add([*long, called("c"), returned("c", "ok\n" * 900 + "Error: no okapi")], session="zoo")
    ada.add(said("मुझे किताबें पढ़ना पसंद है।"), session="books", capture=False)
    page = visit("user=ada&view=history")
    for query in ("zebra", "okapi", "किताबें"):
        page.get_by_label("Search").fill(query)
        hit = page.locator(".message", has=page.locator("mark"), has_text=query)
        hit.locator(".where").click()
        expect(page.locator(".target mark")).to_have_text(query)
        expect(page.locator(".target mark")).to_be_in_viewport()
    page.get_by_label("Search").fill("zebra")
    expect(page.locator(".sessions [aria-current]")).to_contain_text("All conversations")


def test_the_first_hit_is_near_and_back_returns_to_the_place(visit, ada):
    for number in range(45):
        ada.add(said(f"Pear {number}"), session=f"s{number}", capture=False)
    page = visit("user=ada&view=history&q=pear")
    hits = page.locator(".where")
    page.get_by_label("Search").press("Enter")
    expect(hits.first).to_be_focused()
    page.get_by_label("Filter conversations").focus()
    for _ in range(2):  # The whole list of conversations is one stop.
        page.keyboard.press("Tab")
    expect(hits.first).to_be_focused()

    press(page, "Show more")
    hits.nth(35).scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    hits.nth(35).click()
    expect(page.locator(".target")).to_be_visible()
    page.go_back()
    expect(hits.nth(35)).to_be_focused()
    assert page.evaluate("scrollY") == place > 0


def test_a_prompt_accounts_for_any_message(visit, ada, local_memory):
    ada.add(replied(f"{FILLER}The zebra escaped on Monday. {FILLER}"), session="zoo")
    ada.add(said("Turnips need little water."), session="garden", capture=False)
    ada.in_scope("work").add(said("Invoices go out on Fridays."), capture=False)
    withhold(ada, "I earn 61,000.", "pay")
    local_memory.flush()
    page = visit("user=ada&view=prompt&q=When did the zebra escape%3F&budget=400")
    explanation = page.get_by_label("Explanation")
    expect(page.locator(".receipt blockquote")).to_contain_text("The zebra escaped on Monday.")
    expect(page.get_by_label("Receipt")).not_to_contain_text("Nothing was left out")

    def ask_about(words):
        page.get_by_label("Ask about a message").fill(words)
        page.locator(".choices button", has=page.locator("mark"), has_text=words).click()
        expect(explanation).to_contain_text(words)

    ask_about("Turnips")
    [turnips] = ada.history(session="garden")
    why = ada.context(
        "When did the zebra escape?", budget=400, explain=turnips.id
    ).receipt.explained
    assert not why.included
    expect(explanation.locator("dd")).to_contain_text([why.reason, f"{why.rank} in the queue"])
    page.get_by_label("Recall only").fill('{"ticket": 8}')
    expect(explanation).to_contain_text("the filter on metadata")
    ask_about("Invoices")
    expect(explanation).to_contain_text("another scope")

    go(page, "Core state")
    message(page, "61,000").get_by_role("link", name="Explain").click()
    expect(explanation).to_contain_text("it was withheld")
    expect(page.get_by_label("Question")).to_have_value("When did the zebra escape?")
