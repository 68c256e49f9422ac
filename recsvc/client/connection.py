"""Calls to one server, with TLS, a token, deadlines and retries."""

import itertools
import json
import os
import random
import re
import time
from pathlib import Path
from typing import Any, Final, TypeAlias

import grpc
from google.protobuf.message import Message

from recsvc.errors import FailedPrecondition, InvalidArgument, ResourceExhausted, Unavailable
from recsvc.wire.errors import decode_error
from recsvc.wire.methods import METHODS, REQUEST_BYTES

File: TypeAlias = str | os.PathLike[str]

_FIRST_PAUSE: Final = 0.1
_LONGEST_PAUSE: Final = 2.0
_CHANNEL_OPTIONS: Final = (
    ("grpc.max_receive_message_length", -1),
    # A connection of its own for each channel, so that each may reach another worker.
    ("grpc.use_local_subchannel_pool", 1),
    # A name with several addresses, such as a headless Service, has its calls spread over them.
    ("grpc.service_config", json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


def tls_credentials(ca: File | None, certificate: File | None, key: File | None) -> grpc.ChannelCredentials:
    if (certificate is None) != (key is None):
        raise InvalidArgument("a client certificate and its key go together")
    try:
        roots, chain, secret = (None if file is None else Path(file).read_bytes() for file in (ca, certificate, key))
    except OSError as error:
        raise InvalidArgument(f"can't read {error.filename}: {error.strerror}") from None
    return grpc.ssl_channel_credentials(roots, secret, chain)


class Connection:
    def __init__(
        self, address: str, token: str | None, credentials: grpc.ChannelCredentials | None, retries: int, channels: int
    ) -> None:
        if address.startswith(("http://", "https://", "grpc://")):
            raise InvalidArgument(f"the server's address is host:port, not the URL {address!r}")
        token = token and token.strip()
        if token and not re.fullmatch("[!-~]+", token):
            raise InvalidArgument("a token has only printable ASCII characters, and no spaces")
        self._address = address
        self._retries = retries
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._channels = [
            grpc.insecure_channel(address, _CHANNEL_OPTIONS)
            if credentials is None
            else grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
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
        attempt = 0
        while True:
            try:
                return next(self._stubs)[type(request)](payload, timeout, self._metadata)
            except grpc.RpcError as failure:
                error = self._error(failure)
            pause = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)
            timeout = deadline - time.monotonic() - pause
            if not isinstance(error, Unavailable | ResourceExhausted) or attempt >= self._retries or timeout <= 0:
                raise error
            time.sleep(pause)
            attempt += 1

    def close(self) -> None:
        while self._channels:
            self._channels.pop().close()

    def _error(self, failure: Any) -> Exception:
        message = failure.details()
        if failure.code() is grpc.StatusCode.UNAVAILABLE:
            message = f"the server at {self._address} is not available: {message}"
        return decode_error(failure.code().value[0], message, failure.trailing_metadata() or ())


def _stub(channel: grpc.Channel) -> dict[type[Message], Any]:
    return {
        method.request: channel.unary_unary(method.path, response_deserializer=method.response.FromString)
        for method in METHODS
    }
