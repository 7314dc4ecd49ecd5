"""Domain names: their one spelling, and who owns them."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import Any


@cache
def public_suffixes(only_icann: bool = False) -> Any:
    """Each list loads on first use, which spares the commands that never ask 30 ms."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(only_icann=only_icann)


@lru_cache(maxsize=4096)
def registered_domain(host: str) -> str:
    """By the Public Suffix List, its private part included: example.me.uk for a.example.me.uk."""
    if not host or host.rpartition(".")[2].isdigit():
        return host
    return public_suffixes().privatesuffix(host) or host


@lru_cache(maxsize=4096)
def is_shared_hosting(owner: str) -> bool:
    """Whether a registered domain lies under a company's domain, in which anyone can have a name."""
    return owner.count(".") > 1 and public_suffixes(only_icann=True).privatesuffix(owner) not in (owner, None)


def is_within(domain: str, parents: list[str]) -> bool:
    return any(f".{domain}".endswith(f".{parent}") for parent in parents)


def ascii_host(host: str) -> str:
    """As DNS has it (IDNA 2008), without a trailing dot. A name that isn't valid stays as it is."""
    if not host.isascii():
        import idna  # its tables take 10 ms

        with suppress(UnicodeError):
            host = idna.encode(host, uts46=True).decode()
    return host.rstrip(".")
