"""Tokens and certificates: read once, checked before anything starts, and handed to every worker."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

import grpc
import structlog

from recsvc.errors import InvalidArgument
from recsvc.server.addresses import Address
from recsvc.server.calls.tokens import Role, Tokens, read_token_file
from recsvc.server.settings import ServerSettings


@dataclass(frozen=True)
class Tls:
    chain: bytes
    key: bytes = field(repr=False)
    client_ca: bytes | None

    def credentials(self) -> grpc.ServerCredentials:
        return grpc.ssl_server_credentials([(self.key, self.chain)], self.client_ca, self.client_ca is not None)


@dataclass(frozen=True)
class Security:
    tokens: Tokens = field(default_factory=Tokens)
    tls: Tls | None = None

    def check_exposure(self, address: Address, insecure: bool) -> None:
        if address.ip.is_loopback:
            return
        if not (self.tokens or (self.tls and self.tls.client_ca) or insecure):
            raise InvalidArgument(
                f"anyone who can reach {address} could read and change the store. Give tokens (--token-file or "
                "RECSVC_ADMIN_TOKEN), require client certificates (--tls-client-ca), or pass --insecure"
            )
        if not self.tls:
            structlog.get_logger().warning("without TLS, tokens and data cross the network in plain text")


def load_security(settings: ServerSettings) -> Security:
    given = {Role.read: settings.read_token, Role.write: settings.write_token, Role.admin: settings.admin_token}
    tokens = [(role, token) for role, token in given.items() if token is not None]
    try:
        if settings.token_file:
            tokens += read_token_file(settings.token_file)
        return Security(Tokens(tokens), _load_tls(settings.tls_cert, settings.tls_key, settings.tls_client_ca))
    except OSError as error:
        raise InvalidArgument(f"can't read {error.filename}: {error.strerror}") from None


def _load_tls(certificate: Path | None, key: Path | None, client_ca: Path | None) -> Tls | None:
    if not (certificate or key or client_ca):
        return None
    if not (certificate and key):
        raise InvalidArgument("TLS needs both --tls-cert and --tls-key")
    tls = Tls(certificate.read_bytes(), key.read_bytes(), client_ca.read_bytes() if client_ca else None)
    # gRPC would say only that it failed to bind.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise InvalidArgument(f"{certificate} and {key} are not a PEM certificate and its unencrypted key") from None
    try:
        if client_ca:
            context.load_verify_locations(client_ca)
    except ssl.SSLError:
        raise InvalidArgument(f"{client_ca} holds no PEM certificate") from None
    return tls
