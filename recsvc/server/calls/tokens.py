"""Who may call what."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, Final

from recsvc.errors import Error, InvalidArgument, PermissionDenied, Unauthenticated
from recsvc.wire.methods import TOKEN_PATTERN


class Role(IntEnum):
    """Each covers those before it."""

    read = 1
    write = 2
    admin = 3


SERVICE_ROLES: Final = {"Recommender": Role.read, "Catalog": Role.write, "Admin": Role.admin}


class Tokens:
    """Only digests are kept and compared, so the time that a look-up takes says nothing about a token."""

    def __init__(self, tokens: Iterable[tuple[Role, str]] = ()) -> None:
        self._roles: dict[bytes, Role] = {}
        for role, token in tokens:
            if not re.fullmatch(TOKEN_PATTERN, token.strip()):
                raise InvalidArgument(f"the {role.name} token may have only printable ASCII characters, and no spaces")
            if self._roles.setdefault(_digest(token), role) != role:
                raise InvalidArgument("one token is given for two roles; a token covers the roles below its own")

    def __bool__(self) -> bool:
        return bool(self._roles)

    def refusal(self, metadata: Iterable[tuple[str, Any]], needed: Role) -> Error | None:
        scheme, _, token = dict(metadata).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return Unauthenticated("this server needs a token, in the header 'authorization: Bearer TOKEN'")
        role = self._roles.get(_digest(token))
        if role is None:
            return Unauthenticated("the token is not one of this server's")
        if role < needed:
            return PermissionDenied(f"this call needs the {needed.name} role, and the token has the {role.name} role")
        return None


def read_token_file(path: Path) -> Iterator[tuple[Role, str]]:
    """Messages quote nothing of the file."""
    try:
        lines = [line.split() for line in path.read_text("utf-8-sig", "replace").splitlines()]
    except OSError as error:
        raise InvalidArgument(f"can't read {path}: {error.strerror}") from None
    entries = [(number, words) for number, words in enumerate(lines, 1) if words and not words[0].startswith("#")]
    if not entries:
        raise InvalidArgument(f"{path} has no tokens")
    for number, words in entries:
        if len(words) != 2 or words[0] not in Role.__members__:
            raise InvalidArgument(f"{path}, line {number}: expected 'read', 'write' or 'admin', a space and a token")
        yield Role[words[0]], words[1]


def _digest(token: str) -> bytes:
    return hashlib.blake2s(token.strip().encode(errors="replace")).digest()
