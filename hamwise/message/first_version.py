"""A message's subject and text as release 0.1.0 read them, faults included. Never improve this module.

That release signed their start in X-Hamwise, and such mail is still in mailboxes. The stored identities of messages
hash its decoding of the subject.
"""

import codecs
import html
import re
from functools import lru_cache
from itertools import islice

import webencodings

from hamwise.message.charsets import UUENCODINGS, decode_header
from hamwise.message.mime import MAX_FIELD_BYTES, Values, split_parts, within_limit

_MAX_STEPS = 20_000

_MAIL_LABELS = {
    "ascii": "utf-8", "us-ascii": "utf-8", "utf-7": "utf-7", "hz-gb-2312": "hz", "iso-2022-kr": "iso2022_kr",
    "cp850": "cp850", "cp932": "cp932", "cp936": "gb18030", "cp949": "cp949", "cp950": "cp950",
    "latin-1": "cp1252", "euc_jp": "euc_jp", "euc_kr": "cp949", "big5_tw": "big5hkscs", "eucgb2312_cn": "gb18030",
}  # fmt: skip
_WIDER_CODECS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext", "replacement": "utf-8"}

_META_CHARSET = re.compile(rb"""<meta[^<>]{0,200}?charset=["']?([\w-]++)""", re.IGNORECASE)
_UNSHOWN = re.compile(
    rb"<(?:!--(?:-?>|(?>[^-]++|-(?!-!?>))*+(?:--!?>)?)|(?=[sStT][tTcCiI])(?i:(style|script|title)\b"
    rb"((?>[^<]++|<(?!/\1))*+)))"
)
_BLOCK_TAGS = re.compile(
    rb"</?(?:p|div|br|t[rdh]|table|li|[uod]l|d[dt]|h[1-6r]|blockquote|pre|center|section|option)\b[^>]*+>?"
    rb"(?>\s*+<[a-z/][^>]*+>?)*+",
    re.IGNORECASE,
)
_TAG = re.compile(rb"<[a-zA-Z/!?][^>]*+>?")
_TAG_NAME = re.compile(rb"<(/?)([a-z][a-z0-9]*+)")
_VOID_TAGS = frozenset(b"area br col hr img input link meta wbr".split())
_ENTITY = re.compile(r"(&#?\w{1,32}+;?)")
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


def read_as_first_version(values: Values, body: bytes) -> tuple[str, str]:
    """The decoded subject, with any filter's tag still in it, and the text."""
    parts = split_parts(values, body)
    charset = next((part.headers.charset for part in parts if part.headers.charset), b"")
    readable = [it for it in parts if it.inner or it.headers.kind.startswith(("text/", "message/delivery-status"))]
    readable.sort(key=lambda part: not part.inner and part.headers.is_attachment)
    texts, shown_as_html = [], set()
    for part, cut in reversed(list(within_limit(readable))):
        if part.inner:
            texts.append(first_version_subject(part.inner, charset))
            continue
        data = cut or (part.source if part.headers.encoding in UUENCODINGS else part.content())
        label = part.headers.charset
        if part.headers.kind == "text/html":
            if not label and (meta := _META_CHARSET.search(data, 0, 2048)):
                label, charset = meta[1], charset or meta[1]
            texts.append(_page_text(_decode(data, label)))
            if part.alternatives and texts[-1].strip():
                shown_as_html.add(part.alternatives)
        elif part.alternatives not in shown_as_html:
            texts.append(_decode(data, label))
    return first_version_subject(values, charset), "\n".join(reversed(texts))


def first_version_subject(values: Values, charset: bytes) -> str:
    """The subject alone, which is quick. `charset` is Content's."""
    return decode_header(values.get(b"subject", b"")[:MAX_FIELD_BYTES], charset, _decode)


@lru_cache(maxsize=256)
def _codec(label: bytes) -> codecs.CodecInfo:
    name = label.decode("ascii", "ignore").strip().lower().partition("*")[0]
    if name in _MAIL_LABELS:
        return codecs.lookup(_MAIL_LABELS[name])
    encoding = webencodings.lookup(name) or webencodings.UTF8
    codec: codecs.CodecInfo = encoding.codec_info
    return codecs.lookup(_WIDER_CODECS[encoding.name]) if encoding.name in _WIDER_CODECS else codec


def _decode(data: bytes, label: bytes) -> str:
    codec = _codec(label[:64])
    text = codec.decode(data, "replace")[0]
    return text.encode(errors="replace").decode() if codec.name == "utf-7" else text


def _page_text(source: str) -> str:
    pieces = _UNSHOWN.split(source.encode())
    styles = b"".join([sheet.partition(b"@media")[0] for sheet in pieces[2::3] if sheet]).lower()
    shown = _without_hidden(b"".join(pieces[::3]), styles)
    text = _TAG.sub(b"", _BLOCK_TAGS.sub(b"\n", shown)).replace(b"&nbsp;", b" ").decode()
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _hiding_places(lowered: bytes, styles: bytes) -> list[tuple[int, str]]:
    """The offsets of styles and attributes that may hide their element, and the means where it can be overridden."""
    patterns = [_HIDING_STYLE, *(pattern for sign, pattern in _HIDING_ATTRIBUTES.items() if sign in lowered)]
    places = [(it.start(), it.lastgroup or "") for one in patterns for it in islice(one.finditer(lowered), _MAX_STEPS)]
    if any(means == "white" for _, means in places) and _BACKGROUND.search(lowered):
        places = [place for place in places if place[1] != "white"]
    if (b"display" in styles or b"visibility" in styles) and (names := set(_HIDING_RULE.findall(styles))):
        attributes = islice(_NAMING_ATTRIBUTE.finditer(lowered), _MAX_STEPS)
        places += [(match.start(), "") for match in attributes if not names.isdisjoint(match[1].split())]
    return sorted(places)


def _without_hidden(markup: bytes, styles: bytes) -> bytes:
    lowered = markup.lower()
    shown = []
    done, steps, rereading = 0, _MAX_STEPS, 8 * len(markup)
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
            done = end
    return b"".join([*shown, markup[done:]])
