"""Calls to one server, with TLS, a token, deadlines and retries."""

import itertools
import json
import os
import random
import re
import time
from typing import Any, Final, TypeAlias

import grpc
from google.protobuf.message import Message

from recsvc.errors import FailedPrecondition, InvalidArgument, ResourceExhausted, Unavailable
from recsvc.wire.errors import decode_error
from recsvc.wire.methods import METHODS, PING_MILLISECONDS, REQUEST_BYTES, TOKEN_PATTERN
from recsvc.wire.pem import read_authority, read_identity

File: TypeAlias = str | os.PathLike[str]

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 2.0


def tls_credentials(ca: File | None, certificate: File | None, key: File | None) -> grpc.ChannelCredentials:
    if (certificate is None) != (key is None):
        raise InvalidArgument("a client certificate and its key go together")
    identity = read_identity(certificate, key) if certificate and key else (None, None)
    return grpc.ssl_channel_credentials(None if ca is None else read_authority(ca), *identity)


class Connection:
    def __init__(
        self, address: str, token: str | None, credentials: grpc.ChannelCredentials | None, retries: int, channels: int
    ) -> None:
        # Without a port, gRPC would dial 443.
        if address.startswith(("http://", "https://", "grpc://")) or not re.fullmatch(r".+:\d+", address):
            raise InvalidArgument(f"the server's address is host:port, such as 127.0.0.1:50051, not {address!r}")
        token = token and token.strip()
        if token and not re.fullmatch(TOKEN_PATTERN, token):
            raise InvalidArgument("a token has only printable ASCII characters, and no spaces")
        self._address = address
        self._retries = retries
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        options = _channel_options(encrypted=credentials is not None)
        self._channels = [
            grpc.insecure_channel(address, options)
            if credentials is None
            else grpc.secure_channel(address, credentials, options)
            for _ in range(channels)
        ]
        self._stubs = itertools.cycle([_stub(channel) for channel in self._channels])

    def call(self, request: Message, timeout: float) -> Any:
        """Make the call that takes this type of request. Every call is safe to repeat; `timeout` covers all tries."""
        if not self._channels:
            raise FailedPrecondition("the client is closed")
        payload = request.SerializeToString()
        if len(payload) > REQUEST_BYTES:
            raise InvalidArgument(f"the request's size in bytes is {len(payload):,}; the limit is {REQUEST_BYTES:,}")
        deadline = time.monotonic() + timeout
        attempt, backoff = 0, _FIRST_PAUSE
        while True:
            try:
                return next(self._stubs)[type(request)](payload, timeout, self._metadata)
            except grpc.RpcError as failure:
                error = self._error(failure)
            pause = backoff * random.uniform(0.5, 1)
            timeout = deadline - time.monotonic() - pause
            if not isinstance(error, Unavailable | ResourceExhausted) or attempt >= self._retries or timeout <= 0:
                raise error
            time.sleep(pause)
            attempt, backoff = attempt + 1, min(2 * backoff, _LONGEST_PAUSE)

    def close(self) -> None:
        while self._channels:
            self._channels.pop().close()

    def _error(self, failure: Any) -> Exception:
        message = failure.details()
        if failure.code() is grpc.StatusCode.UNAVAILABLE:
            message = f"the server at {self._address} is not available: {message}"
        return decode_error(failure.code().value[0], message, failure.trailing_metadata() or ())


def _channel_options(encrypted: bool) -> list[tuple[str, Any]]:
    return [
        ("grpc.max_receive_message_length", -1),
        # gRPC follows http_proxy even to loopback, which would show the proxy every token and purchase.
        ("grpc.enable_http_proxy", encrypted),
        # A connection of its own for each channel, so that each may reach another worker.
        ("grpc.use_local_subchannel_pool", 1),
        # A name with several addresses, such as a headless Service, has its calls spread over them.
        ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
        ("grpc.service_config_disable_resolution", 1),
        # The default of 30 seconds would outlast the retries after servers have moved.
        ("grpc.dns_min_time_between_resolutions_ms", 1000),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        # A machine that vanishes closes no connection. gRPC answers pings even while Python is busy.
        ("grpc.keepalive_time_ms", PING_MILLISECONDS),
        ("grpc.http2.ping_timeout_ms", PING_MILLISECONDS * 3 // 2),
        ("grpc.http2.max_pings_without_data", 0),
    ]


def _stub(channel: grpc.Channel) -> dict[type[Message], Any]:
    return {
        method.request: channel.unary_unary(method.path, response_deserializer=method.response.FromString)
        for method in METHODS
    }
