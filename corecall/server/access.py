"""Who may call the server: from which pages, by which names, and with which tokens."""

import ipaddress
import re
from collections.abc import Collection, Mapping
from hashlib import sha256

from corecall.errors import InputError
from corecall.server.tokens import Caller, Terms, caller_for

_TOKEN = re.compile(r"[!-~]{16,500}")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/\s*]+")


class Access:
    """`tokens` maps each token to what it may reach, as the token file does.

    With no token, only this machine is served. `hosts` are the names, other than loopback's,
    that the server is called by, and `origins` the other sites whose pages may call it.
    """

    def __init__(
        self,
        *,
        tokens: Mapping[str, Terms] | None = None,
        hosts: Collection[str] = (),
        origins: Collection[str] = (),
    ) -> None:
        # By hash, so that the time a look-up takes says nothing about a token.
        self._callers: dict[bytes, Caller] = {}
        for token, terms in (tokens or {}).items():
            if not _TOKEN.fullmatch(token):
                raise InputError("A token must be 16 to 500 ASCII characters, with no spaces.")
            self._callers[_digest(token)] = caller_for(terms)
        self._hosts = {_allowed_host(host) for host in hosts}
        self.origins = [_allowed_origin(origin) for origin in origins]

    @property
    def needs_token(self) -> bool:
        return bool(self._callers)

    def caller(self, token: str) -> Caller | None:
        return self._callers.get(_digest(token))

    def allows_host(self, header: str) -> bool:
        """A strange name may be a web page's own, pointed at this machine. An address cannot be."""
        name = _host_name(header)
        return is_loopback(name) or name in self._hosts or (self.needs_token and is_address(name))

    def allows_origin(self, origin: str, host: str) -> bool:
        own = (f"http://{host.lower()}", f"https://{host.lower()}")
        return origin.lower() in (*own, *self.origins)

    def check_listening(self, host: str) -> None:
        if not (self.needs_token or is_loopback(host)):
            raise InputError(
                f"Other machines can reach {host or 'that address'}, so it needs a token. "
                "Set CORECALL_TOKEN, or give --tokens FILE."
            )


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    return host.lower() in ("localhost", "127.0.0.1") or (
        is_address(host) and ipaddress.ip_address(host).is_loopback
    )


def _digest(token: str) -> bytes:
    return sha256(token.encode()).digest()


def _host_name(header: str) -> str:
    found = _HOST.fullmatch(header.lower())
    return (found[1] or found[2]) if found else ""


def _allowed_host(host: str) -> str:
    if not (name := _host_name(host)):
        raise InputError(f"{host!r} is not a host name like memory.example.com.")
    return name


def _allowed_origin(origin: str) -> str:
    if not _ORIGIN.fullmatch(plain := origin.lower().removesuffix("/")):
        raise InputError(f"{origin!r} is not an origin like https://app.example.com.")
    return plain
