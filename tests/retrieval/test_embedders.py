import shutil
import socket
import sys
import threading

import huggingface_hub
import numpy as np
import pytest

from corecall.errors import InputError, ModelError
from corecall.models import hub
from corecall.models.hub import Source
from corecall.process import lazy
from corecall.retrieval import embedders
from corecall.retrieval.embedders import OnnxEmbedder
from tests.retrieval.streams import SMALL_TALK

MINI_LM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def downloaded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    embedders.download(folder)
    return folder


@pytest.fixture
def no_network(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It used the network."))


@pytest.fixture
def empty_cache(monkeypatch):
    monkeypatch.setattr(hub, "_cached", lambda name, revision: ())
    monkeypatch.setattr(hub, "_downloads", lazy.Lazy(dict))


def test_a_vector_does_not_depend_on_its_batch():
    embedder = OnnxEmbedder()
    together = embedder.embed([*SMALL_TALK, *SMALL_TALK, "word " * 1000])
    assert np.array_equal(together[1], embedder.embed([SMALL_TALK[1]])[0])
    assert np.allclose(np.linalg.norm(together, axis=1), 1)


def test_a_cached_model_needs_no_network(downloaded, no_network, tmp_path):
    assert OnnxEmbedder(Source(tmp_path)).embed(["Hello"]).shape == (1, 384)


def test_the_cache_is_read_as_the_hub_reads_it(downloaded):
    name, revision, *_ = embedders.MINI_LM
    [found] = Source(offline=True).files(name, ["tokenizer.json"], revision)
    cached = huggingface_hub.try_to_load_from_cache(name, "tokenizer.json", revision=revision)
    assert str(found) == cached


def test_the_pinned_revision_is_the_one_that_is_fetched(monkeypatch, empty_cache, tmp_path):
    asked = []

    def download(name, file, revision=None):
        asked.append(revision)
        return __file__

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    embedders.download(tmp_path)
    assert asked == [embedders.MINI_LM.revision] * 2


def test_the_fingerprint_follows_the_files_and_not_their_place(downloaded, tmp_path):
    copy = shutil.copytree(downloaded, tmp_path / "copy")
    assert OnnxEmbedder(Source(copy)).fingerprint() == OnnxEmbedder().fingerprint()
    with (copy / embedders.DEFAULT / "tokenizer.json").open("a") as file:
        file.write(" ")
    assert OnnxEmbedder(Source(copy)).fingerprint() != OnnxEmbedder().fingerprint()


def test_a_downloaded_folder_is_enough_offline(downloaded, no_network, empty_cache):
    embedder = embedders.choose(None, Source(downloaded, offline=True))
    assert embedder.embed(["Hello"]).shape == (1, 384)


def test_offline_a_missing_model_fails_at_start_up(no_network, empty_cache, tmp_path):
    with pytest.raises(ModelError, match="corecall download"):
        embedders.choose(None, Source(tmp_path, offline=True))


def test_a_damaged_model_says_so(tmp_path):
    for file in ("onnx/model_quantized.onnx", "tokenizer.json"):
        (path := tmp_path / embedders.DEFAULT / file).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
    with pytest.raises(ModelError, match="damaged"):
        OnnxEmbedder(Source(tmp_path)).embed(["Hello"])


def test_a_stalled_download_is_not_waited_for_and_is_used_when_it_ends(
    downloaded, empty_cache, monkeypatch, tmp_path
):
    arrived = threading.Event()

    def download(name, file, revision):
        arrived.wait()
        return downloaded / name / file

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(hub, "DOWNLOAD_WAIT", 0.01)
    monkeypatch.setattr(lazy, "RETRY_AFTER", 0)
    embedder = OnnxEmbedder(Source(tmp_path))
    for _ in range(2):
        with pytest.raises(ModelError, match="not finished downloading"):
            embedder.embed(["Hello"])
    arrived.set()
    hub._downloads.get()[embedders.DEFAULT].result()
    assert embedder.embed(["Hello"]).shape == (1, 384)


def test_a_download_into_a_file_names_it(downloaded, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="taken"):
        embedders.download(tmp_path / "taken")


def test_another_model_without_the_extra_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModelError, match=r"\.\[sentence-transformers\]"):
        embedders.choose(MINI_LM, Source())


@pytest.mark.slow
def test_sentence_transformers_by_name_and_by_folder_agree_with_onnx(tmp_path, open_streams):
    pytest.importorskip("sentence_transformers")
    [folder] = embedders.download(tmp_path, embedder=MINI_LM)
    by_folder = embedders.choose(folder, Source(offline=True)).embed(SMALL_TALK)
    assert (by_folder * OnnxEmbedder().embed(SMALL_TALK)).sum(axis=1).min() > 0.97
    streams = open_streams(embedder=MINI_LM, vectors="chroma")
    streams.chat()
    streams.embed()
    assert streams.find("cooking pulses")[0].startswith("Simmer")
    with pytest.raises(ModelError, match="not a model folder"):
        embedders.choose(tmp_path, Source(offline=True))
