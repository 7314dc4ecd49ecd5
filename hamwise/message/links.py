"""Where a link really leads: resolved against the page's base, out of any gateway's wrapper, with its host in ASCII."""

import re
from contextlib import suppress
from functools import lru_cache
from urllib.parse import unquote, urljoin

from hamwise.message.domains import ascii_host

MAX_LINKS = 200  # of each part, and as many images
MAX_LINK_CHARACTERS = 300
MAX_WRAPPED_CHARACTERS = 4000
MAX_WRAPPERS = 4

_HOST = re.compile(r"(?:[a-z][a-z0-9+.-]{0,20}+:[/\\]++|//)?(?>[^/\\?#@\s]*+@)*+([\w.%。．｡-]*+)")
_PLAIN = re.compile(
    r"https?://(?!urldefense\.)[a-z0-9.-]++(?<!\.outlook\.com)(?<!\.office365\.us)(?:[/?#]|$)|(?:cid|data|mailto|tel):"
)
# As in a browser, any number of slashes of either kind may follow the scheme.
_WEB = re.compile(r"(?i)(?:(https?|ftp):[/\\]*+|[/\\]{2,}+)((?>[^/\\?#@]*+@)*+)([^/\\?#:]*+)(.*)")
_BLANKS = "".join(map(chr, range(33)))
# Only these hosts, which do lead where they say. Anyone else's redirector can name a harmless target and go elsewhere.
_SAFE_LINKS = re.compile(
    r"(?i)https?://(?:[\w-]++\.)?safelinks\.protection\.(?:outlook\.com|office365\.us)/[^?#]*+\?"
    r"(?>(?!url=)[^&#]*+&)*+url=([^&#]++)"
)
_PROOFPOINT = re.compile(
    r"(?i)https?://urldefense\.(?:proofpoint\.com|com|us)/(?:v([12])/url\?u=([^&#]++)|v3/__(.+?)(?:__;|$))"
)
# Version 3 puts a star for each of several characters. Only % matters to us, as it may spell a wrapper's target.
_STARRED_PERCENT = re.compile(r"\*(?=[0-9a-fA-F]{2})")


@lru_cache(maxsize=1024)
def _plain_host(host: str) -> str:
    return ascii_host(unquote(host).lower()).strip(".")


def host_of(url: str) -> str:
    match = _HOST.match(url.strip().lower())
    return _plain_host(match[1][:MAX_LINK_CHARACTERS]).removeprefix("www.") if match else ""


def real_target(link: str, base: str = "") -> str:
    """In lower case, and cut to MAX_LINK_CHARACTERS."""
    lowered = link[:MAX_LINK_CHARACTERS].lower()
    if _PLAIN.match(lowered):  # nearly every link
        return lowered
    link = link.strip(_BLANKS)[:MAX_WRAPPED_CHARACTERS].replace("\t", "").replace("\n", "").replace("\r", "")
    if base and not _WEB.match(link):
        with suppress(ValueError):
            link = urljoin(base, link)
    for _ in range(MAX_WRAPPERS):
        if wrapper := _SAFE_LINKS.match(link):
            link = unquote(wrapper[1])
        elif wrapper := _PROOFPOINT.match(link):
            version, escaped, literal = wrapper.groups()
            if literal:
                link = _STARRED_PERCENT.sub("%", literal)
            else:
                link = unquote(escaped.replace("-", "%").replace("_", "/") if version == "2" else escaped)
        else:
            break
    if web := _WEB.match(link):
        scheme, login, host, rest = web.groups()
        # A long login is there to push the host out of sight.
        login = login if len(login) < 100 else login[:98] + "@"
        link = f"{scheme or 'https'}://{login}{_plain_host(host[:MAX_LINK_CHARACTERS])}{rest}"
    return link[:MAX_LINK_CHARACTERS].lower()
