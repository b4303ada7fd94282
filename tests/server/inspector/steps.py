"""Short ways to use the page, and to store statements without depending on what capture finds."""

from contextlib import contextmanager

from playwright.sync_api import expect

from corecall.handles.owner import stream_of
from corecall.memory.changes import statements, withholding
from corecall.memory.records.base import Item, Message
from corecall.memory.records.tasks import Task
from tests.fakes import replied, said
from tests.serving import wait_for


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def go(page, view):
    tab = page.get_by_role("navigation", name="Views").get_by_role("link", name=view)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def item(page, text):
    return page.locator(".item", has_text=text)


def message(page, text):
    return page.locator(".message", has_text=text)


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


@contextmanager
def loading(page, place, route):
    """Goes to an address, and holds the page's next request to a route until the block ends."""
    held = []
    page.route(route, lambda request: held.append(request), times=1)
    page.evaluate("place => { location.hash = place }", place)
    wait_for(lambda: page.evaluate("true") and held)  # Playwright runs handlers only in a call.
    yield
    held[0].continue_()


def capture(user, text, source, *, type="fact", replaces=None, repeats=None, **fields):
    with stream_of(user).write() as draft:
        message = draft.get(Message, source)
        fields |= {"at": message.at, "scope": message.scope, "sources": (source,)}
        fields |= {"origin": "captured", "extractor": "test"}
        new = Task(title=text, **fields) if type == "task" else Item(type=type, text=text, **fields)
        if repeats:
            return statements.repeat(draft, repeats, new)
        if replaces:
            statements.supersede(draft, replaces, by=new)
        return draft.put(new, "captured")


def stated(user, text, *, at=None, metadata=None, **fields):
    """A message with these words, and the statement that was captured from it."""
    [source] = user.add(said(text), at=at, metadata=metadata, capture=False)
    return capture(user, text, source, **fields)


def withhold(user, text, session):
    talk = [said(text), replied("Noted."), said("Forget that."), replied("Done.")]
    request = user.add(talk, session=session, capture=False)[2]
    with stream_of(user).write() as draft:
        withholding.withhold_exchange(draft, draft.get(Message, request))
