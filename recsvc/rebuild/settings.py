"""Index settings: the store keeps those that were given or tuned, and the rest are today's defaults."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, overload

from index.documents.settings import DocumentSettings
from index.users.settings import UserSettings
from recsvc.errors import InvalidArgument
from recsvc.model.results import Half


@overload
def settings_of(half: Literal["documents"], given: Mapping[str, Any]) -> DocumentSettings: ...
@overload
def settings_of(half: Literal["users"], given: Mapping[str, Any]) -> UserSettings: ...
def settings_of(half: Half, given: Mapping[str, Any]) -> DocumentSettings | UserSettings:
    kind = DocumentSettings if half == "documents" else UserSettings
    known = [field.name for field in fields(kind)]
    if unknown := [name for name in given if name not in known]:
        raise InvalidArgument(f"the index of {half} has no setting {unknown[0]!r}; it has {', '.join(known)}")
    try:
        return kind(**given)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"a setting for {half} is wrong: {error}") from None
