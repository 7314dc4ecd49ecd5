"""Who handed us the message: as the milter saw it or, for saved mail, as its Received fields tell."""

import ipaddress
import re
from functools import lru_cache

import msgspec

from hamwise.message.entities import registered_domain
from hamwise.message.mime import MAX_FIELD_BYTES, Fields

_NOT_IN_HOST = re.compile(r"[^a-z0-9._-]")
_CLIENT = re.compile(rb"(?:\((?:[\w.-]{1,64}@)?([\w.-]{1,100}+)\s++)?\[(?:IPv6:)?([0-9a-fA-F:.]{3,45})\]")
_PRIVATE = re.compile(r"10\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.|f[cd]..:")
_LOCAL_HOP = re.compile(rb"\[(?:127\.0\.0\.1|(?:IPv6:)?::1)\]|with LMTP|from userid|\(fetchmail")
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

    def network(self) -> str:
        if ":" not in self.client:
            return self.client.rpartition(".")[0]
        try:
            return ipaddress.IPv6Address(self.client).exploded[:14]
        except ValueError:
            return ""

    def origins(self, route: bytes) -> list[str]:
        """What mail from the same source shares, and a forger of From can't simply copy."""
        source = self
        for hop in route.splitlines() if _PRIVATE.match(self.client) else ():
            # The site's own gateway hands over all mail, and its Received field tells where each came from.
            if (behind := _client_in(hop, self.domain)) and not _PRIVATE.match(behind.client):
                source = behind
                break
        found = ["authenticated"] if self.authenticated else []
        places = registered_domain(source.host), source.network()
        return found + [f"{registered_domain(self.domain)} via {place}" for place in places if place]


def _client_in(hop: bytes, domain: str) -> Envelope | None:
    match = _CLIENT.search(hop[:400].partition(b"by ")[0])
    return Envelope(match[2].decode().lower(), clean_host((match[1] or b"").decode()), domain) if match else None


@lru_cache(maxsize=1024)
def clean_host(name: str) -> str:
    """A host name fit for a header. MTAs write "[address]" or "unknown" for a client that has none."""
    return "" if name.startswith("[") or "." not in name else _NOT_IN_HOST.sub("", name[-100:].lower())


def domain_of(address: bytes) -> str:
    return clean_host(address.rpartition(b"@")[2].decode("ascii", "ignore").strip("<> \t\n")) if b"@" in address else ""


def from_received(received: list[bytes], return_path: bytes) -> tuple[Envelope, list[bytes]]:
    """The envelope that the site's own Received fields record, and the fields below them, which a milter sees."""
    received = without_local_hops(received)
    domain = domain_of(return_path)
    if received and (envelope := _client_in(received[0], domain)):
        return envelope, received[1:]
    return Envelope(domain=domain), received


def without_local_hops(received: list[bytes]) -> list[bytes]:
    for position, hop in enumerate(received):
        if not _LOCAL_HOP.search(hop, 0, 400):
            return received[position:]
    return []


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
