"""List files as people keep them: a value on each line, CSV, hosts files, access maps, SpamAssassin's directives.

Blocking the wrong thing loses mail, so whatever could mean two things is refused, with its line. Without a
format, each line's form is recognised; with one, nothing is guessed.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NoReturn

from hamwise.admin.list_values import PLAIN_HOST, Value, parse_value
from hamwise.errors import HamwiseError
from hamwise.policy.lists import Side

MAX_TITLE_LINES = 5
MAX_LINE = 2000

_COMMENT = re.compile(r"(?:^|\s)(?:#|//|;(?=\s|$)).*|^(?:[;!]|```).*")
_HOSTS_PREAMBLE = re.compile(r"[\da-f.:%lo]+\s+(?:localhost\S*|local|broadcasthost|ip6-\S+|0\.0\.0\.0)(?:\s.*)?")
_HOSTS_LINE = re.compile(r"(?:[\d.]+|[\da-f]*:[\da-f:.]+)\s+(.+)")
_DECORATION = re.compile(r"^(?:0\.0\.0\.0|127\.0\.0\.1|[-*•]|\d{1,6}[.)、])\s+(?=\S*[a-z@])|^\|\||\^$|^from:|^connect:")
_DIRECTIVE = re.compile(r"(white|welcome|black|block)list_(?:auth|from(_\w+)?)\s+(.*)")
_ACTION = re.compile(
    r"(\S+)\s+(ok|permit\w*|relay|reject\w*|discard|hold|defer\w*|error:\S*|[45]\d\d(?=\s+\D)"
    r"|dunno|skip|filter|prepend|redirect|warn|info|bcc)(?:\s.*)?"
)
_SAYS: dict[Side, re.Pattern[str]] = {
    "allow": re.compile(r"ok|permit\w*|relay|allow(?:ed)?|accept|ham|(?:white|welcome)(?:list)?"),
    "block": re.compile(r"reject\w*|discard|hold|defer\w*|error:\S*|\d\d\d|deny|spam|(?:black|block)(?:list|ed)?"),
}
_NAMES_THE_VALUE = re.compile(
    "sender|from|mail|address|domain|host|ip|client|url|link|phone|mobile|card|qq|wechat|value|[电電手卡微]"
)
_NAMES_SOMEONE_ELSE = re.compile(r"recipient|rcpt|(?<![a-z])(?:to|by|user|owner)(?![a-z])")
_PASSES_FOR_AN_ID = frozenset(
    "wechat weixin wechat_id account contact comment comments reason source value values".split()
)
_NO_TITLE = re.compile(r"@|\d{7}|\de\+\d")


class ListFile:
    def __init__(self, name: str, text: str, side: Side, kind: str | None, form: str = "", column: str = "") -> None:
        """`form` is one of --format's choices. `column` is a heading or a number from 1, and implies csv."""
        self._name, self._text, self._side, self._kind = name, text, side, kind
        self._form, self._wanted_column = "csv" if column else form, column.strip().lower()
        self._opposite = _SAYS["allow" if side == "block" else "block"]
        self._wrong_side = f"doesn't {side}; import each side by itself"

    def _refuse(self, number: int, line: str, cause: str = "") -> NoReturn:
        if not cause and re.search(r"[\w-][*?]|[*?][\w-]", line):
            cause = "has a wildcard within a name, which only a rule can match; take it out"
        cause = cause or f"is no {self._kind or 'sender, domain or client'}; mend it, or check --kind and --format"
        raise HamwiseError(f"{self._name}, line {number}: {line.strip()[:80]!r} {cause}")

    def _value(self, cell: str) -> Value | None:
        with suppress(ValueError):
            return None if cell.strip().lower() in _PASSES_FOR_AN_ID else parse_value(cell, self._kind)
        return None

    def values(self, on_guess: Callable[[str], None]) -> Iterator[Value]:
        """`on_guess` is told of each line that is taken for a title, and of the first with several values."""
        lines = io.StringIO(self._text, newline=None)
        if self._form == "csv":
            yield from self._csv(lines, on_guess)
            return
        has_several = False
        titles: list[tuple[int, str]] = []
        has_begun, takes_hosts = False, self._kind in (None, "domain", "link") and self._form in ("", "lines")
        for number, raw in enumerate(lines, 1):
            if has_begun and takes_hosts and PLAIN_HOST.fullmatch(host := raw.rstrip()):
                yield self._kind or "domain", host  # nearly every line of a large list
                continue
            line = _COMMENT.sub("", unicodedata.normalize("NFKC", raw[:MAX_LINE].strip()).lower()).strip()
            if not line.strip(',;\t "') or _HOSTS_PREAMBLE.fullmatch(line):
                continue
            if self._form:
                has_begun = True
                yield from (self._value(it) or self._refuse(number, raw) for it in self._in_form(number, line))
            elif found := self._line(number, line):
                has_begun = True
                if len(found) > 1 and not has_several and not _DIRECTIVE.match(line):
                    has_several = True
                    on_guess(
                        f"{self._name}, line {number}: took {len(found)} values; for one, give --format or --column"
                    )
                yield from found
            elif has_begun or len(titles) == MAX_TITLE_LINES or _NO_TITLE.search(line):
                self._refuse(number, raw)
            else:
                titles.append((number, raw))
                on_guess(f"{self._name}, line {number}: took {raw.strip()[:60]!r} for a title")
                if all(cells := _cells(line)) and len(cells) > 1:
                    yield from self._table(number, cells, csv.reader(lines, delimiter=_separator(line)))
                    return
        if titles and not has_begun:
            self._refuse(*titles[0])

    def _check_side(self, number: int, line: str, word: str) -> None:
        if not _SAYS[self._side].fullmatch(word):
            self._refuse(number, line, self._wrong_side)

    def _in_form(self, number: int, line: str) -> list[str]:
        if self._form == "lines":
            return [line]
        if self._form == "hosts" and (hosts := _HOSTS_LINE.fullmatch(line)):
            return hosts[1].split()
        if self._form == "access" and (entry := _ACTION.fullmatch(_DECORATION.sub("", line))):
            return [self._of_action(number, entry)]
        if self._form != "spamassassin":
            self._refuse(number, line, f"is no line of the format {self._form}; mend it, or check --format")
        directive = _DIRECTIVE.fullmatch(line)  # its other settings are passed over
        return self._of_directive(number, directive).split() if directive else []

    def _of_directive(self, number: int, directive: re.Match[str]) -> str:
        self._check_side(number, directive[0], directive[1])
        return directive[3].split()[0] if directive[2] else directive[3]  # whitelist_from_rcvd names a relay next

    def _of_action(self, number: int, entry: re.Match[str]) -> str:
        self._check_side(number, entry[0], entry[2])
        return re.sub(r"^(\d+\.\d+)$", r"\1.*", entry[1])

    def _line(self, number: int, line: str) -> list[Value]:
        line = _DECORATION.sub("", line)
        if directive := _DIRECTIVE.fullmatch(line):
            texts = self._of_directive(number, directive).replace(",", " ").split()
            return [self._value(it) or self._refuse(number, it) for it in texts]
        if entry := _ACTION.fullmatch(line):
            return [self._value(self._of_action(number, entry)) or self._refuse(number, line)]
        cells = [cell for cell in _cells(line) if cell]
        if len(cells) == 1 and self._kind != "wechat" and not self._value(line):
            cells = line.split()
            if not self._value(cells[0]):
                return []
        found = [value for value in map(self._value, cells) if value]
        if found and any(map(self._opposite.fullmatch, cells)):
            self._refuse(number, line, self._wrong_side)
        if 1 < len(found) < len(cells):
            self._refuse(number, line, "could mean several things; give --column, and a range as CIDR")
        return found

    def _csv(self, lines: io.StringIO, on_guess: Callable[[str], None]) -> Iterator[Value]:
        """Below any titles, its first row is the headings, unless it holds a value."""
        wanted = self._wanted_column
        for number, raw in enumerate(lines, 1):
            line = raw.strip()[:MAX_LINE]
            cells = _cells(line.lower())
            if not any(cells) or line.startswith("#") or (wanted and not wanted.isdecimal() and wanted not in cells):
                continue
            has_headings = wanted in cells or not (any(map(self._value, cells)) or _NO_TITLE.search(line))
            if has_headings and wanted not in cells and sum(map(bool, cells)) == 1 and number <= MAX_TITLE_LINES:
                on_guess(f"{self._name}, line {number}: took {line[:60]!r} for a title")
                continue
            rows = csv.reader(lines if has_headings else chain([raw], lines), delimiter=_separator(line))
            yield from self._table(number - (not has_headings), cells if has_headings else [""] * len(cells), rows)
            return
        if wanted and not wanted.isdecimal():
            raise HamwiseError(f"{self._name} has no column headed {wanted!r}; check --column")

    def _table(self, start: int, headings: list[str], rows: Iterator[list[str]]) -> Iterator[Value]:
        column = None
        try:
            for number, row in enumerate(rows, start + 1):
                line = ",".join(row)
                if not line.strip(", ") or line.lstrip().startswith(("#", "```")):
                    continue
                if column is None:
                    column = self._column(number, headings, row)
                if any(self._opposite.fullmatch(cell.strip().lower()) for cell in row if not cell.isdigit()):
                    self._refuse(number, line, self._wrong_side)
                yield self._value("".join(row[column : column + 1])) or self._refuse(number, line)
        except csv.Error as error:
            raise HamwiseError(f"{self._name}: {error}; look for a quote that is never closed") from None

    def _column(self, number: int, headings: list[str], row: list[str]) -> int:
        if self._wanted_column in headings and self._wanted_column:
            return headings.index(self._wanted_column)
        if self._wanted_column.isdecimal():
            return int(self._wanted_column) - 1 if 0 < int(self._wanted_column) <= len(row) else len(row)
        valid = [place for place, cell in enumerate(row[: len(headings)]) if self._value(cell)]
        ours = [place for place in valid if not _NAMES_SOMEONE_ELSE.search(headings[place])]
        named = ours if len(ours) == 1 else [place for place in ours if _NAMES_THE_VALUE.search(headings[place])]
        if len(named) != 1:
            self._refuse(number, ",".join(row), "has no one column of values; name it with --column" if valid else "")
        return named[0]


def _separator(line: str) -> str:
    first = re.search("[\t;,]", re.sub('"[^"]*"', "", line))
    return first[0] if first else ","


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=_separator(line), skipinitialspace=True))]
