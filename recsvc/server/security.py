"""Tokens and certificates: read once, checked before anything starts, and handed to every worker."""

from dataclasses import dataclass, field
from pathlib import Path

import grpc
import structlog

from recsvc.errors import InvalidArgument
from recsvc.server.addresses import Address
from recsvc.server.calls.tokens import Role, Tokens, read_token_file
from recsvc.server.settings import ServerSettings
from recsvc.wire.pem import read_authority, read_identity


@dataclass(frozen=True)
class Tls:
    identity: tuple[bytes, bytes] = field(repr=False)
    client_ca: bytes | None

    def credentials(self) -> grpc.ServerCredentials:
        return grpc.ssl_server_credentials([self.identity], self.client_ca, self.client_ca is not None)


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
    if settings.token_file:
        tokens += read_token_file(settings.token_file)
    return Security(Tokens(tokens), _load_tls(settings.tls_cert, settings.tls_key, settings.tls_client_ca))


def _load_tls(certificate: Path | None, key: Path | None, client_ca: Path | None) -> Tls | None:
    if not (certificate or key or client_ca):
        return None
    if not (certificate and key):
        raise InvalidArgument("TLS needs both --tls-cert and --tls-key")
    return Tls(read_identity(certificate, key), read_authority(client_ca) if client_ca else None)
