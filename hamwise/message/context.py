"""What reading mail needs to know about this installation."""

from ipaddress import IPv4Network, IPv6Network

import msgspec

Networks = tuple[IPv4Network | IPv6Network, ...]


class ParseContext(msgspec.Struct):
    secret: bytes = b""  # signs X-Hamwise
    subject_tag: str = ""
    verifier: str = ""
    networks: Networks = ()  # clients whose mail is the site's own
    gateways: Networks = ()  # relays in front of the site
