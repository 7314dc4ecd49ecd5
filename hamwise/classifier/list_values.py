"""List entries as people type them, and list files as people keep them."""

import csv
import ipaddress
import re
from collections.abc import Callable, Iterable, Iterator

from hamwise.classifier.lists import Side, ascii_host
from hamwise.errors import HamwiseError
from hamwise.message.entities import canonical_phone, host_of
from hamwise.message.normalise import condense, normalise

MAX_TITLE_LINES = 5

_HOST = r"(?:[a-z0-9_-]{1,63}+\.)++[a-z][a-z0-9-]{1,62}+"
_ADDRESS = re.compile(rf"[^\s@<>,;:\"*?]{{1,64}}@{_HOST}")
_FORMS = {
    "sender": _ADDRESS,
    "address": _ADDRESS,
    "domain": re.compile(_HOST),
    "link": re.compile(rf"{_HOST}|\d{{1,3}}(?:\.\d{{1,3}}){{3}}"),
    "phone": re.compile(r"(?!\d{4}-\d\d-\d\d$|\d\d\.\d\d\.\d{4}$)\+?(?:[ ().-]{0,2}[0-9]){9,15}"),
    "card": re.compile(r"[0-9]{15,19}"),
    "qq": re.compile(r"[1-9][0-9]{4,11}"),
    "wechat": re.compile(r"[a-z][a-z0-9_-]{5,19}|1[0-9]{10}"),
}
_PLAIN_HOST = re.compile(rf"(?!www\.){_HOST}")
_PARTIAL_ADDRESS = re.compile(r"(\d{1,3}\.\d{1,3}\.\d{1,3})(?:\.\*?)?|(\d{1,3}\.\d{1,3})\.\*(?:\.\*)?")
_COMMENT = re.compile(r"(?:^|\s)(?:#|//|;(?=\s|$))[^\n]*|^[;!][^\n]*")
_LEADING_NOISE = re.compile(r"^(?:0\.0\.0\.0|127\.0\.0\.1|[-*•]|\d{1,6}[.)、])\s+(?=\S*[a-z@])|^\|\||\^$")
# The verdicts of Postfix's access(5) and Sendmail's access map, and SpamAssassin's directives.
_SAYS: dict[Side, re.Pattern[str]] = {
    "allow": re.compile(r"^(?:white|welcome)list_from\w*\s+|(?<=\S)\s+(?:ok|permit|relay|dunno)$"),
    "block": re.compile(
        r"^(?:black|block)list_from\s+|(?<=\S)\s+(?:reject|discard|hold|error:\S*|[45]\d\d(?=\s+\D))(?:\s.*)?$"
    ),
}
_HEADINGS = frozenset("wechat weixin wechat_id account contact comment comments reason source value values".split())

Value = tuple[str, str]  # kind and value


def _network(text: str) -> str:
    if partial := _PARTIAL_ADDRESS.fullmatch(text):
        text = f"{partial[1]}.0/24" if partial[1] else f"{partial[2]}.0.0/16"
    return str(ipaddress.ip_network(re.sub(r"^\[?(?:ipv6:)?|\]", "", text), strict=False))


def parse_value(text: str, kind: str | None) -> Value:
    """In its one spelling. With no kind, it is a sender, a domain, a client or a link. Raises ValueError."""
    value = normalise(condense(text)).strip("'\"“”‘’ ").replace("[.]", ".").replace("hxxp", "http")
    if kind is None:
        is_address = "@" in value.rpartition("<")[2].lstrip("*@")
        is_client = re.fullmatch(r"[\[\]\d.*/]+|[\[\]\da-fipv./]*:[\[\]\da-f:./]+", value)
        kind = "link" if "://" in value else "sender" if is_address else "client" if is_client else "domain"
    if kind == "client":
        return kind, _network(value)
    if kind in ("sender", "address"):
        name, at, host = value.rpartition("<")[2].strip("> ").removeprefix("mailto:").rpartition("@")
        value = name + at + ascii_host(host.rstrip("."))
    elif kind == "domain":
        value = ascii_host(value.lstrip("*@.").rstrip("."))
    elif kind == "link" and " " not in value and ("@" not in value or "/" in value):
        value = ascii_host(host_of(value.lstrip("*.")))
    elif kind == "card":
        value = value.replace(" ", "").replace("-", "")
    if not _FORMS[kind].fullmatch(value):
        raise ValueError(value)
    return kind, canonical_phone(value) if kind == "phone" else value


def _valid(cells: Iterable[str], kind: str | None) -> Iterator[Value]:
    for cell in cells:
        try:
            yield parse_value(cell, kind)
        except ValueError:
            continue


def _values_in(line: str, kind: str | None, is_table: bool) -> list[Value]:
    """A table's row, or a line with a remark, has one value. Other lines may have several."""
    separator = next((mark for mark in "\t;," if mark in line), ",")
    cells = [cell for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if cell.strip()]
    found = list(_valid(cells, kind))
    if not found and len(cells) == 1 and not is_table:
        cells = line.split()
        found = list(_valid(cells, kind))
        if kind == "wechat" or not list(_valid(cells[:1], kind)):
            return []
    if len(found) == len(cells) and not is_table:
        return found
    return sorted(found, key=lambda value: value[0] == "domain")[:1]  # a name such as J.Smith passes for a domain


def parse_file(name: str, text: str, side: Side, kind: str | None, on_title: Callable[[str], None]) -> Iterator[Value]:
    """One value on each line, with comments; a CSV file; a hosts file; an access map; SpamAssassin's directives."""
    titles: list[tuple[int, str]] = []
    has_begun = False
    expected = kind or "sender, domain or client"
    for number, raw in enumerate((match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n|\Z)", text)), 1):
        if kind in (None, "domain", "link") and has_begun and _PLAIN_HOST.fullmatch(host := raw.rstrip()):
            yield kind or "domain", host  # nearly every line of a large list
            continue
        line = _LEADING_NOISE.sub("", _COMMENT.sub("", normalise(raw[:2000].strip())).strip())
        if not line.strip(',;\t "'):
            continue
        if _SAYS["allow" if side == "block" else "block"].search(line):
            raise HamwiseError(
                f"{name}, line {number}: {raw.strip()[:80]!r} doesn't {side}; import each side by itself"
            )
        is_heading = not has_begun and line.replace(" ", "") in _HEADINGS
        line = re.sub(r"^(?:from|connect):", "", _SAYS[side].sub("", line))
        is_table = bool(titles and re.search("[,;\t]", titles[-1][1]))
        if found := [] if is_heading else _values_in(line, kind, is_table):
            for title_number, title in () if has_begun else titles:
                on_title(f"{name}, line {title_number}: took {title[:60]!r} for a title")
            has_begun = True
            yield from found
        elif has_begun or len(titles) == MAX_TITLE_LINES or re.search(r"@|\de\+\d", line):
            raise HamwiseError(
                f"{name}, line {number}: {raw.strip()[:80]!r} is no {expected}; mend it, or check --kind"
            )
        else:
            titles.append((number, raw.strip()))
    if titles and not has_begun:
        raise HamwiseError(f"{name}, line {titles[0][0]}: {titles[0][1][:80]!r} is no {expected}; check --kind")
