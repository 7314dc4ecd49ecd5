"""Who handed us the message, and what is known of its sender."""

import ipaddress

import msgspec

from hamwise.message.auth_results import read_results, shows_pass, topmost_results
from hamwise.message.domains import ascii_host, registered_domain
from hamwise.message.mime import Fields
from hamwise.message.origin import clean_host, role_of

MAX_RESULTS_FIELDS = 20

# Findings, besides "METHOD=RESULT", "dmarc=fail POLICY", "proved DOMAIN" and "listed KIND LABEL".
OWN_DOMAIN_FORGED = "own domain unproved"
VOUCHED = "vouched for by a relay"
# From what the site knows.
CORRESPONDENT = "correspondent"
NEW_SENDER, KEPT_SENDER = "sender new", "sender kept"
LONG_KNOWN_SENDER, REPORTED_SENDER = "sender long known", "sender reported"
PROTECTED_NAME, LOOK_ALIKE_DOMAIN = "protected name", "look-alike domain"


class Envelope(msgspec.Struct, array_like=True, frozen=True):
    client: str = ""
    host: str = ""  # the client's name, if DNS confirmed it both ways
    domain: str = ""  # of the envelope sender, whose local part often spells out the recipient
    authenticated: bool = False  # the domain in From is proved, by our checks or by the site's verifier
    findings: tuple[str, ...] = ()  # about the sender, such as "spf=pass"; a check that didn't run gives none

    def network(self) -> str:
        if ":" not in self.client:
            return self.client.rpartition(".")[0]
        try:
            return ipaddress.IPv6Address(self.client).exploded[:14]
        except ValueError:
            return ""

    def places(self) -> list[str]:
        """What mail from the same relay shares: the owner of its name, and its network."""
        if role_of(self.client)[0] == "loopback":  # a proxy there hands over everyone's mail
            return []
        return [place for place in (registered_domain(self.host), self.network()) if place]

    def routes(self) -> list[str]:
        """The envelope's domain, with each of those places."""
        return [f"{registered_domain(self.domain)} via {place}" for place in self.places()]

    def proof(self) -> list[str]:
        """The finding that names the proved domain, if there is one."""
        return [it for it in self.findings if it.startswith("proved ")] if self.authenticated else []

    def sources(self) -> list[str]:
        """What mail from the same source shares, and a forger of From can't simply copy."""
        return self.proof() + self.routes()


def domain_of(address: bytes) -> str:
    domain = address.rpartition(b"@")[2][:300].decode(errors="ignore").strip("<> \t\n")
    return clean_host(ascii_host(domain)) if b"@" in address else ""


def is_authenticated(fields: Fields, verifier: str | None, sender: str) -> bool:
    """Whether the verifier's Authentication-Results have a pass for the sender's domain. None stands for any."""
    values = [value for name, value in fields if name == b"authentication-results"][:MAX_RESULTS_FIELDS]
    own = [results for name, results in map(read_results, values) if verifier is None or name == verifier.lower()]
    return shows_pass(topmost_results(own), sender.rpartition("@")[2])
