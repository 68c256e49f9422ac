"""Addresses to listen on, and keeping a port to one server."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

from recsvc.errors import FailedPrecondition, InvalidArgument


@dataclass(frozen=True)
class Address:
    ip: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    @classmethod
    def resolve(cls, text: str) -> Self:
        """A name stands for one address, IPv4 if it has one, so that what is checked is what is bound."""
        host, _, port = text.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise InvalidArgument(f"an address is host:port, such as 127.0.0.1:50051 or 0.0.0.0:50051, not {text!r}")
        try:
            found = socket.getaddrinfo(host.strip("[]"), None)
        except (OSError, UnicodeError) as error:
            raise InvalidArgument(f"can't resolve the host of {text!r}: {error}") from None
        return cls(ipaddress.ip_address(min(found, key=lambda entry: entry[0])[4][0]), int(port))

    def __str__(self) -> str:
        return f"{self.ip}:{self.port}" if self.ip.version == 4 else f"[{self.ip}]:{self.port}"


@contextmanager
def reserved(address: Address) -> Iterator[Address]:
    """Hold a port for this server's workers. Yields the address with port 0 replaced.

    Workers share the port through SO_REUSEPORT, under which a second server would silently take half the calls. So
    the port is first bound without that option, which fails if anyone has it, and then held, also while no worker
    listens, by a socket that makes the same test fail for others.
    """
    with _bound(address, socket.SO_REUSEADDR) as test:
        address = replace(address, port=test.getsockname()[1])
    with _bound(address, socket.SO_REUSEPORT):
        yield address


def require_free(address: Address) -> None:
    with _bound(address, socket.SO_REUSEADDR):
        pass


@contextmanager
def _bound(address: Address, option: int) -> Iterator[socket.socket]:
    try:
        holder = socket.socket(socket.AF_INET if address.ip.version == 4 else socket.AF_INET6)
        holder.setsockopt(socket.SOL_SOCKET, option, 1)
        holder.bind((str(address.ip), address.port))
    except OSError as error:
        raise FailedPrecondition(f"can't listen on {address}: {error.strerror}") from None
    with holder:
        yield holder
