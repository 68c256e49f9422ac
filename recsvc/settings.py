"""Every option of every command is a flag, a RECSVC_* variable or a line in a TOML file, in that order."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption


class Configurable(TyperCommand):
    """A command whose `--probe-listen` is also RECSVC_PROBE_LISTEN, and `probe_listen` in the file of `--config`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(_config_option())
        for key, option in _options(self):
            option.envvar = f"RECSVC_{key.upper()}"
            option.show_envvar = False


def _config_option() -> Any:
    def holder(
        config: Annotated[
            Path | None,
            typer.Option(
                help="A TOML file of options. Each is also a RECSVC_* variable; flags win, then variables.",
                metavar="FILE",
                is_eager=True,
                expose_value=False,
                callback=_load_defaults,
            ),
        ] = None,
    ) -> None:
        """Typer makes options only from a function's parameters."""

    app = typer.Typer(add_completion=False)
    app.command()(holder)
    return typer.main.get_command(app).params[0]


def _load_defaults(context: typer.Context, path: Path | None) -> None:
    """One file serves all commands: each takes the keys that it has, and a key that none has is refused."""
    if path is None:
        return
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise typer.BadParameter(f"can't read {path}: {error}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    known = {key for key, _ in _options(context.find_root().command)}
    for key, value in values.items():
        if isinstance(value, dict):
            raise typer.BadParameter(f"{path} has the section [{key}], but settings stand at the top of the file")
        if key not in known:
            hint = "".join(f"; did you mean {close!r}?" for close in difflib.get_close_matches(key, known, 1))
            raise typer.BadParameter(f"{path} has the unknown setting {key!r}{hint}")
    context.default_map = {
        option.name: _as_typed(values[key], option.multiple)
        for key, option in _options(context.command)
        if key in values
    }


def _as_typed(value: Any, multiple: bool) -> str | list[str]:
    """As if it came from the command line, so that all three sources are parsed alike."""
    if multiple:
        return [str(element) for element in (value if isinstance(value, list) else [value])]
    return str(value)


def _options(command: Any) -> Iterator[tuple[str, TyperOption]]:
    """The options of a command and of those under it, each with the name of its setting."""
    for parameter in command.params:
        if isinstance(parameter, TyperOption):
            yield max(parameter.opts, key=len).lstrip("-").replace("-", "_"), parameter
    for subcommand in getattr(command, "commands", {}).values():
        yield from _options(subcommand)
