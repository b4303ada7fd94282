import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from corecall import CorecallError, Memory
from corecall.cli import cli
from tests.fakes import ROOT
from tests.serving import wait_for


def test_it_opens_a_browser_at_the_user_and_stops_on_ctrl_c(tmp_path):
    with Memory(db := tmp_path / "m.db") as memory:
        memory.user("a/é").prefer("tea", "green")
    opened, browser = tmp_path / "opened", tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o700)
    command = [sys.executable, "-m", "corecall", "ui", "--db", db, "--user", "a/é", "--port", "0"]
    env = os.environ | {"PYTHONPATH": str(ROOT), "BROWSER": str(browser)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:") and url.endswith("/#user=a%2F%C3%A9")
            assert "<title>Corecall</title>" in httpx.get(url, timeout=120).text
            wait_for(lambda: opened.exists() and opened.read_text().strip() == url)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_bad_settings_are_refused_and_no_store_is_made(tmp_path):
    def refusal(*options):
        with pytest.raises(CorecallError) as error:
            cli.main(["ui", "--db", str(tmp_path / "m.db"), *options], standalone_mode=False)
        return str(error.value)

    assert "m.db" in refusal()
    assert "needs a token" in refusal("--host", "0.0.0.0")
    assert list(tmp_path.iterdir()) == []
    Memory(tmp_path / "m.db").close()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in refusal("--port", str(taken.getsockname()[1]))
