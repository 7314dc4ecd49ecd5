"""List entries as people type them."""

import ipaddress
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

from hamwise.errors import HamwiseError
from hamwise.message.domains import ascii_host
from hamwise.message.entities import canonical_phone
from hamwise.message.links import host_of
from hamwise.message.normalise import condense
from hamwise.message.origin import role_of
from hamwise.settings import Settings

_HOST = r"(?>[a-z0-9_-]{1,63}+\.)++[a-z][a-z0-9-]{1,62}+"
_ADDRESS = re.compile(rf"[^\s@<>,;:\"*?]{{1,64}}@{_HOST}")
_FORMS = {
    "sender": _ADDRESS,
    "address": _ADDRESS,
    "domain": re.compile(_HOST),
    "link": re.compile(rf"{_HOST}|\d{{1,3}}(?:\.\d{{1,3}}){{3}}"),
    "phone": re.compile(r"(?!.*\.0$|\d{4}-\d\d-\d\d$|\d\d\.\d\d\.\d{4}$)\+?(?:[ ().-]{0,2}[0-9]){9,15}"),
    "card": re.compile(r"[0-9]{15,19}"),
    "qq": re.compile(r"[1-9][0-9]{4,11}"),
    "wechat": re.compile(r"[a-z][a-z0-9_-]{5,19}|1[0-9]{10}"),
}
PLAIN_HOST = re.compile(rf"(?!www\.){_HOST}")
_PARTIAL_ADDRESS = re.compile(r"(\d{1,3}\.\d{1,3}\.\d{1,3})(?:\.\*?)?|(\d{1,3}\.\d{1,3})\.\*(?:\.\*)?")

Value = tuple[str, str]  # kind and value


def _network(text: str) -> str:
    if partial := _PARTIAL_ADDRESS.fullmatch(text):
        text = f"{partial[1]}.0/24" if partial[1] else f"{partial[2]}.0.0/16"
    return str(ipaddress.ip_network(re.sub(r"^\[?(?:ipv6:)?|\]", "", text), strict=False))


def parse_value(text: str, kind: str | None) -> Value:
    """In its one spelling. With no kind, it is a sender, a domain, a client or a link. Raises ValueError."""
    # Folding case or simplifying Chinese, as for a message's text, would turn one domain into another.
    value = (
        unicodedata.normalize("NFKC", condense(text))
        .lower()
        .strip("'\"“”‘’ ")
        .replace("[.]", ".")
        .replace("hxxp", "http")
    )
    if kind is None:
        is_address = "@" in value.rpartition("<")[2].lstrip("*@")
        is_client = re.fullmatch(r"[\[\]\d.*/]+|[\[\]\da-fipv./]*:[\[\]\da-f:./]+", value)
        kind = "link" if "://" in value else "sender" if is_address else "client" if is_client else "domain"
    if kind == "client":
        return kind, _network(value)
    if kind in ("sender", "address"):
        name, at, host = value.rpartition("<")[2].strip("> ").removeprefix("mailto:").rpartition("@")
        value = name + at + ascii_host(host)
    elif kind in ("domain", "link") and re.fullmatch(r"(\*@\*|\*)?\.[a-z]{2,24}", value):
        return kind, value.lstrip("*@.")  # a whole top-level domain, which takes the dot to be meant
    elif kind == "domain":
        value = ascii_host(value.lstrip("*@."))
    elif kind == "link" and " " not in value and ("@" not in value or "/" in value):
        value = ascii_host(host_of(value.lstrip("*.")))
    elif kind == "card":
        value = value.replace(" ", "").replace("-", "")
    if not (value.isprintable() and _FORMS[kind].fullmatch(value)):
        raise ValueError(value)
    return kind, canonical_phone(value) if kind == "phone" else value


def typed_value(text: str, kind: str | None) -> Value:
    try:
        return parse_value(text, kind)
    except ValueError:
        kind = kind or "sender, domain or client"
        raise HamwiseError(f"{text!r} is no {kind}; mend it, or check its kind (--kind)") from None


def typed_networks(texts: Iterable[str]) -> str:
    """For Entry.clients."""
    return " ".join(typed_value(text, "client")[1] for text in texts)


def lacks_proof(settings: Settings, kinds: set[str], clients: str) -> bool:
    """Whether allow entries of these kinds can have no effect, because nothing could prove their sender."""
    return bool(kinds & {"sender", "domain"}) and not (clients or settings.checks.enabled or settings.milter.verifier)


def listable(sender: str, client: str) -> list[Value]:
    """The entries that would name a message's origin."""
    values = []
    client = "" if role_of(client)[0] == "loopback" else client  # a proxy there hands over everyone's mail
    for kind, text in ("sender", sender), ("domain", sender.rpartition("@")[2]), ("client", client):
        with suppress(ValueError):
            values.append(parse_value(text, kind))
    return values
