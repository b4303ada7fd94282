"""Real PostgreSQL, PgBouncer and Chroma servers on loopback ports, and fixtures that lend them."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

PASSWORD = "open-sesame-7"
_QUICK = ("fsync=off", "full_page_writes=off", "shared_buffers=32MB", "autovacuum=off")
_SHARED = pytest.StashKey()


def free_port():
    """Below those that the system hands out, one of which could go while a server is stopped."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port


def until(condition, *, pause=0.02):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause)


def missing(message):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(message)


def postgres_programs():
    """Debian keeps the server's programs off the PATH."""
    if not find_spec("psycopg"):
        missing("psycopg is not installed. Run: pip install -e '.[postgres]'")
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    if newest := max(debian, key=lambda path: float(path.parts[-3]), default=None):
        return newest.parent
    return missing(
        "PostgreSQL is not installed. Run: apt-get install postgresql, or brew install postgresql"
    )


class PostgresServer:
    """Runs inside `with`. Its files go at the end, unless it was given a `folder` to keep."""

    def __init__(self, folder=None, *, settings=_QUICK):
        self.programs = postgres_programs()
        self.port = free_port()
        self.folder = Path(folder or tempfile.mkdtemp(prefix="corecall-postgres-"))
        self.data = self.folder / "data"
        self._keep = folder is not None
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        self._user = "nobody" if os.geteuid() == 0 else None  # It will not run as root.

    def __enter__(self):
        if not self.data.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / "password").write_text(PASSWORD)
            if self._user:
                shutil.chown(self.folder, self._user)
            options = "--username=corecall --pwfile=password --auth=md5 --no-sync --no-locale"
            self._run("initdb", "--encoding=UTF8", *options.split())
        self.start()
        return self

    def __exit__(self, *error):
        if (self.data / "postmaster.pid").exists():
            self.stop("fast" if self._keep else "immediate")
        if not self._keep:
            shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        options = " ".join(f"-c {setting}" for setting in (f"port={self.port}", *self._settings))
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash: the next start recovers from the WAL."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def url(self, database="postgres"):
        return f"postgresql://corecall:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def create(self, options=""):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(4)}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def _run(self, program, *arguments):
        done = subprocess.run(
            [self.programs / program, f"--pgdata={self.data}", *arguments],
            user=self._user,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = self.folder / "log"
            raise RuntimeError(done.stderr + (log.read_text()[-2000:] if log.exists() else ""))


def sql(url, statement):
    """Runs a statement behind Corecall's back."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


class PgBouncer:
    """Runs inside `with`, in transaction mode, before the database of `url`.

    It has one connection to the server, so every client gets the same session.
    """

    def __init__(self, url):
        path = os.pathsep.join((os.environ.get("PATH", ""), "/usr/sbin"))
        self._program = shutil.which("pgbouncer", path=path) or missing(
            "PgBouncer is not installed. Run: apt-get install pgbouncer, or brew install pgbouncer"
        )
        self._server, self._port = urlsplit(url).port, free_port()
        self.url = url.replace(f":{self._server}/", f":{self._port}/")

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="corecall-pgbouncer-"))
        self._folder.chmod(0o755)
        (self._folder / "users").write_text(f'"corecall" "{PASSWORD}"\n')
        settings = f"""
            [databases]
            * = host=127.0.0.1 port={self._server}
            [pgbouncer]
            listen_addr = 127.0.0.1
            listen_port = {self._port}
            unix_socket_dir =
            auth_type = md5
            auth_file = users
            pool_mode = transaction
            default_pool_size = 1
            query_wait_timeout = 30
        """
        (self._folder / "settings.ini").write_text(textwrap.dedent(settings))
        user = "nobody" if os.geteuid() == 0 else None  # It will not run as root.
        command = [self._program, "--quiet", "settings.ini"]
        self._process = subprocess.Popen(command, cwd=self._folder, user=user)
        until(self._is_up)
        return self

    def __exit__(self, *error):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def _is_up(self):
        assert self._process.poll() is None, "PgBouncer did not start."
        with socket.socket() as client:
            return not client.connect_ex(("127.0.0.1", self._port))


class ChromaServer:
    """Runs inside `with`, and keeps its port over `stop` and `start`."""

    def __init__(self, folder):
        folders = os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", "")))
        self._program = shutil.which("chroma", path=folders) or missing(
            "The Chroma server is not installed. Run: pip install chromadb"
        )
        self.folder = Path(folder)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        self._process = subprocess.Popen(
            [self._program, "run", "--path", self.folder, *address],
            stdout=subprocess.DEVNULL,
            env=os.environ | {"ANONYMIZED_TELEMETRY": "False"},
        )
        deadline = time.monotonic() + 120
        with httpx.Client(base_url=self.url, trust_env=False) as client:
            while self._process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if client.get("/api/v2/heartbeat").is_success:
                        return
                time.sleep(0.1)
        self.stop()
        raise RuntimeError("The Chroma server did not start.")

    def stop(self, *, lose_data=False):
        self._process.kill()
        self._process.wait()
        if lose_data:
            shutil.rmtree(self.folder)


def shared_postgres(config):
    """One server for each test process, started when a test first needs it."""
    if _SHARED not in config.stash:
        server = config.stash[_SHARED] = PostgresServer().__enter__()
        config.add_cleanup(server.__exit__)
    return config.stash[_SHARED]


@pytest.fixture
def postgres_url(request):
    """A new, empty database on the shared server."""
    server = shared_postgres(request.config)
    url = server.create()
    yield url
    sql(server.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def postgres_server():
    """A server of the test's own, which it may stop."""
    with PostgresServer() as server:
        yield server


@pytest.fixture
def chroma_server(tmp_path_factory):
    """A server of the test's own, which it may stop."""
    with ChromaServer(tmp_path_factory.mktemp("chroma")) as server:
        yield server
