"""The server's settings. Each field is an option of `recsvc serve`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from recsvc.model.results import Metric

_NETWORK, _SECURITY, _REBUILDS, _REPLICAS = "Network and load", "Security", "Rebuilds", "Replicas"


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    store: Annotated[
        Path | None, Option(help="The store's folder. It is created if missing. Needed unless --follow.", metavar="DIR")
    ] = None
    metric: Annotated[Metric | None, Option(help="The metric of a new store.", show_default="cosine")] = None
    text_model: Annotated[
        str | None, Option(help="The model that embeds text: a Hugging Face id or a folder.", metavar="MODEL")
    ] = None
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], Option(help="With debug, every call is logged.")
    ] = "info"

    listen: Annotated[
        str, Option(help="Where to serve gRPC. Port 0 picks a free one.", metavar="ADDRESS", rich_help_panel=_NETWORK)
    ] = "127.0.0.1:50051"
    probe_listen: Annotated[
        str | None, Option(help="Where to answer gRPC health probes.", metavar="ADDRESS", rich_help_panel=_NETWORK)
    ] = None
    metrics_listen: Annotated[
        str | None, Option(help="Where to serve Prometheus metrics.", metavar="ADDRESS", rich_help_panel=_NETWORK)
    ] = None
    workers: Annotated[
        int | None,
        Option(help="Processes that answer calls.", min=1, show_default="usable cores", rich_help_panel=_NETWORK),
    ] = None
    max_waiting: Annotated[
        int,
        Option(help="Calls of one kind that may wait in a worker; more are refused.", min=1, rich_help_panel=_NETWORK),
    ] = 1000
    max_connection_age: Annotated[
        int,
        Option(
            help="Seconds until a client is asked to reconnect, which spreads clients over workers.",
            min=1,
            max=1_000_000,
            rich_help_panel=_NETWORK,
        ),
    ] = 300
    drain_timeout: Annotated[
        float, Option(help="Seconds that calls get to finish after SIGTERM.", min=0, rich_help_panel=_NETWORK)
    ] = 20
    stuck_timeout: Annotated[
        float,
        Option(
            help="Seconds until a worker that is silent and idle is replaced.",
            min=1,
            max=86_400,
            rich_help_panel=_NETWORK,
        ),
    ] = 30

    token_file: Annotated[
        Path | None,
        Option(
            help="Lines of 'read TOKEN', 'write TOKEN' or 'admin TOKEN'.", metavar="FILE", rich_help_panel=_SECURITY
        ),
    ] = None
    read_token: Annotated[
        str | None, Option(help="A token for Recommender. Best set as a variable.", rich_help_panel=_SECURITY)
    ] = field(default=None, repr=False)
    write_token: Annotated[
        str | None, Option(help="A token for Catalog and Recommender.", rich_help_panel=_SECURITY)
    ] = field(default=None, repr=False)
    admin_token: Annotated[str | None, Option(help="A token for every call.", rich_help_panel=_SECURITY)] = field(
        default=None, repr=False
    )
    tls_cert: Annotated[
        Path | None, Option(help="The server's certificate chain, in PEM.", metavar="FILE", rich_help_panel=_SECURITY)
    ] = None
    tls_key: Annotated[Path | None, Option(help="Its private key.", metavar="FILE", rich_help_panel=_SECURITY)] = None
    tls_client_ca: Annotated[
        Path | None,
        Option(help="Require client certificates from this authority.", metavar="FILE", rich_help_panel=_SECURITY),
    ] = None
    insecure: Annotated[
        bool, Option("--insecure", help="Let anyone call, even beyond loopback.", rich_help_panel=_SECURITY)
    ] = False

    rebuild_interval: Annotated[
        float,
        Option(
            help="Seconds that a write may wait for a rebuild. With 0, only erasures and Reindex start one.",
            min=0,
            rich_help_panel=_REBUILDS,
        ),
    ] = 900
    rebuild_jobs: Annotated[
        int | None,
        Option(help="Processes that a rebuild may use.", min=1, show_default="usable cores", rich_help_panel=_REBUILDS),
    ] = None

    publish: Annotated[
        str | None,
        Option(help="Keep the store published here: a folder or s3://...", metavar="URL", rich_help_panel=_REPLICAS),
    ] = None
    advertise: Annotated[
        str | None,
        Option(
            help="This writer's address, for replicas to name when they refuse a write.",
            metavar="HOST:PORT",
            show_default="the one it listens on",
            rich_help_panel=_REPLICAS,
        ),
    ] = None
    follow: Annotated[
        str | None,
        Option(help="Be a read-only replica of what is published here.", metavar="URL", rich_help_panel=_REPLICAS),
    ] = None

    @property
    def folder(self) -> Path:
        assert self.store is not None, "`serve` gives a replica without a store a temporary one"
        return self.store
