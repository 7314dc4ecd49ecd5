"""Who handed us the message: as the milter saw it or, for saved mail, as its Received fields tell."""

import ipaddress
import re
from functools import lru_cache

import msgspec

from hamwise.message.entities import site_of
from hamwise.message.mime import MAX_FIELD_BYTES, Fields

_NOT_IN_HOST = re.compile(r"[^a-z0-9._-]")
_CLIENT = re.compile(rb"(?:\((?:[\w.-]{1,64}@)?([\w.-]{1,100}+)\s++)?\[(?:IPv6:)?([0-9a-fA-F:.]{3,45})\]")
_LOCAL_HOP = re.compile(rb"\[(?:127\.0\.0\.1|(?:IPv6:)?::1)\]|with LMTP|from userid|\(fetchmail")
_COMMENT_OR_QUOTE = re.compile(rb'"(?:[^"\\]|\\.)*+"|\((?:[^()\\]|\\.)*+\)')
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

    def origins(self) -> list[str]:
        """What mail from the same source shares, and a forger of From can't simply copy."""
        found = ["authenticated"] if self.authenticated else []
        if self.host:
            found.append(f"{site_of(self.domain)} via {site_of(self.host)}")
        if self.client:
            found.append(f"{site_of(self.domain)} via {self.network()}")
        return found


@lru_cache(maxsize=1024)
def clean_host(name: str) -> str:
    """A host name fit for a header. MTAs write "[address]" or "unknown" for a client that has none."""
    return "" if name.startswith("[") or "." not in name else _NOT_IN_HOST.sub("", name[-100:].lower())


def domain_of(address: bytes) -> str:
    return clean_host(address.rpartition(b"@")[2].decode("ascii", "ignore").strip("<> \t\n")) if b"@" in address else ""


def from_received(received: list[bytes], return_path: bytes) -> tuple[Envelope, list[bytes]]:
    """The envelope that the site's own Received fields record, and the fields below them, which a milter sees."""
    received = without_local_hops(received)
    if received and (match := _CLIENT.search(received[0][:400].partition(b"by ")[0])):
        host = clean_host((match[1] or b"").decode())
        return Envelope(match[2].decode().lower(), host, domain_of(return_path)), received[1:]
    return Envelope(domain=domain_of(return_path)), received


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
