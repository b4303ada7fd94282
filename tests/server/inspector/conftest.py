"""A real headless browser on a real server."""

import shutil
from contextlib import ExitStack

import pytest

from corecall.server.inspector import PUBLIC, ROUTERS
from tests.fakes import replied, said
from tests.server.inspector.steps import capture
from tests.servers import missing
from tests.serving import serving

PATIENCE = 120_000  # Milliseconds. Only a failing test waits that long.
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


# Not for the session: while Playwright is open, its event loop breaks any test that starts one.
@pytest.fixture(scope="package")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        missing(
            "No browser is on the PATH. Run: apt-get install chromium, "
            "or link any Chrome there as google-chrome"
        )
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, local_memory):
    """Opens an address. The test fails if a script throws, or the page oversteps its policy."""
    faults = []

    def note_violation(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def open_page(place="", *, access=None, memory=local_memory, **options):
        url = stack.enter_context(serving(memory, access=access, routers=ROUTERS, public=PUBLIC))
        options = {"locale": "en-US", "timezone_id": "UTC"} | options
        page = stack.enter_context(browser.new_context(**options)).new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", faults.append)
        page.on("console", note_violation)
        page.goto(f"{url}/#{place}")
        return page

    with ExitStack() as stack:
        yield open_page
    assert faults == []


@pytest.fixture
def ada(local_memory):
    ada = local_memory.user("ada")
    ada.prefer("language", "Python")
    ada.prefer("language", "TypeScript")
    talk = [said("Thanks for the draft. I prefer short answers."), replied("Noted.")]
    [source, _] = ada.add(talk, session="style", at="2026-03-01T10:00Z", capture=False)
    capture(ada, "I prefer short answers.", source, type="preference")
    ada.add(
        [said("We retry failed uploads three times."), replied("Three it is.")],
        session="uploads",
        at="2026-03-05T23:30Z",
        capture=False,
    )
    local_memory.flush()
    return ada
