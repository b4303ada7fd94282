"""The docs' examples run, their links lead somewhere, and the reference is complete."""

import re

import pytest

from docs import generate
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


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def leads_somewhere(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_tour_names_files_that_exist():
    tour = (ROOT / "docs" / "contributing" / "tour.md").read_text("utf-8")
    named = re.findall(r"`([\w/]+\.py)`", tour)
    assert named
    assert [name for name in named if not (ROOT / "corecall" / name).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page for page in PAGES[1:] if page.relative_to(ROOT).as_posix() not in readme] == []


@pytest.mark.parametrize("page", generate.PAGES, ids=lambda page: page.name)
def test_the_generated_reference_is_current(page):
    assert page.read_text("utf-8") == generate.PAGES[page](), "Run `make docs`."


def test_every_public_class_and_method_is_described():
    public = {}
    for module in set(generate.MODULES) - {"corecall.aio"}:
        for name, value in generate.exports(module).items():
            inner = generate.members(value) if isinstance(value, type) else {}
            public |= {name: value} | {f"{name}.{n}": v for n, v in inner.items() if "(" in n}
    # A dataclass with no docstring gets its signature as one.
    bare = [n for n, v in public.items() if (v.__doc__ or "").partition("(")[0] in ("", v.__name__)]
    assert sorted(bare) == []


def test_every_environment_variable_is_listed():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "corecall").rglob("*.py"))
    page = (ROOT / "docs" / "reference" / "environment.md").read_text("utf-8")
    assert set(re.findall(r"\bCORECALL_\w+", source)) == set(re.findall(r"\bCORECALL_\w+", page))
