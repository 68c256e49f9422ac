"""The PEM files of either end of TLS. Of a wrong one, gRPC would say only that it failed to bind or to connect."""

import ssl
from os import PathLike
from pathlib import Path

from recsvc.errors import InvalidArgument


def read_identity(certificate: str | PathLike[str], key: str | PathLike[str]) -> tuple[bytes, bytes]:
    """The key and the chain, in gRPC's order."""
    identity = _read(key), _read(certificate)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InvalidArgument(f"{certificate} and {key} are not a PEM certificate and its unencrypted key") from None
    return identity


def read_authority(file: str | PathLike[str]) -> bytes:
    certificates = _read(file)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_verify_locations(file)
    except ssl.SSLError:
        raise InvalidArgument(f"{file} holds no PEM certificate") from None
    return certificates


def _read(file: str | PathLike[str]) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise InvalidArgument(f"can't read {file}: {error.strerror}") from None
