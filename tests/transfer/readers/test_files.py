import io
import json
import zipfile

import pytest

from corecall.errors import InputError
from corecall.transfer.readers.reading import FREE_EXPANSION
from tests.transfer.samples import FIXTURES, contents, essence, fixture, read


def zipped(members, method=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_ends_read_like_the_clean_file(name, encoding, newline, save):
    text = f"\n{fixture(name)}\n  \n".replace("\n", newline)
    assert essence(read(save(text.encode(encoding)))[0]) == essence(read(FIXTURES / name)[0])


def test_a_legacy_encoding_is_not_guessed(save):
    path = save(fixture("chat.csv").encode("cp1252"))
    with pytest.raises(InputError, match=r"line 7: .*--encoding cp1252"):
        read(path)
    assert "Book Café Müller for Friday." in contents(read(path, encoding="cp1252")[0])
    with pytest.raises(InputError, match="no encoding called"):
        read(path, encoding="base64")


def test_an_export_split_over_files_reads_from_a_zip_or_a_folder(save, tmp_path):
    first, second = json.loads(fixture("chatgpt.json"))
    members = {
        "conversations-001.json": json.dumps([second]),
        "conversations-000.json": json.dumps([first]),
        "shared_conversations.json": "[1]",
        "user.json": "{}",
    }
    expected = essence(read(FIXTURES / "chatgpt.json")[0])
    for name, content in members.items():
        save(content, name)
    assert essence(read(tmp_path)[0]) == expected
    nested = {f"export/{name}": content for name, content in members.items()}
    assert essence(read(save(zipped({**nested, "__MACOSX/._x.json": "\0"})))[0]) == expected


def test_a_second_download_beside_an_export_is_read_too(tmp_path, save):
    first, second = json.loads(fixture("chatgpt.json"))
    save([first], "conversations.json")
    save([second], "conversations (1).json")
    assert essence(read(tmp_path)[0]) == essence(read(FIXTURES / "chatgpt.json")[0])


def test_an_export_inside_the_privacy_portals_zip_is_found(save):
    inner = "User Online Activity/Conversations__1-chatgpt-000"
    members = {
        "Financial/Invoices.zip": zipped({"invoices.csv": "total\n20"}),
        f"{inner}1.zip": zipped({"conversations.json": fixture("chatgpt.json")}),
        f"{inner}2.zip": zipped({"photo.png": "", "assets.json": "{}"}),
    }
    assert essence(read(save(zipped(members)))[0]) == essence(read(FIXTURES / "chatgpt.json")[0])


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "is empty"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"SQLite format 3\0", "corecall export"),
        (zipped({"chat.html": "<p>"}), "no conversations.json"),
        (zipped({"inner.zip": "PK"}), "another zip"),
        (zipped({"conversations.zip": "PK"}), "incomplete zip"),
        (zipped({"conversations.zip": zipped({"conversations.zip": "PK"})}), "another zip"),
        (zipped({"[Content_Types].xml": ""}), "Save it as CSV"),
        (zipped({"conversations.json": "[]"})[:40], "incomplete zip"),
        (zipped({"a.json": "[{}]"}, zipfile.ZIP_STORED).replace(b"[{}]", b"[  ]"), "damaged"),
        (zipped({"conversations.json": "[]"}, zipfile.ZIP_BZIP2), "unusual compression"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_cause(content, problem, save):
    with pytest.raises(InputError, match=problem):
        read(save(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.json"):
        read(tmp_path / "gone.json")


def test_a_zip_that_expands_too_far_is_refused(save):
    blank = {"conversations.json": " " * (FREE_EXPANSION + 1)}
    for members in (blank, {"conversations.zip": zipped(blank)}):
        with pytest.raises(InputError, match="limit of 500 times"):
            read(save(zipped(members)))


def test_too_many_bytes_are_refused(monkeypatch):
    monkeypatch.setattr("corecall.transfer.readers.files.MAX_BYTES", 100)
    with pytest.raises(InputError, match="past the limit"):
        read(FIXTURES / "chat.csv")


@pytest.mark.parametrize("name", ["chat.csv", "openai.jsonl"])
def test_a_code_fence_around_a_file_is_ignored(name, save):
    fenced = save(f"```text\n{fixture(name)}```\n")
    assert essence(read(fenced)[0]) == essence(read(FIXTURES / name)[0])
