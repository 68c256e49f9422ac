"""The flags that say which results a list may hold."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, Final

import typer

_CONDITION: Final = re.compile(r"\s*(?P<name>[^<>=!]+?)\s*(?P<operator>[<>=!]=|[<>=])\s*(?P<value>.*?)\s*", re.DOTALL)
_BOUNDS: Final = {"<": "lt", "<=": "lte", ">": "gt", ">=": "gte"}
_NUMBER: Final = re.compile(r"[-+]?(0|[1-9]\d{0,18})?(\.\d+)?([eE][-+]?\d\d?)?")

Count = Annotated[int, typer.Option("-k", "--k", min=1, metavar="N", help="How many results.")]


@dataclass
class Selection:
    k: Count = 10
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Such as brand=Acme, 'brand=A|B', brand!=A or 'price<20'. Repeatable."),
    ] = None
    filter: Annotated[
        str | None, typer.Option(metavar="JSON", help="""Any filter, such as '{"price": {"lt": 20}}'.""")
    ] = None
    exclude: Annotated[list[str] | None, typer.Option(metavar="ID", help="Leave this id out. Repeatable.")] = None
    max_per: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=N", help="At most N results per value of an attribute, such as brand=2."),
    ] = None

    def arguments(self) -> dict[str, Any]:
        """For `similar`, `recommend` and their batch forms."""
        parts = [_condition(text) for text in self.where or ()]
        if self.filter is not None:
            parts.append(_parse_filter(self.filter))
        return {
            "k": self.k,
            "filter": {"and": parts} if len(parts) > 1 else next(iter(parts), None),
            "exclude": self.exclude or (),
            "max_per": dict(map(_cap, self.max_per)) if self.max_per else None,
        }

    def doubtful_names(self, found_any: bool) -> list[str]:
        """The attributes that would give this outcome if they were misspelt: no results, or no effect."""
        conditions = map(_parts, self.where or ())
        names = [name for name, operator, _ in conditions if operator == "!=" or not found_any]
        return list(dict.fromkeys(names + [_cap(text)[0] for text in self.max_per or ()]))


def _parse_filter(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"not valid JSON: {error}", param_hint="--filter") from None


def _parts(condition: str) -> tuple[str, ...]:
    """Its name, operator and value."""
    match = _CONDITION.fullmatch(condition)
    if not match or condition.startswith(("=<", "=>", "<>"), match.start("operator")):
        raise typer.BadParameter(
            f"{condition!r} is not like brand=Acme, brand!=Acme or 'price<=20' (in quotes, for the shell)",
            param_hint="--where",
        )
    return match.groups()


def _condition(text: str) -> dict[str, Any]:
    name, operator, value = _parts(text)
    if operator in _BOUNDS:
        if (bound := _number(value)) is None:
            raise typer.BadParameter(f"{operator} needs a number, not {value!r}", param_hint="--where")
        return {name: {_BOUNDS[operator]: bound}}
    values = [meaning for word in value.split("|") for meaning in _meanings(word)]
    return {"not": {name: values}} if operator == "!=" else {name: values}


def _meanings(word: str) -> list[object]:
    """A command line has no types, so `38` matches both the number and the text."""
    meanings = (word, _number(word), {"true": True, "false": False}.get(word.lower()))
    return [meaning for meaning in meanings if meaning is not None]


def _number(word: str) -> int | float | None:
    if _NUMBER.fullmatch(word):
        with suppress(ValueError):
            return int(word) if word.lstrip("+-").isdigit() and abs(int(word)) < 2**63 else float(word)
    return None


def _cap(text: str) -> tuple[str, int]:
    name, _, count = text.rpartition("=")
    if not name or not count.strip().isdecimal():
        raise typer.BadParameter(f"{text!r} is not like brand=2", param_hint="--max-per")
    return name.strip(), int(count)
