"""Who handed us the message, and whether the site's verifier vouches for its sender."""

import ipaddress
import re

import msgspec

from hamwise.message.domains import ascii_host, registered_domain
from hamwise.message.mime import MAX_FIELD_BYTES, Fields
from hamwise.message.origin import clean_host, role_of

_COMMENT_OR_QUOTE = re.compile(rb'"(?>[^"\\]|\\.)*+"|\((?>[^()\\]|\\.)*+\)')
_PASS = re.compile(
    rb"\s*(?:dmarc=pass\s.*?header\.from|dkim=pass\s.*?header\.[di]|spf=pass\s.*?smtp\.mailfrom)"
    rb"=(?:\S*@)?([\w.-]+)(?:\s|$)",
    re.DOTALL,
)


class Envelope(msgspec.Struct, array_like=True, frozen=True):
    client: str = ""
    host: str = ""  # the client's name, if DNS confirmed it both ways
    domain: str = ""  # of the envelope sender, whose local part often spells out the recipient
    authenticated: bool = False  # the site's own verifier vouches for the domain in From
    findings: tuple[str, ...] = ()  # about the sender, such as "spf=pass"; a check that didn't run gives none

    def network(self) -> str:
        if ":" not in self.client:
            return self.client.rpartition(".")[0]
        try:
            return ipaddress.IPv6Address(self.client).exploded[:14]
        except ValueError:
            return ""

    def sources(self) -> list[str]:
        """What mail from the same source shares, and a forger of From can't simply copy."""
        found = ["authenticated"] if self.authenticated else []
        if role_of(self.client)[0] == "loopback":  # a proxy there hands over everyone's mail
            return found
        places = registered_domain(self.host), self.network()
        return found + [f"{registered_domain(self.domain)} via {place}" for place in places if place]


def domain_of(address: bytes) -> str:
    domain = address.rpartition(b"@")[2][:300].decode(errors="ignore").strip("<> \t\n")
    return clean_host(ascii_host(domain)) if b"@" in address else ""


def is_authenticated(fields: Fields, verifier: str, sender: str) -> bool:
    """Whether the verifier's topmost Authentication-Results (RFC 8601) has a pass for the sender's domain."""
    if sum(name == b"from" for name, _ in fields) != 1:
        return False  # the verifier and the reader might each take another
    domain = sender.rpartition("@")[2]
    for name, value in fields:
        if name != b"authentication-results":
            continue
        # Comments and quotes hold the sender's own text. Twice, because comments nest.
        plain = _COMMENT_OR_QUOTE.sub(b" ", _COMMENT_OR_QUOTE.sub(b" ", value[:MAX_FIELD_BYTES])).lower()
        author, *results = plain.split(b";")
        if author.split()[:1] == [verifier.lower().encode()]:
            passed = (match[1].decode() for result in results if (match := _PASS.match(result)))
            return any(f".{domain}".endswith(f".{signer}") and "." in signer for signer in passed)
    return False
