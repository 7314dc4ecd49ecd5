"""Keep from the HTML parser the markup on which it needs quadratic time or memory.

There are three kinds: deep nesting, a tag with thousands of attributes, and unclosed formatting elements, which the
parser copies into every later paragraph. The checks count every `<` that could open a tag and trust no end tag, so
comments and quotes can't mislead them.
"""

import re
from collections import Counter

import msgspec

from hamwise.message.links import MAX_LINKS

MAX_TAGS = 12_000  # in all of a message's pages
MIN_TAGS_OF_A_PAGE = 100  # what a page counts for at least
MAX_ATTRIBUTES = 100  # of one tag
MAX_FORMATTING_ATTRIBUTES = 30  # of one link, font or the like
MAX_ROOT_TAGS = 50  # <html> and <body>, whose attributes all go to one element
MAX_UNCHECKED_BYTES = 100_000  # in all of a message's pages; too few for any number of attributes to take long
MAX_COPIED_BYTES = 100 << 20
NODE_BYTES = 200  # what the parser needs for an element or an attribute

# HTML's white space is not \s, which includes the vertical tab.
_ATTRIBUTE = re.compile(
    rb"(?>[\t\n\f\r /]*+[^\t\n\f\r />][^\t\n\f\r />=]*+"
    rb"""(?:[\t\n\f\r ]*+=[\t\n\f\r ]*+(?:"[^"]*+"|'[^']*+'|[^\t\n\f\r >]*+))?)"""
)
_CROWDED_TAG = re.compile(
    rb"</?[a-zA-Z](?:[^\t\n\f\r />]{100}|[^\t\n\f\r />]*+%s{%d})" % (_ATTRIBUTE.pattern, MAX_ATTRIBUTES)
)
_ROOT_TAG = re.compile(rb"<(?=[bBhH])(?i:body|html)")
_FORMATTING_TAG = re.compile(
    rb"<(?![/!dph]|t[dra]|im|br|sp)(?=((?i:a|b|strong|font|i|em|u|s|small|big|code|nobr|strike|tt)"
    rb"(?=[\s/>])%s{0,%d}+)[\s/]*+([^>]?))" % (_ATTRIBUTE.pattern, MAX_FORMATTING_ATTRIBUTES)
)
_ANY_MARKUP = re.compile(
    rb"<(?:!--(?:-?>|(?>[^-]++|-(?!-!?>))*+(?:--!?>)?)|(?i:(style|script|title)\b(?>[^<]++|<(?!/\1))*+)"
    rb"|(/?[a-zA-Z][^\s/>]*+)(%s*+)[\s/]*+>?|[!?][^>]*+>?)" % _ATTRIBUTE.pattern
)
_TARGET = re.compile(rb"""(?i)[\s/"'](?:href|action)\s*+=\s*+["']?([^\s"'<>]++)""")
_INLINE = frozenset(b"a b i u s em strong font span small big sub sup wbr".split())


class Allowance(msgspec.Struct):
    """What one message's pages may still ask of the parser."""

    tags: int = MAX_TAGS
    unchecked_bytes: int = MAX_UNCHECKED_BYTES

    def admits(self, markup: bytes, tags: int) -> bool:
        """`tags` is the count of its `<`."""
        if max(tags, MIN_TAGS_OF_A_PAGE) > self.tags:
            return False
        self.tags -= max(tags, MIN_TAGS_OF_A_PAGE)
        if len(markup) <= self.unchecked_bytes:
            self.unchecked_bytes -= len(markup)
        elif _CROWDED_TAG.search(markup) or len(_ROOT_TAG.findall(markup)) > MAX_ROOT_TAGS:
            return False
        most = MAX_COPIED_BYTES // (tags + 1)
        return len(markup) * NODE_BYTES // 4 <= most or _copied_bytes(markup) <= most


def _copied_bytes(markup: bytes) -> int:
    """The most that one paragraph can inherit: one link, and three of each other formatting tag (HTML, 13.2.4.3)."""
    total = longest_link = 0
    for (tag, more), count in Counter(_FORMATTING_TAG.findall(markup)).items():
        if more:
            return MAX_COPIED_BYTES
        if tag[0] in b"aA":
            longest_link = max(longest_link, len(tag))
        else:
            total += min(count, 3) * (len(tag) + NODE_BYTES * len(_ATTRIBUTE.findall(tag)))
    return total + longest_link + NODE_BYTES * MAX_FORMATTING_ATTRIBUTES


def flatten(markup: bytes) -> bytes:
    """The same text and links, with no nesting and no styles."""
    links = 0

    def plain(match: re.Match[bytes]) -> bytes:
        nonlocal links
        name = (match[2] or b"").lower()
        if name in (b"a", b"area", b"form", b"base") and links < MAX_LINKS and (target := _TARGET.search(match[3])):
            links += 1
            return b'\0%s href="%s">\0/a>' % (name if name == b"base" else b"a", target[1])
        return b"" if not name or name.lstrip(b"/") in _INLINE else b"\n"

    # NUL stands for the `<` of our own tags, so that no other is left to open one.
    return _ANY_MARKUP.sub(plain, markup.replace(b"\0", b"")).replace(b"<", b"&lt;").replace(b"\0", b"<")
