"""What a reader sees of an HTML part, where its links lead, and the tricks that it plays.

Patterns that never backtrack do the work. An HTML5 parser takes quadratic time on deep nesting, which the
sender controls.
"""

import html
import re
from dataclasses import dataclass
from itertools import islice

from hamwise.message.entities import host_of, site_of

MAX_LINKS = 200
MAX_STEPS = 20_000  # styles and tags examined in the search for hidden text; past that, text counts as visible

_UNSHOWN = re.compile(
    r"<(?:!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?)|(style|script|title)\b((?:[^<]++|<(?!/\1))*+))", re.IGNORECASE
)
_COMMENT_IN_WORD = re.compile(r"<!--(?<=\w<!--)[^>]{0,200}+>\w")
_BLOCK_TAG = re.compile(
    r"</?(?:p|div|br|t[rdh]|table|li|[uod]l|d[dt]|h[1-6r]|blockquote|pre|center|section|option)\b[^>]*+>?",
    re.IGNORECASE,
)
_TAG = re.compile(r"<[a-zA-Z/!?][^>]*+>?")
_TAG_NAME = re.compile(r"<(/?)([a-z][a-z0-9]*+)")
_VOID_TAGS = frozenset({"area", "br", "col", "hr", "img", "input", "link", "meta", "wbr"})
_LINK = re.compile(
    r"""<(a|area|img|form|iframe)\s[^<>]{0,1000}?\b(?:href|src|action)\s*+=\s*+["']?\s*+([^"'\s<>]++)[^<>]*+>"""
    r"(?=(?:<[^/<>]{1,200}+>){0,4}+([^<]{0,200}+))",
    re.IGNORECASE,
)
_NAMES_A_HOST = re.compile(r"\s*+((?:https?://|www\.)\S++|[\w.-]+\.(?:com|net|org|cn)\b\S*+)\s*+$", re.IGNORECASE)
_ENDLESS_NUMBER = re.compile(r"&#0*+(\d{1,8})\d*+")  # html.unescape raises on thousands of digits

# Each starts with a literal, which the regex engine finds many times faster than a choice of words.
_WHITE = r"""\s*+["']?(?:white|#?fff(?:fff)?|rgb\(255, ?255, ?255\))(?![\w-])"""
_HIDING_STYLE = re.compile(
    r":(?:(?<=display:)\s*+none|(?<=display :)\s*+none|(?<=visibility:)\s*+hidden|(?<=opacity:)\s*+0(?![.\d]*[1-9])"
    r"|(?<=[^-]color:)\s*+transparent|(?:(?<=left:)|(?<=indent:))\s*+-\d{4}"
    r"|(?P<tiny>(?<=font-size:)\s*+(?:0(?![.\d]*[1-9])|[12]p[xt]))"
    rf"|(?P<white>(?<=[^-]color:){_WHITE}))"
)
_HIDING_ATTRIBUTES = (re.compile(rf"color=(?<=\scolor=)(?P<white>{_WHITE})"), re.compile(r" hidden(?=[\s=>])"))
_BACKGROUND = re.compile(rf"(?:bgcolor\s*+=|background(?:-color|-image)?\s*+[:=])(?!{_WHITE})")
_HIDING_RULE = re.compile(r"[.#]([\w-]{1,60}+)\s*+\{[^{}]{0,200}?(?:display\s*+:\s*+none|visibility\s*+:\s*+hidden)")
_NAMING_ATTRIBUTE = re.compile(r"""\s(?:class|id)=["']?([\w -]{1,200}+)""")


@dataclass(slots=True)
class Page:
    text: str
    hidden: str
    links: list[str]
    tricks: set[str]
    tags: str  # the first of the markup, without the text


def read_html(source: str) -> Page:
    tricks = {"comment inside a word"} if _COMMENT_IN_WORD.search(source) else set()
    pieces = _UNSHOWN.split(source)
    styles = "".join(sheet.partition("@media")[0] for sheet in pieces[2::3] if sheet)
    shown, hidden = _take_out_hidden("".join(pieces[::3]), styles)
    hidden_text = _text_of(hidden).strip() if hidden else ""
    if hidden_text:
        tricks.add("hidden text")
    links = []
    for match in islice(_LINK.finditer(shown), MAX_LINKS):
        links.append(target := _unescape(match[2][:300]))
        claim = _NAMES_A_HOST.match(match[3]) if "." in match[3] and match[1] in "aA" else None
        if claim and "//" in target and site_of(host_of(claim[1])) != site_of(host_of(target)):
            tricks.add("link text names another host")
    return Page(_text_of(shown), hidden_text, links, tricks, "".join(_TAG.findall(shown, 0, 4096)))


def _unescape(text: str) -> str:
    if "&#" in text:
        text = _ENDLESS_NUMBER.sub(r"&#\1", text)
    return html.unescape(text.replace("&nbsp;", " "))


def _text_of(markup: str) -> str:
    return _unescape(_TAG.sub("", _BLOCK_TAG.sub("\n", markup)))


def _hiding_places(lowered: str, styles: str) -> list[tuple[int, str | None]]:
    """The offsets of styles and attributes that may hide their element, and the means where it can be overridden."""
    places = [
        (match.start(), match.lastgroup)
        for pattern in (_HIDING_STYLE, *_HIDING_ATTRIBUTES)
        for match in islice(pattern.finditer(lowered), MAX_STEPS)
    ]
    if any(means == "white" for _, means in places) and _BACKGROUND.search(lowered):
        places = [place for place in places if place[1] != "white"]
    if names := set(_HIDING_RULE.findall(styles.lower())):
        attributes = islice(_NAMING_ATTRIBUTE.finditer(lowered), MAX_STEPS)
        places += [(match.start(), None) for match in attributes if not names.isdisjoint(match[1].split())]
    return sorted(places, key=lambda place: place[0])


def _take_out_hidden(markup: str, styles: str) -> tuple[str, str]:
    lowered = markup.replace("İ", "I").lower()  # the one letter whose lower case is longer would shift the offsets
    shown, hidden = [], []
    done, steps, rereading = 0, MAX_STEPS, 8 * len(markup)
    for place, means in _hiding_places(lowered, styles):
        start = lowered.rfind("<", max(done, place - 2000), place)
        opening = _TAG_NAME.match(lowered, start) if start >= 0 else None
        if not opening or opening[1] or opening[2] in _VOID_TAGS or lowered.find(">", start, place) >= 0:
            continue
        depth, end = 0, len(markup)
        for tag in _TAG_NAME.finditer(lowered, start):
            steps -= 1
            depth += (tag[2] == opening[2]) * (-1 if tag[1] else 1)
            if not depth or steps < 0:
                end = tag.start()
                break
        rereading -= end - start
        if steps < 0 or rereading < 0:
            break
        # Newsletters set size zero or white on a wrapper and undo it inside.
        if means and lowered.find("font-size" if means == "tiny" else "color", place + 6, end) >= 0:
            continue
        shown.append(markup[done:start])
        hidden.append(markup[start:end])
        done = end
    return "".join(shown) + markup[done:], " ".join(hidden)
