"""What a reader sees of an HTML part, where its links lead, and the tricks that it plays.

Patterns that never backtrack do the work, on UTF-8 bytes. An HTML5 parser is slower, and takes quadratic time on
deep nesting, which the sender controls. A group that repeats possessively must be atomic, here and everywhere:
Python before 3.11.5, as in Debian 12, otherwise keeps what its last, failed round consumed.
"""

import html
import re
from functools import lru_cache
from itertools import islice

import msgspec

from hamwise.message.domains import registered_domain
from hamwise.message.entities import host_of

MAX_LINKS = 200
MAX_STEPS = 20_000  # styles and tags examined in the search for hidden text; past that, text counts as visible

_UNSHOWN = re.compile(
    rb"<(?:!--(?:-?>|(?>[^-]++|-(?!-!?>))*+(?:--!?>)?)|(?=[sStT][tTcCiI])(?i:(style|script|title)\b"
    rb"((?>[^<]++|<(?!/\1))*+)))"
)
_COMMENT_IN_WORD = re.compile(rb"<!--(?<=[\w\x80-\xff]<!--)[^>]{0,200}+>[\w\x80-\xff]")
# It swallows the tags that follow too, so that a run of them costs one replacement.
_BLOCK_TAGS = re.compile(
    rb"</?(?:p|div|br|t[rdh]|table|li|[uod]l|d[dt]|h[1-6r]|blockquote|pre|center|section|option)\b[^>]*+>?"
    rb"(?>\s*+<[a-z/][^>]*+>?)*+",
    re.IGNORECASE,
)
_TAG = re.compile(rb"<[a-zA-Z/!?][^>]*+>?")
_TAG_NAME = re.compile(rb"<(/?)([a-z][a-z0-9]*+)")
_VOID_TAGS = frozenset(b"area br col hr img input link meta wbr".split())
_LINK = re.compile(
    rb"""<(a|area|img|form|iframe)\s(?>(?!href|src|action)[^\s<>]*+\s){0,100}+(?:href|src|action)\s*+=\s*+["']?\s*+"""
    rb"""([^"'\s<>]++)[^<>]*+>"""
    rb"(?=(?><[^/<>]{1,200}+>){0,4}+\s*+((?:https?://|www\.)[^\s<]++|[\w.-]{1,80}\.(?:com|net|org|cn)\b[^\s<]*+)\s*+<|)"
)
_ENTITY = re.compile(r"(&#?\w{1,32}+;?)")

# Each starts with a literal, which the regex engine finds many times faster than a choice of words.
_WHITE = rb"""\s*+["']?(?:white|#?fff(?:fff)?|rgb\(255, ?255, ?255\))(?![\w-])"""
_HIDING_STYLE = re.compile(
    rb":(?= *+(?:no|hi|tr|wh|#f|rgb\(25|[-012]))(?:(?:(?<=display:)|(?<=display :)) *+none|(?<=visibility:) *+hidden"
    rb"|(?<=opacity:) *+0(?![.\d]*[1-9])|(?<=[^-]color:) *+transparent|(?:(?<=left:)|(?<=indent:)) *+-\d{4}"
    rb"|(?P<tiny>(?<=font-size:) *+(?:0(?![.\d]*[1-9])|[12]p[xt]))|(?P<white>(?<=[^-]color:)%s))" % _WHITE
)
_HIDING_ATTRIBUTES = {
    b"color=": re.compile(rb"color=(?<=\scolor=)(?P<white>%s)" % _WHITE),
    b" hidden": re.compile(rb"hidden(?<=[^:] hidden)(?=[\s=>])"),
}
_BACKGROUND = re.compile(rb"b(?:gcolor\s*+=|ackground(?:-color|-image)?\s*+[:=])(?!%s)" % _WHITE)
_HIDING_RULE = re.compile(rb"[.#]([\w-]{1,60}+)\s*+\{[^{}]{0,200}?(?:display\s*+:\s*+none|visibility\s*+:\s*+hidden)")
_NAMING_ATTRIBUTE = re.compile(rb"""=(?:(?<=\sclass=)|(?<=\sid=))["']?([\w -]{1,200}+)""")


class Page(msgspec.Struct):
    text: str
    links: list[str]
    tricks: set[str]
    tags: bytes  # the first of the markup, without the text


def read_html(source: str) -> Page:
    markup = source.encode()
    tricks = {"comment inside a word"} if b"<!--" in markup and _COMMENT_IN_WORD.search(markup) else set()
    pieces = _UNSHOWN.split(markup)
    styles = b"".join([sheet.partition(b"@media")[0] for sheet in pieces[2::3] if sheet]).lower()
    markup = b"".join(pieces[::3])
    shown, hidden = _take_out_hidden(markup, styles)
    if hidden and _TAG.sub(b"", hidden).replace(b"&nbsp;", b"").strip():
        tricks.add("hidden text")
    links = []
    for tag, target, claim in _LINK.findall(shown.lower())[:MAX_LINKS]:
        link = target[:300].decode(errors="ignore")
        links.append(link := _unescape(link) if "&#" in link else link.replace("&amp;", "&"))
        if (
            claim
            and tag == b"a"
            and "//" in link
            and registered_domain(host_of(claim.decode())) != registered_domain(host_of(link))
        ):
            tricks.add("link text names another host")
    text = _unescape(_TAG.sub(b"", _BLOCK_TAGS.sub(b"\n", shown)).replace(b"&nbsp;", b" ").decode())
    return Page(text, links, tricks, b"".join(_TAG.findall(shown, 0, 1500)))


_unescape_one = lru_cache(maxsize=4096)(html.unescape)


def _unescape(text: str) -> str:
    """As html.unescape, which is slow on each entity and raises on a number with thousands of digits."""
    pieces = _ENTITY.split(text)
    pieces[1::2] = map(_unescape_one, pieces[1::2])
    return "".join(pieces)


def _hiding_places(lowered: bytes, styles: bytes) -> list[tuple[int, str]]:
    """The offsets of styles and attributes that may hide their element, and the means where it can be overridden."""
    patterns = [_HIDING_STYLE, *(pattern for sign, pattern in _HIDING_ATTRIBUTES.items() if sign in lowered)]
    places = [(it.start(), it.lastgroup or "") for one in patterns for it in islice(one.finditer(lowered), MAX_STEPS)]
    if any(means == "white" for _, means in places) and _BACKGROUND.search(lowered):
        places = [place for place in places if place[1] != "white"]
    if (b"display" in styles or b"visibility" in styles) and (names := set(_HIDING_RULE.findall(styles))):
        attributes = islice(_NAMING_ATTRIBUTE.finditer(lowered), MAX_STEPS)
        places += [(match.start(), "") for match in attributes if not names.isdisjoint(match[1].split())]
    return sorted(places)


def _take_out_hidden(markup: bytes, styles: bytes) -> tuple[bytes, bytes]:
    lowered = markup.lower()
    shown, hidden = [], []
    done, steps, rereading = 0, MAX_STEPS, 8 * len(markup)
    for place, means in _hiding_places(lowered, styles):
        start = lowered.rfind(b"<", max(done, place - 2000), place)
        opening = _TAG_NAME.match(lowered, start) if start >= 0 else None
        if not opening or opening[1] or opening[2] in _VOID_TAGS or lowered.find(b">", start, place) >= 0:
            continue
        # Newsletters set size zero or white on a wrapper and undo it inside.
        undone = lowered.find(b"font-size" if means == "tiny" else b"color", place + 6) if means else -1
        limit = len(markup) if undone < 0 else undone
        depth, end = 0, len(markup)
        for tag in _TAG_NAME.finditer(lowered, start, limit):
            steps -= 1
            if tag[2] == opening[2]:
                depth += -1 if tag[1] else 1
            if not depth or steps < 0:
                end = tag.start()
                break
        rereading -= (limit if means else end) - start
        if steps < 0 or rereading < 0:
            break
        if end <= limit:
            shown.append(markup[done:start])
            hidden.append(markup[start:end])
            done = end
    return b"".join([*shown, markup[done:]]), b" ".join(hidden)
