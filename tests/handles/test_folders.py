import pytest

from corecall import InputError


def filled(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def world(local_memory):
    return local_memory.world


@pytest.fixture
def docs(tmp_path):
    files = {"a.md": "# A\r\nAlpha", "sub/b.TXT": "Beta".encode("utf-16"), "c.md": "Gamma"}
    return filled(tmp_path / "docs", files | {"logo.png": b"\x89", ".git/d.md": "Hidden"})


def held(world):
    return {entry.key: entry.text for entry in world.entries()}


def test_a_second_run_updates_what_changed_and_removes_what_went(world, docs):
    world.set("docs/by-hand", "Stays")
    assert world.add_folder(docs).added == ["docs/a.md", "docs/c.md", "docs/sub/b.TXT"]
    version = world.version
    assert world.add_folder(docs).unchanged == 3 and world.version == version

    filled(docs, {"a.md": "Changed", "new.md": "New"}).joinpath("c.md").unlink()
    planned = world.add_folder(docs, dry_run=True)
    assert world.version == version
    assert world.add_folder(docs) == planned
    assert (planned.updated, planned.removed) == (["docs/a.md"], ["docs/c.md"])
    assert held(world) == {
        "docs/by-hand": "Stays",
        "docs/a.md": "Changed",
        "docs/new.md": "New",
        "docs/sub/b.TXT": "Beta",
    }


def test_a_file_that_cannot_be_read_is_reported_and_keeps_its_entry(world, docs, tmp_path):
    world.add_folder(docs)
    filled(docs, {"c.md": b"caf\xe9 noir", "blank.md": " \n"})
    (docs / "link.md").symlink_to(filled(tmp_path, {"private.md": "Private"}) / "private.md")
    report = world.add_folder(docs)
    assert "UTF-8" in report.skipped["docs/c.md"] and "outside" in report.skipped["docs/link.md"]
    assert world.get("docs/c.md").text == "Gamma" and not report.added


def test_each_scope_has_its_own_copy(world, docs, tmp_path):
    world.add_folder(docs)
    acme = world.in_scope("acme")
    other = filled(tmp_path / "acme" / "docs", {"my terms.md": "Ours"})
    assert acme.add_folder(other, source="https://acme.test/help/").removed == []
    assert acme.get("docs/my terms.md").source == "https://acme.test/help/my%20terms.md"
    assert len(world.entries()) == 3


def test_a_namesake_does_not_replace_a_folder_unasked_but_a_move_is_followed(world, docs, tmp_path):
    world.add_folder(docs)
    namesake = filled(tmp_path / "other" / "docs", {"a.md": "Other"})
    with pytest.raises(InputError, match="Another folder called 'docs'"):
        world.add_folder(namesake)
    (tmp_path / "moved").mkdir()
    assert world.add_folder(docs.rename(tmp_path / "moved" / "docs")).unchanged == 3
    assert len(world.add_folder(namesake, name="docs").removed) == 2


def test_a_wrong_path_changes_nothing(world, docs, tmp_path):
    world.add_folder(docs)
    (tmp_path / "empty").mkdir()
    for path, why in (("empty", "has no .md"), ("absent", "Cannot read"), ("docs/a.md", "Cannot")):
        with pytest.raises(InputError, match=why):
            world.add_folder(tmp_path / path, name="docs")
    assert len(world.entries()) == 3


def test_compaction_keeps_files_that_say_the_same(local_memory, world, tmp_path):
    world.add_folder(
        filled(tmp_path / "plans", {"team.md": "No refunds.", "pro.md": "No refunds."})
    )
    assert local_memory.compact().merged == []
