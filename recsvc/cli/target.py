"""Where a command acts: on a store's folder, or on a server."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import recsvc

if TYPE_CHECKING:
    from recsvc.engine.embedded import Engine

Store = Annotated[Path, typer.Option(metavar="DIR", help="The store's folder.", show_default=False)]


def _option(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Store or server")


@dataclass
class Target:
    context: typer.Context
    store: Annotated[Path | None, _option(metavar="DIR", help="The store's folder.")] = None
    server: Annotated[str | None, _option(metavar="HOST:PORT", help="A running server, in place of --store.")] = None
    token: Annotated[str | None, _option(help="The server's token. RECSVC_TOKEN keeps it out of `ps`.")] = None
    tls: Annotated[bool, _option("--tls", help="Use TLS, and trust the public authorities.")] = False
    tls_ca: Annotated[Path | None, _option(metavar="FILE", help="Use TLS, and trust this authority.")] = None
    client_cert: Annotated[Path | None, _option(metavar="FILE", help="Your certificate, for mutual TLS.")] = None
    client_key: Annotated[Path | None, _option(metavar="FILE", help="Your key, for mutual TLS.")] = None
    timeout: Annotated[float, _option(metavar="SECONDS", help="The deadline of each call to the server.")] = 30.0

    def __post_init__(self) -> None:
        if self.store and self.server:
            store, server = self._strength("store"), self._strength("server")
            if store == server:
                self.context.fail("Give either --store or --server, not both.")
            self.store, self.server = (self.store, None) if store > server else (None, self.server)
        if not self.store and not self.server:
            self.context.fail("Give --store DIR or --server HOST:PORT.")

    def open(self) -> recsvc.Database:
        """The server, or a store that exists."""
        if self.store:
            return open_store(self.store)
        return recsvc.connect(
            str(self.server),
            self.token,
            timeout=self.timeout,
            retries=2,
            tls=self.tls,
            tls_ca=self.tls_ca,
            tls_cert=self.client_cert,
            tls_key=self.client_key,
        )

    def _strength(self, option: str) -> int:
        """A flag beats a variable, which beats the file."""
        source = self.context.get_parameter_source(option)
        return {"COMMANDLINE": 2, "ENVIRONMENT": 1}.get(source.name if source else "", 0)


def open_store(folder: Path) -> "Engine":
    """Raises NotFound, and creates nothing, if there is no store."""
    from recsvc.engine.embedded import Engine

    return Engine(folder, create=False)
