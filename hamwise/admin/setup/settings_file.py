"""Edit hamwise.toml, and keep the admin's comments, layout and values."""

import re
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from hamwise.admin.servers.programs import attempt, has_systemd, run, text_of
from hamwise.admin.settings_check import check_settings
from hamwise.admin.setup.changes import Edit, Files
from hamwise.admin.shipped import shipped
from hamwise.errors import HamwiseError
from hamwise.settings import load_settings
from hamwise.settings.reading import DEFAULT_FILE

Values = dict[tuple[str, str], Any]  # by section and key

_BYTE_ORDER_MARK = "\ufeff"
_LINE_END = re.compile(r"\r\n?|\n|\Z")


def _plain(text: str) -> str:
    """As `load_settings` reads it, and with an end to its last line."""
    return _LINE_END.sub("\n", text.removeprefix(_BYTE_ORDER_MARK).removesuffix("\n").removesuffix("\r"))


def values_in(text: str) -> Values:
    try:
        sections = tomllib.loads(_plain(text))
    except tomllib.TOMLDecodeError as error:
        raise HamwiseError(f"the settings can't be read: {error}; mend that, and try again") from None
    return {(name, key): it for name, keys in sections.items() if isinstance(keys, dict) for key, it in keys.items()}


def _inline(value: Any) -> Any:
    """Tables in a list are written within it, which is valid however the section is written."""
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


def edited(text: str, values: Values) -> str:
    """None removes a key."""
    if not values:
        return text
    present, body = values_in(text), _plain(text)
    for (name, key), value in values.items():
        document = tomlkit.parse(body)
        section = document.setdefault(name, tomlkit.table())
        if value is None:
            del section[key]
            if not (section or "#" in tomlkit.dumps(section)):
                del document[name]
        elif isinstance(value, list):
            old = present.get((name, key), [])
            array = section[key] if (name, key) in present else tomlkit.array()
            for place in reversed([place for place, item in enumerate(old) if item not in value]):
                del array[place]
            array.extend(it if isinstance(array, AoT) else _inline(it) for it in value if it not in old)
            if (name, key) not in present:
                section[key] = array.multiline(len(array.as_string()) > 100)
        else:
            section[key] = value
        body = tomlkit.dumps(document)
    if values_in(body) != {key: it for key, it in (present | values).items() if it is not None}:
        keys = ", ".join(map(".".join, values))
        raise HamwiseError(f"{keys} can't be changed in the file as it is laid out; give each section a [heading]")
    line_end = _LINE_END.findall(text)[0] or "\n"
    return _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK) + body.replace("\n", line_end)


class SettingsEditor:
    name = "Hamwise"

    def __init__(self, path: Path) -> None:
        self.path = path

    def text(self) -> str:
        text = text_of(self.path)
        return shipped("hamwise.toml") if text is None else text

    def without(self, edit: Edit) -> Files:
        """A value that the admin has changed stays. Of a list, what they added stays."""
        if (text := text_of(self.path)) is None:
            return {self.path: None}
        before, after = (values_in(side[self.path] or "") for side in edit)
        now, values = values_in(text), dict[tuple[str, str], Any]()
        for key in now.keys() & after.keys():
            if now[key] == after[key] != before.get(key):
                values[key] = before.get(key)
            elif isinstance(now[key], list) and after[key] != before.get(key):
                values[key] = [it for it in now[key] if it not in after[key] or it in before.get(key, ())]
        return {self.path: edited(text, values)}

    def check(self, is_undoing: bool) -> None:
        if self.path.exists():
            check_settings(load_settings(self.path))

    def make_private(self) -> None:
        """For a file that is to hold a key. Without the services' group, they are not installed as shipped."""
        self.path.touch(0o644)
        with suppress(LookupError):
            shutil.chown(self.path, group="hamwise")
            self.path.chmod(self.path.stat().st_mode & 0o770 | 0o040)

    def reload(self) -> None:
        if self.path == DEFAULT_FILE and has_systemd():
            for unit in "hamwise-milter", "hamwise-learner", "hamwise-web":
                if attempt("systemctl", "is-active", unit):
                    run("systemctl", "reload-or-restart", unit)
