"""The hook's own process, which hands its event to a resident one and prints the answer.

Importing the library takes most of a second, and a host runs a hook for every prompt and tool
call. So this module must import nothing heavy, and the store stays open in the resident.
"""

import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection
from pathlib import Path

from platformdirs import user_state_path

from corecall.errors import CorecallError

PATIENCE_SECONDS = 8
"""How long a hook keeps its host waiting at the most. The resident finishes the event anyway."""

CORECALL = (sys.executable, "-P", "-m", "corecall")
"""Without -P, Python would import modules from the repository that the agent is working in."""

BUSY = "Corecall is busy or loading, so this step has no memory."

_POLL_SECONDS = 0.02


def hooks_folder() -> Path:
    """Holds the residents' addresses and what each session was given, and never any of its text."""
    folder = user_state_path("corecall") / "hooks"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def full_location(db: str) -> str:
    """A store's location, such that it means the same from any working folder."""
    return db if "://" in db else str(Path(db).expanduser().absolute())


@dataclass(frozen=True)
class Address:
    """Where one resident is found. It writes its socket's name and its key to the `card`."""

    name: str

    @property
    def card(self) -> Path:
        return hooks_folder() / f"{self.name}.address"

    @property
    def errors(self) -> Path:
        return self.card.with_suffix(".log")

    def connect(self) -> Connection | None:
        """None unless the resident is running."""
        with suppress(OSError, ValueError, EOFError, AuthenticationError):
            socket, key = json.loads(self.card.read_bytes())
            return Client(socket, authkey=bytes.fromhex(key))
        return None


def ask(event: bytes, db: str, arguments: Sequence[str]) -> bytes:
    """What to print for an event. Starts a resident if none has these settings."""
    environment = os.environ | {"CORECALL_DB": full_location(db)}
    address = Address(_name(arguments, environment))
    with address.connect() or _start(address, arguments, environment) as connection:
        connection.send_bytes(event)
        answer = json.loads(connection.recv_bytes())
    if "error" in answer:
        raise CorecallError(answer["error"])
    return json.dumps(answer).encode() if answer else b""


def stop_residents() -> None:
    """Each closes its store and ends. The next hook starts another."""
    for card in hooks_folder().glob("*.address"):
        card.unlink(missing_ok=True)


def installation() -> tuple[str, str, int | None]:
    """Changes when the library is upgraded or removed."""
    with suppress(OSError):
        return sys.executable, __file__, Path(__file__).stat().st_mtime_ns
    return sys.executable, __file__, None


def _name(arguments: Sequence[str], environment: dict[str, str]) -> str:
    """Other settings, or another installation of the library, get another resident."""
    settings = sorted(pair for pair in environment.items() if pair[0].startswith("CORECALL_"))
    described = ascii((list(arguments), settings, installation()))
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def _start(address: Address, arguments: Sequence[str], environment: dict[str, str]) -> Connection:
    # It shares no pipe and no process group with the hook, or the host would wait for it.
    with address.errors.open("wb") as errors:
        resident = subprocess.Popen(
            [*CORECALL, "hook-resident", address.name, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            cwd=hooks_folder(),
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    while not (connection := address.connect()):
        if resident.poll():
            said = address.errors.read_text("utf-8", "replace").strip() or "Corecall did not start."
            raise CorecallError(said.splitlines()[-1].removeprefix("Error: "))
        time.sleep(_POLL_SECONDS)
    return connection
