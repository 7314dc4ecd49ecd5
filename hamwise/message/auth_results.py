"""Read Authentication-Results fields (RFC 8601), whose comments and quoted strings hold the sender's own text."""

import re
from typing import NamedTuple

from hamwise.message.domains import registered_domain
from hamwise.message.mime import MAX_FIELD_BYTES

FIELD = "Authentication-Results"
OUR_NAME = "hamwise-checks"  # no other verifier's, so that removing forged copies removes nothing else

_TOKEN = re.compile(r'\\.|[()"]|[^\\()"]+', re.DOTALL)
_SEPARATOR = re.compile(r"[\s;]")
_PROVING = {"dmarc": ("header.from",), "dkim": ("header.d", "header.i"), "spf": ("smtp.mailfrom",)}


class MethodResult(NamedTuple):
    method: str
    result: str
    domain: str  # that the result is about


def _plain(text: str) -> str:
    """Without comments, and with each quoted string made part of one word."""
    pieces, depth, is_quoted = [], 0, False
    for token in _TOKEN.findall(text):
        if token == '"' and not depth:
            is_quoted = not is_quoted
        elif is_quoted:
            pieces.append(_SEPARATOR.sub("?", token))
        elif token in "()":
            depth = max(0, depth + (1 if token == "(" else -1))
            pieces.append(" ")
        elif not depth:
            pieces.append(token)
    return "".join(pieces)


def read_results(value: bytes) -> tuple[str, list[MethodResult]]:
    """The name of the verifier, without the queue id that some put after it, and what it found."""
    author, *entries = _plain(value[:MAX_FIELD_BYTES].decode("latin-1").lower()).split(";")
    if len(value) > MAX_FIELD_BYTES:
        del entries[-1:]  # cut short, it could name another domain
    results = []
    for first, *words in filter(None, map(str.split, entries)):
        method, _, result = first.partition("=")
        properties = dict(word.partition("=")[::2] for word in reversed(words))
        named = next((properties[name] for name in _PROVING.get(method, ()) if name in properties), "")
        results.append(MethodResult(method, result, named.rpartition("@")[2]))
    return "".join(author.split()[:1]).partition("/")[0], results


def shows_pass(results: list[MethodResult], author: str) -> bool:
    """Whether a domain passed that is aligned with the author's, in DMARC's relaxed sense."""
    if any(it.method == "dmarc" and it.result == "fail" for it in results):
        return False
    passed = [it.domain for it in results if it.result == "pass" and "." in it.domain]
    return registered_domain(author) in map(registered_domain, passed)


def topmost_results(fields: list[list[MethodResult]]) -> list[MethodResult]:
    """A verifier may write a field for each method. A second field on one method is older, or forged."""
    counted: list[MethodResult] = []
    for results in fields:
        reported = {it.method for it in counted}
        counted += [it for it in results if it.method not in reported]
    return counted
