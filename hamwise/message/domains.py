"""Domain names: their one spelling, and who owns them."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import Any


@cache
def _public_suffixes(only_icann: bool, in_punycode: bool) -> Any:
    """Each list loads on first use. That takes 10 ms, or 30 with the punycode spellings that few hosts need."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=only_icann, accept_encoded_idn=in_punycode)


def private_suffix(host: str, only_icann: bool = False) -> str | None:
    """None if nobody can register it, as with co.uk."""
    suffix: str | None = _public_suffixes(only_icann, "xn--" in host.lower()).privatesuffix(host)
    return suffix


@lru_cache(maxsize=4096)
def registered_domain(host: str) -> str:
    """By the Public Suffix List, its private part included: example.me.uk for a.example.me.uk."""
    if not host or host.rpartition(".")[2].isdigit():
        return host
    return private_suffix(host) or host


@lru_cache(maxsize=4096)
def is_shared_hosting(owner: str) -> bool:
    """Whether a registered domain lies under a company's domain, in which anyone can have a name."""
    return owner.count(".") > 1 and private_suffix(owner, only_icann=True) not in (owner, None)


def is_within(domain: str, parents: list[str]) -> bool:
    return any(f".{domain}".endswith(f".{parent}") for parent in parents)


def ascii_host(host: str) -> str:
    """As DNS has it (IDNA 2008), without a trailing dot. A name that isn't valid stays as it is."""
    if not host.isascii():
        import idna  # its tables take 10 ms

        with suppress(UnicodeError):
            host = idna.encode(host, uts46=True).decode()
    return host.rstrip(".")
