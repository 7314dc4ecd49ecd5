"""ARC (RFC 8617): each relay's sealed account of how the message stood when it got there."""

import re
from collections.abc import Collection

import msgspec

from hamwise.checks.canonical import Field, SignedMessage
from hamwise.checks.dkim import Signature, read_signature, tags_of, verify
from hamwise.checks.lookups import Lookups
from hamwise.message.auth_results import read_results, shows_pass

MAX_SETS = 9  # a longer chain fails

_NAMES = b"arc-authentication-results", b"arc-message-signature", b"arc-seal"  # in the order in which they are sealed
_INSTANCE = re.compile(rb"(?:^|;)\s*+i\s*+=\s*+(\d{1,2}+)\s*+(?:;|$)")


class Chain(msgspec.Struct):
    signatures: list[Signature]  # the newest message signature, and every seal
    voucher: str = ""  # a trusted sealer that saw the author's domain pass, if the chain holds


def _instance(field: Field) -> int:
    found = _INSTANCE.search(field[1])
    return int(found[1]) if found else 0


def read_chain(message: SignedMessage, author: str, trusted: Collection[str]) -> Chain | None:
    columns = [sorted(message.named(name)[: MAX_SETS + 1], key=_instance) for name in _NAMES]
    if not any(columns):
        return None
    broken, instances = Chain([Signature(result="fail")]), list(range(1, len(columns[0]) + 1))
    if len(instances) > MAX_SETS or any(list(map(_instance, column)) != instances for column in columns):
        return broken
    sealed: list[Field] = []
    newest = columns[1][-1]
    chain = Chain([read_signature(message, newest, tags_of(newest[1]))])
    for results, message_signature, field in zip(*columns, strict=True):
        tags = tags_of(field[1])
        if tags.get(b"cv") != (b"pass" if sealed else b"none") or b"h" in tags:
            return broken
        seal = read_signature(message, field, tags, [*sealed, results, message_signature])
        sealed += results, message_signature, field
        chain.signatures.append(seal)
        if seal.domain not in trusted:
            chain.voucher = ""  # this relay may have rewritten everything since
        elif shows_pass(read_results(results[1].partition(b";")[2])[1], author):
            chain.voucher = seal.domain
    return chain


def verify_chain(lookups: Lookups, chain: Chain) -> str:
    if any(signature.result for signature in chain.signatures):
        return "fail"
    results = {verify(lookups, signature) for signature in chain.signatures}
    return "fail" if results - {"pass", "temperror"} else "temperror" if "temperror" in results else "pass"
