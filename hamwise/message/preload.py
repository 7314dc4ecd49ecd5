"""Load the libraries and tables that reading mail otherwise loads on first use."""

from hamwise.message.charsets import decode_text
from hamwise.message.css import parse_colour
from hamwise.message.domains import ascii_host, is_shared_hosting, registered_domain
from hamwise.message.entities import find_entities
from hamwise.message.lookalikes import skeleton
from hamwise.message.markup import read_html
from hamwise.message.normalise import chinese_tools


def preload() -> None:
    """Before a fork, so that the workers share the memory and no message waits for an import."""
    chinese_tools()
    is_shared_hosting(registered_domain("example.co.uk"))
    skeleton("")
    find_entities("")
    read_html(b"")
    parse_colour("red")
    ascii_host("é.example")
    decode_text("é".encode("latin-1"), b"")
