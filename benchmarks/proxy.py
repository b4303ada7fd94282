"""Measures what `corecall serve` adds to the time to first token, against a direct `context()`.

    python benchmarks/proxy.py [--history 2000] [--requests 100] [--budget 4000] [--turns 10]

The upstream is a local server that answers at once. Each round times three things for the same
question: `context()` in this process, a request to the upstream, and one through the proxy.
The client resends its conversation, which starts afresh after `--turns` questions.
The default run takes about half a minute.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from corecall import Memory

WARM_UP = 10
PAUSE = 0.1  # A person's next question never comes sooner, and background work ends meanwhile.
REPLY = "That is in hand, and I will tell you if anything changes."
PEOPLE = ["Mina", "Tom", "my sister", "the landlord", "our auditor", "Priya", "the new intern"]
DEEDS = ["moved", "cancelled", "paid for", "asked about", "repaired", "reviewed", "lost"]
THINGS = ["the invoice", "the piano", "our trip", "the database", "a bicycle", "the lease"]
PLACES = ["Lisbon", "the office", "Oslo", "the garage", "Kyoto", "the library", "Quito"]


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choices = [{"delta": {"content": REPLY}}, {"delta": {}, "finish_reason": "stop"}]
        events = [*(json.dumps({"choices": [choice]}) for choice in choices), "[DONE]"]
        body = "".join(f"data: {event}\n\n" for event in events).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def happening(rng):
    who, did, what, where = map(rng.choice, (PEOPLE, DEEDS, THINGS, PLACES))
    return f"{who} {did} {what} in {where} for {rng.randrange(10, 999)} euros"


def fill(user, messages, rng):
    user.correct("Use snake_case, never camelCase.")
    for start in range(0, messages, 20):
        texts = [f"Last week {happening(rng)}, and then {happening(rng)}." for _ in range(20)]
        said = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
        user.add(said, session=f"past-{start}")


@contextmanager
def servers(db):
    """The base URLs of the upstream and of a proxy in front of it."""
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    upstream = f"http://127.0.0.1:{model.server_port}/v1"
    command = [sys.executable, "-m", "corecall", "serve", "--quiet", "--port", "0", "--db", db]
    with subprocess.Popen([*command, "--upstream", upstream], stdout=subprocess.PIPE) as proxy:
        try:
            if not (announced := proxy.stdout.readline().decode()):
                sys.exit("The proxy did not start.")
            yield upstream, announced.split()[-1] + "/v1"
        finally:
            proxy.terminate()


def first_token(client, url, body):
    start = time.perf_counter()
    with client.stream("POST", f"{url}/chat/completions", json=body) as response:
        response.raise_for_status()
        [arrived] = [time.perf_counter() for line in response.iter_lines() if REPLY in line]
    return arrived - start


def rounds(user, upstream, proxy, options, rng):
    with httpx.Client(timeout=120) as client:
        for n in range(WARM_UP + options.requests):
            if n % options.turns == 0:
                messages, session = [], f"talk-{n}"
            question = f"Is it true that {happening(rng)}?"
            messages.append({"role": "user", "content": question})
            wishes = {"user": user.id, "session": session, "budget": options.budget}
            body = {"model": "m", "messages": messages, "stream": True, "corecall": wishes}
            time.sleep(PAUSE)
            start = time.perf_counter()
            user.context(question, budget=options.budget, session=session)
            context = time.perf_counter() - start
            times = context, first_token(client, upstream, body), first_token(client, proxy, body)
            messages.append({"role": "assistant", "content": REPLY})
            if n >= WARM_UP:
                yield times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--history", type=int, default=2000, help="stored messages")
    parser.add_argument("--requests", type=int, default=100)
    parser.add_argument("--budget", type=int, default=4000)
    parser.add_argument("--turns", type=int, default=10, help="questions in a conversation")
    parser.add_argument("--db", help="a store to use, in place of a temporary file")
    options, rng, id = parser.parse_args(), random.Random(0), f"benchmark-{uuid.uuid4()}"
    with tempfile.TemporaryDirectory() as folder:
        db = options.db or str(Path(folder) / "memory.db")
        with Memory(db) as memory:
            fill(memory.user(id), options.history, rng)
            memory.flush()
        with Memory(db, background=False) as memory:
            with servers(db) as urls:
                measured = list(rounds(memory.user(id), *urls, options, rng))
            memory.user(id).erase()

    context, direct, proxied = zip(*measured, strict=True)
    added = [through - straight for through, straight in zip(proxied, direct, strict=True)]
    print(f"{'ms':<28}{'median':>8}{'p95':>8}")
    for name, times in [
        ("context()", context),
        ("first token, direct", direct),
        ("first token, by the proxy", proxied),
        ("added by the proxy", added),
    ]:
        p95 = statistics.quantiles(times, n=20)[-1]
        print(f"{name:<28}{statistics.median(times) * 1000:>8.1f}{p95 * 1000:>8.1f}")
    print(
        f"The proxy adds {statistics.median(added) / statistics.median(context):.2f} x context()."
    )


if __name__ == "__main__":
    main()
