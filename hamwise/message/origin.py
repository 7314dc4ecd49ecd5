"""Where a message came from: the client that our own MTA, or a relay of ours, saw.

A Received field is believed only if the host that wrote it is ours: this machine, a private address, or a gateway.
"""

import ipaddress
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from hamwise.message.context import Networks, ParseContext

MAX_HOPS = 20  # of our own
MAX_HOP_BYTES = 1000

Role = Literal["gateway", "loopback", "own", "private", "outside"]

_PRIVATE = tuple(map(ipaddress.ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7", "fe80::/10")))
_NOT_IN_HOST = re.compile(r"[^a-z0-9._-]")
# The first word is the client's own choice (RFC 5321 4.4), so the MTA's account of it is what follows.
_FROM = re.compile(rb"from (\S++)(.*?)(?: by (.*)|$)")
_CLIENTS_OWN_WORDS = re.compile(rb"(?:helo|ident)=[^\s)]*+|\([he]{2}lo [^)]*+\)|[^\s(]*@")
# Postfix and Sendmail: (name [address]). Exim: ([address]:port). Exchange and qmail: (address).
_ADDRESS = re.compile(rb"(?:\(([\w.-]{1,100}+) )?[\[(](?:ipv6:)?([0-9a-f]*+[:.][0-9a-f:.]{2,44}+)(?:%\w++)?[\])]")
_LOGIN = re.compile(rb"with (?:(?:e|utf8)smtps?a|https?)\b")
_COLLECTED = re.compile(rb"with (?:pop|imap)|\((?:fetch|get)mail")
_SENDMAIL_COMMAND = re.compile(rb"^\(from \S+@localhost\)|from userid \d")


class Origin(NamedTuple):
    """`kind` is "internal" where a host of ours or a user who logged in began it, and the settings don't say more."""

    kind: Literal["outside", "own", "internal"]
    client: str
    host: str  # the client's name, if DNS confirmed it both ways
    depth: int  # how many Received fields lie above the client's own


@lru_cache(maxsize=1024)
def clean_host(name: str) -> str:
    """A host name fit for a header. MTAs write "[address]" or "unknown" for a client that has none."""
    return "" if name.startswith("[") or "." not in name else _NOT_IN_HOST.sub("", name[-100:].lower()).rstrip(".")


@lru_cache(maxsize=4096)
def role_of(client: str, networks: Networks = (), gateways: Networks = ()) -> tuple[Role, str]:
    """With the address in its usual spelling. No address at all means that the mail came from this machine."""
    try:
        address = ipaddress.ip_address(client.partition("%")[0])
    except ValueError:
        return "outside" if client else "loopback", ""
    address = getattr(address, "ipv4_mapped", None) or address
    role: Role = "outside"
    if any(address in network for network in gateways):
        role = "gateway"
    elif address.is_loopback:
        role = "loopback"
    elif any(address in network for network in networks):
        role = "own"
    elif any(address in network for network in _PRIVATE):
        role = "private"
    return role, str(address)


def _client_in(greeting: bytes, seen: bytes) -> tuple[str, str]:
    """The address and the confirmed name. Exim puts the address first where the client has no name."""
    found = _ADDRESS.search(_CLIENTS_OWN_WORDS.sub(b"", seen)) or _ADDRESS.fullmatch(greeting)
    if not found:
        return "", ""
    return found[2].decode(), "" if b"(may be forged)" in seen else clean_host((found[1] or b"").decode())


def find_origin(client: str, host: str, received: list[bytes], context: ParseContext) -> Origin:
    """Follow the Received fields, newest first, from the connecting client back to the first host that isn't ours."""
    role, client = role_of(client, context.networks, context.gateways)
    depth, is_collected, is_command, is_login = 0, False, False, False
    for field in received[:MAX_HOPS]:
        if role in ("own", "outside"):
            break
        field = b" ".join(field[:MAX_HOP_BYTES].lower().split())
        hop = _FROM.match(field)
        transport = (hop[3] or b"") if hop else field
        if _COLLECTED.search(transport):  # the provider that it was collected from is in effect our gateway
            is_collected = True
        elif hop and b"with lmtp" not in transport:
            address, name = _client_in(hop[1], hop[2])
            if not address:
                break
            role, client = role_of(address, context.networks, context.gateways)
            host, is_login = name, bool(_LOGIN.search(transport))
        is_command = bool(_SENDMAIL_COMMAND.search(field))
        depth += 1
    if is_collected or role == "gateway" or (role == "outside" and not is_login):
        return Origin("outside", client, host, depth)
    is_own = role == "own" or (role == "loopback" and (is_command or not client or _has_loopback(context.networks)))
    return Origin("own" if is_own else "internal", client, host, depth)


def first_greeting(own_hops: list[bytes]) -> str | None:
    """The client's HELO, from the Received fields above its own. None if the mail was collected from a mailbox."""
    fields = [b" ".join(field[:MAX_HOP_BYTES].lower().split()) for field in own_hops]
    hops = list(map(_FROM.match, fields))
    if any(_COLLECTED.search((hop[3] or b"") if hop else field) for hop, field in zip(hops, fields, strict=True)):
        return None
    return hops[-1][1].decode("latin-1") if hops and hops[-1] else ""


def _has_loopback(networks: Networks) -> bool:
    return any(network.network_address.is_loopback for network in networks)
