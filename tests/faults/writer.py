"""A worker process that writes until it is told to stop, and reports each outcome.

Other orders set up faults: "hang in write", "hang in embedder", "limit BYTES", "rest", "go on".
"""

import itertools
import os
import resource
import threading
import time
import warnings
from contextlib import suppress

from corecall import Memory, StoreError
from corecall.handles import worker
from corecall.memory import log
from corecall.retrieval import chroma
from tests.fakes import ToyEmbedder, count_words, replied, said


class Writer(ToyEmbedder):
    """Is its own embedder, so as to report what it embeds."""

    def __init__(self, pipe, number):
        super().__init__()
        self.pipe, self.number = pipe, number
        self.order = "go on"
        self.own_words = set()
        self.sending = threading.Lock()

    def report(self, kind, detail=""):
        with self.sending:
            self.pipe.send((kind, detail))

    def obey(self):
        with suppress(EOFError):
            while (order := self.pipe.recv()) != "stop":
                self.order = order
                if order.startswith("limit"):
                    limit_files(order.split()[1])
            self.order = "stop"
            return
        os._exit(1)  # The test has gone.

    def hang_if_told(self, place):
        if self.order == f"hang in {place}":
            self.report("hung")
            threading.Event().wait()

    def embed(self, texts, *, query=False):
        if not query:
            if any(text.split()[-1] in self.own_words for text in texts):
                self.hang_if_told("embedder")
            for text in texts:
                self.report("embedded", text)
        return super().embed(texts)

    def insert_then_hang(self, head, events, terms, insert=log.insert):
        insert(head, events, terms)
        if threading.current_thread() is threading.main_thread():
            self.hang_if_told("write")

    def write(self, user, word):
        """With ids, an application tries until it succeeds. Without, it must give up."""
        ids = [f"{word} said", f"{word} replied"] if self.number == 0 else None
        while True:
            try:
                user.add([said(f"Note {word}"), replied(f"Noted {word}")], ids=ids)
            except StoreError as error:
                self.report("error", str(error))
                time.sleep(0.1)
                if not ids:
                    return False
            else:
                self.report("stored", word)
                return True

    def recall(self, user, word):
        try:
            hits = user.search(word)
        except StoreError as error:
            self.report("error", str(error))
        else:
            self.report("found" if any(word in hit.text for hit in hits) else "missed", word)

    def run(self, memory):
        for turn in itertools.count():
            if self.order == "rest":
                self.report("resting")
            while self.order == "rest":
                time.sleep(0.05)
            if self.order == "stop":
                return
            word = f"w{self.number}x{turn:05}"
            if turn % 2:
                user = memory.user("shared")
            else:
                user = memory.user(f"own {self.number}")
                self.own_words.add(word)
            if self.write(user, word):
                self.recall(user, word)
            time.sleep(0.02)


def limit_files(size):
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (hard if size == "none" else int(size), hard))


def set_timers():
    """Tries again sooner, so that tests are quick, and gives up later, for a loaded machine."""
    worker._SEARCH_SECONDS = worker._SEARCH_SECONDS_AT_MOST = 0.5
    worker._CHORE_SECONDS = chroma.REST = 0.5
    chroma.TIMEOUT = 60
    os.environ["PGCONNECT_TIMEOUT"] = "60"


def main(pipe, location, number, vectors):
    writer = Writer(pipe, number)
    set_timers()
    log.insert = writer.insert_then_hang
    warnings.showwarning = lambda message, *_: writer.report("warning", str(message))
    threading.Thread(target=writer.obey, daemon=True).start()
    # Capture is off since its model could take some word for a statement, and embed it again.
    options = {"counter": count_words, "vectors": vectors, "capture": False}
    with Memory(location, embedder=writer, **options) as memory:
        writer.run(memory)
