import base64
import hashlib
import os
import random
import tempfile
import threading
import warnings
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corecall.compression import tokens
from corecall.compression.tokens import MARK, download, load_counter, shorten
from corecall.errors import CorecallWarning, InputError, ModelError
from corecall.models import vocabulary

# A vocabulary of single bytes and one merge, so that these tests need no real download.
TOY = b"".join(
    base64.b64encode(token) + b" %d\n" % rank
    for rank, token in enumerate([*(bytes([n]) for n in range(256)), b"ab"])
)
TOY_FILE = vocabulary.File("encodings/o200k_base.tiktoken", hashlib.sha256(TOY).hexdigest())


class Host(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.open.wait(30)
        data = self.server.files.get(self.path.rpartition("/")[2])
        self.send_response(200 if data else 404)
        self.end_headers()
        self.wfile.write(data or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A machine with empty caches, whose only network is this server."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Host)
    server.asked, server.files = [], {"o200k_base.tiktoken": TOY}
    server.open = threading.Event()
    server.open.set()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in ("CORECALL_VOCABULARY_URL", "HF_ENDPOINT"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tokens, "_warned", set())
    monkeypatch.setitem(vocabulary.FILES, "o200k_base", [TOY_FILE])
    monkeypatch.setattr("tiktoken.load.check_hash", lambda *_: True)
    yield server
    server.open.set()
    for thread in threading.enumerate():
        if thread.name == "corecall-vocabulary":
            thread.join()
    server.shutdown()
    server.server_close()


@pytest.fixture(scope="module")
def gpt2():
    """The real files, from the hub."""
    folder = vocabulary.find("gpt2", vocabulary.caches()) or vocabulary.fetch("gpt2")
    return {f.hub_name: (folder / f.cache_name).read_bytes() for f in vocabulary.FILES["gpt2"]}


@pytest.fixture(scope="module")
def count():
    with warnings.catch_warnings(action="ignore", category=CorecallWarning):
        counter = load_counter()
        assert counter.name
    return counter


def test_the_first_count_downloads_and_later_counters_use_the_cache(host, tmp_path):
    counter = load_counter()
    assert host.asked == []
    assert (counter("abab!"), counter.name) == (3, "o200k_base")
    assert load_counter(offline=True)("ab") == 1
    assert host.asked == ["/encodings/o200k_base.tiktoken"]
    assert (tmp_path / "cache/tiktoken" / TOY_FILE.cache_name).read_bytes() == TOY
    assert "TIKTOKEN_CACHE_DIR" not in os.environ


def test_tiktoken_cache_dir_is_used_and_a_damaged_file_replaced(host, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    (tmp_path / TOY_FILE.cache_name).write_bytes(TOY[:100])
    assert load_counter().name == "o200k_base"
    assert (tmp_path / TOY_FILE.cache_name).read_bytes() == TOY


def test_a_cache_that_cannot_be_written_is_passed_over(host, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "file"))
    assert load_counter().name == "o200k_base"


def test_gpt2_stands_in_with_a_margin_and_one_warning(gpt2, host):
    host.files = {**gpt2, "o200k_base.tiktoken": b"<html>Sign in to this network</html>"}
    with pytest.warns(CorecallWarning, match="checksum.*GPT-2") as caught:
        assert [load_counter().name for _ in range(2)] == ["gpt2+10%"] * 2
    assert len(caught) == 1
    assert load_counter()(" word" * 100) == 110
    assert load_counter()(" 2024") >= 3


def test_a_silent_host_is_waited_for_once_and_bytes_are_counted(host, monkeypatch):
    monkeypatch.setattr(vocabulary, "WAIT", 0.05)
    host.open.clear()
    with pytest.warns(CorecallWarning, match="took over.*UTF-8"):
        assert load_counter()("é\ud800") == 5
    with pytest.raises(ModelError, match="failed recently"):
        vocabulary.fetch("o200k_base")
    host.open.set()
    monkeypatch.setattr(vocabulary, "WAIT", 30)
    monkeypatch.setattr(vocabulary, "RETRY_AFTER", 0)
    assert load_counter().name == "o200k_base"


def test_offline_fails_at_once_until_the_folder_is_filled(host, tmp_path):
    with pytest.raises(ModelError, match="corecall download"):
        load_counter(models=tmp_path / "models", offline=True)
    assert host.asked == []
    assert download(tmp_path / "models") == "o200k_base"
    assert load_counter(models=tmp_path / "models", offline=True)("ab") == 1
    assert len(host.asked) == 1


def test_download_saves_the_stand_in_or_says_why_it_saved_nothing(gpt2, host, tmp_path):
    host.files = {}
    with pytest.raises(ModelError, match=r"not saved.*404"):
        download(tmp_path / "models")
    host.files = gpt2
    with pytest.warns(CorecallWarning, match="GPT-2"):
        assert download(tmp_path / "models") == "gpt2"
        host.asked.clear()
        assert load_counter(models=tmp_path / "models", offline=True).name == "gpt2+10%"
    assert host.asked == []


def test_text_counts_as_tiktoken_counts_it_whole(count):
    if count.name != "o200k_base":
        pytest.skip("the o200k_base vocabulary is not on this machine")
    encoding = tokens._open(count.name, vocabulary.find(count.name, vocabulary.caches()))
    text = "It's 12,345 km  away!\n\n  <|endoftext|> naïve 東京。\nNext\t(x) " * 2000
    chance = random.Random(0)
    lines = ["".join(chance.choices("\n\n\r a_1/.'s東", k=40)) for _ in range(2000)]
    for each in (text, *lines):
        assert count(each) == len(encoding.encode(each, disallowed_special=()))


@pytest.mark.parametrize("unit", ["a", " ", "\0", "\ud800", "<|endoftext|>", "漢"])
def test_any_string_can_be_counted_and_shortened(count, unit):
    text = unit * (300_000 // len(unit))
    assert count(text) > 100
    assert 40 < count(shorten(text, 50, count)) <= 50


def test_counts_are_remembered_without_text_and_within_a_bound(monkeypatch):
    monkeypatch.setattr(tokens, "_REMEMBERED", 10)
    seen = []
    counter = load_counter(lambda text: seen.append(text) or len(text))
    assert [counter("private"), counter("private"), seen] == [7, 7, ["private"]]
    assert "private" not in repr(vars(counter))
    assert [counter("x" * n) for n in range(50)] == list(range(50))
    assert len(counter._counts) <= 10
    assert load_counter(len).name == "custom:len"


def test_bad_counters_are_named():
    with pytest.raises(InputError, match="o200k_base or cl100k_base"):
        load_counter("gpt-4o")
    for function in (str.split, lambda _: -1, lambda _: 1.5):
        with pytest.raises(ModelError, match="token counter"):
            load_counter(function)("some text")


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(max_size=300), st.integers(0, 60))
def test_shortened_text_fits_and_shows_that_it_was_cut(count, text, budget):
    short = shorten(text, budget, count)
    assert count(short) <= budget
    if count(text) <= budget:
        assert short == text
    elif short:
        assert short.endswith((MARK, "…"))
        assert text.startswith(short.removesuffix(MARK).removesuffix("…"))


def test_shorten_reads_only_the_start_and_ends_on_a_whole_word():
    read = []
    short = shorten("pay 123456 " * 200_000, 42, lambda text: read.append(len(text)) or len(text))
    assert short == "pay 123456 pay 123456 pay" + MARK
    assert sum(read) < 2000
