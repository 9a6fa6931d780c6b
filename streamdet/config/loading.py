"""Settings from a TOML file, then `STREAMDET_TABLE__KEY` variables, then the command line; the later wins."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from streamdet.config import Config
from streamdet.config.section import Secret
from streamdet.errors import UserError
from streamdet.times import Duration

T = TypeVar("T")

_PREFIX = "STREAMDET_"


def load_config(path: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` maps dotted keys, such as `slicing.slice`, to values; None leaves a key alone."""
    tables = read_toml(Path(path)) if path else {}
    for key, value in {**_environment(), **{k: v for k, v in (overrides or {}).items() if v is not None}}.items():
        *parents, name = key.split(".")
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise UserError(f"settings: `{parent}` must be a table")
        table[name] = value
    return validate(tables, Config, str(path or "settings"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UserError(f"{path.absolute()}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not valid TOML: {error}") from None


def validate(tables: Mapping[str, Any], kind: type[T], origin: str) -> T:
    try:
        return msgspec.convert(tables, kind, strict=False, dec_hook=_custom_value)
    except msgspec.ValidationError as error:
        problem = str(error).replace("Object contains unknown field", "unknown key").replace(" - at `$.", " in `")
        problem = re.sub(r"Expected `array`, got `object` in `(\w+)`", r"write [[\1]], with two brackets", problem)
        raise UserError(f"{origin}: {problem}") from None


def _custom_value(kind: type, value: Any) -> Any:
    return Secret(str(value)) if kind is Secret else Duration.parse(value)


def _environment() -> dict[str, Any]:
    settings = {}
    for table, keys in msgspec.structs.asdict(Config()).items():
        for key in getattr(keys, "__struct_fields__", ()):
            if (mistyped := f"{_PREFIX}{table}_{key}".upper()) in os.environ:
                raise UserError(f"{mistyped}: write {_PREFIX}{table.upper()}__{key.upper()}, with two underscores")
    for variable, text in os.environ.items():
        if variable.startswith(_PREFIX) and "__" in variable:
            path = variable.removeprefix(_PREFIX).lower().split("__")
            settings[".".join(path)] = _list(text) if _takes_list(path) else text
    return settings


def _takes_list(path: list[str]) -> bool:
    value: Any = Config()
    for name in path:
        value = getattr(value, name, None)
    return isinstance(value, tuple | list)


def _list(text: str) -> list[str]:
    return [item.strip(" \"'") for item in text.strip(" []").split(",") if item.strip()]
