"""The docs' examples run, their links lead somewhere, and every command is documented."""

import re

import pytest

from corecall.cli import cli
from tests.fakes import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


def examples(page):
    return "\n".join(
        code for skipped, code in BLOCK.findall(page.read_text("utf-8")) if not skipped
    )


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    (script := tmp_path / "example.py").write_text(examples(page), "utf-8")
    run = python(script, cwd=tmp_path)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


def test_every_command_is_documented():
    page = (ROOT / "docs" / "reference" / "cli.md").read_text("utf-8")
    assert [name for name in cli.list_commands(None) if not re.search(rf"`{name}\b", page)] == []
