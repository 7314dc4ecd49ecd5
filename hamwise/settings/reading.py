"""Read the settings file, and name the likely fix for a slip in it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from hamwise.errors import HamwiseError
from hamwise.settings.sections import Settings

DEFAULT_FILE = Path("/etc/hamwise/hamwise.toml")


def read_text(path: Path | str) -> str:
    """A file that an admin typed or saved."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise HamwiseError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def load_settings(path: Path | None) -> Settings:
    """From `path` or, without one, from the default file if it exists."""
    if path is None and not DEFAULT_FILE.exists():
        return Settings()
    path = path or DEFAULT_FILE
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise HamwiseError(f'{path}: {error}; TOML lines read key = "text", key = 0.5 or key = true') from None
    try:
        _check(table, inspect.type_info(Settings), "")
        return msgspec.convert(table, Settings)
    except ValueError as error:
        raise HamwiseError(f"{path}: {error}") from None
    except msgspec.ValidationError as error:
        raise HamwiseError(f"{path}: {str(error).replace('$.', '')}") from None


def _every_key(section: inspect.StructType, prefix: str = "") -> dict[str, str]:
    """Each key's own name, and its full one."""
    keys: dict[str, str] = {}
    for entry in section.fields:
        inner = entry.type.item_type if isinstance(entry.type, inspect.ListType) else entry.type
        keys[entry.name] = prefix + entry.name
        if isinstance(inner, inspect.StructType):
            keys = _every_key(inner, f"{prefix}{entry.name}.") | keys
    return keys


def _check(value: Any, expected: inspect.Type, name: str) -> None:
    """Name the likely fix for the slips that people make. msgspec reports the rest, and would name no fix."""
    if isinstance(expected, inspect.UnionType):
        expected = expected.types[0]
    match expected, value:
        case inspect.StructType(fields=fields), dict():
            types = {entry.name: entry.type for entry in fields}
            prefix = f"{name}." if name else ""
            for key in value:
                if key not in types:
                    known = _every_key(inspect.type_info(Settings)) | {own: prefix + own for own in types}  # type: ignore[arg-type]
                    close = difflib.get_close_matches(key.lower(), known, 1)
                    fix = f"did you mean {known[close[0]]}?" if close else f"the keys here are {', '.join(types)}"
                    raise ValueError(f"unknown key {prefix}{key}; {fix}")
                _check(value[key], types[key], prefix + key)
        case inspect.DictType(value_type=inner), dict():
            for key in value:
                _check(value[key], inner, f"{name}.{key}")
        case inspect.ListType(item_type=inner), list():
            for item in value:
                _check(item, inner, name)
        case inspect.ListType(), dict():
            raise ValueError(f"{name} can appear several times; write [[{name}]]")
        case inspect.ListType(), str():
            raise ValueError(f'{name} is a list; write ["{value}"]')
        case inspect.LiteralType(values=choices), _ if value not in choices:
            raise ValueError(f"{name} can't be {value!r}; choose from {', '.join(map(str, choices))}")
        case inspect.BoolType(), str() | int() if not isinstance(value, bool):
            raise ValueError(f"{name} can't be {value!r}; write true or false, without quotes")
        case inspect.IntType() | inspect.FloatType(), str():
            raise ValueError(f"{name} can't be {value!r}; write a number, without quotes")
        case inspect.FloatType(le=1), int() | float() if not 0 < value <= 1:
            raise ValueError(f"{name} can't be {value}; write a probability above 0 and up to 1, such as 0.99")
