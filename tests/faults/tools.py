"""Ways to cause a fault, and to see what it left."""

import sqlite3
import subprocess

from tests.fakes import said


def on_disk(folder):
    """Another process reads the files, since closing one here would drop SQLite's locks."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return subprocess.run(
        ["cat", *files], stdin=subprocess.DEVNULL, capture_output=True
    ).stdout.lower()


def screenshot(size, caption="A screen"):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * size}}
    return said([{"type": "text", "text": caption}, image])


def traced(on_statement, connect=sqlite3.connect):
    """A stand-in for `sqlite3.connect`, whose connections report each statement as it starts."""

    def connect_and_trace(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(on_statement)
        return connection

    return connect_and_trace
