"""A worker process that writes until its input closes, and reports each outcome as JSON.

Lines on its input set up faults: "hang in write", "hang in embedder", "limit BYTES", "rest".
"""

import json
import os
import resource
import sys
import threading
import time
import warnings

from corecall import Memory, StoreError
from corecall.memory import log
from tests.fakes import ToyEmbedder, count_words, replied, said

MOST_WRITES = 20_000
orders, stop = set(), threading.Event()


def report(kind, detail=""):
    os.write(1, json.dumps([kind, detail]).encode() + b"\n")


def hang_if_told(place):
    if f"hang in {place}" in orders:
        report("hung")
        threading.Event().wait()


class ReportingEmbedder(ToyEmbedder):
    def embed(self, texts, *, query=False):
        if not query:
            hang_if_told("embedder")
            for text in texts:
                report("embedded", text)
        return super().embed(texts)


def insert_then_hang(head, events, terms, insert=log.insert):
    insert(head, events, terms)
    if threading.current_thread() is threading.main_thread():
        hang_if_told("write")


def obey():
    for line in sys.stdin:
        if line.startswith("limit"):
            _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
            size = line.split()[1]
            resource.setrlimit(resource.RLIMIT_FSIZE, (hard if size == "none" else int(size), hard))
        orders.add(line.strip())
    stop.set()


def write(user, word, *, retries):
    """With ids, an application tries until it succeeds. Without, it must give up."""
    ids = [f"{word} said", f"{word} replied"] if retries else None
    while True:
        try:
            user.add([said(f"Note {word}"), replied(f"Noted {word}")], ids=ids)
        except StoreError as error:
            report("error", str(error))
            time.sleep(0.05)
            if not retries:
                return False
        else:
            report("stored", word)
            return True


def recall(user, word):
    try:
        hits = user.search(word)
    except StoreError as error:
        report("error", str(error))
    else:
        report("found" if any(word in hit.text for hit in hits) else "missed", word)


def main(location, number, vectors):
    log.insert = insert_then_hang
    warnings.showwarning = lambda message, *_: report("warning", str(message))
    threading.Thread(target=obey, daemon=True).start()
    embedder = ReportingEmbedder()
    with Memory(location, embedder=embedder, counter=count_words, vectors=vectors) as memory:
        for turn in range(MOST_WRITES):
            if "rest" in orders:
                report("resting")
                stop.wait()
            if stop.is_set():
                break
            user = memory.user("shared" if turn % 2 else f"own {number}")
            word = f"w{number}x{turn:05}"
            if write(user, word, retries=number == "0"):
                recall(user, word)
            time.sleep(0.02)


if __name__ == "__main__":
    main(*sys.argv[1:])
