"""Real servers on free loopback ports: an app on a thread, or `corecall serve` in a process."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from corecall.server.access import Access
from corecall.server.app import create_app
from corecall.server.process import listen
from tests.fakes import ROOT


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)


@contextmanager
def serving(memory, **options):
    listener, url = listen("127.0.0.1", 0, Access())
    server = uvicorn.Server(
        uvicorn.Config(create_app(memory, **options), log_config=None, access_log=False)
    )
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def serve_command(*arguments, log, env=None):
    """The process and its URL, once it is ready. `log` is a file for its standard error."""
    command = [sys.executable, "-m", "corecall", "serve", "--port", "0", *map(str, arguments)]
    env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    with (
        log.open("w") as errors,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, env=env, text=True
        ) as process,
    ):
        try:
            announced = process.stdout.readline()
            assert announced, log.read_text()
            url = announced.split()[-1]
            with httpx.Client(timeout=120) as client:
                wait_for(lambda: client.get(f"{url}/ready").is_success)
            yield process, url
        finally:
            process.terminate()
