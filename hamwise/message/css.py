"""The little of CSS that decides whether text shows: declarations, and the rules that hold on a desktop screen."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice, starmap
from typing import Any, NamedTuple

from hamwise.message.memo import remembered

SCREEN_PIXELS = 1024
MIN_FONT_PIXELS = 3
MIN_OPACITY = 0.1
OFF_SCREEN_PIXELS = 500
MAX_SHEET_CHARACTERS = 200_000
MAX_NESTED_AT_RULES = 3
MAX_INKS = 2000

Colour = tuple[int, int, int]
# Keys are properties, after `!` if important. Values are true where they hide, except for the two colours.
Style = dict[str, Any]

UNKNOWN = "unknown"  # a colour that can't be told, or an image
CLEAR = "clear"

_COMMENT_OR_STRING = re.compile(r"""/\*(?>[^*]++|\*(?!/))*+(?:\*/)?|"[^"\n]*+"|'[^'\n]*+'|\((?<=url\()[^)]*+""")
_COMMENT = re.compile(r"/\*(?>[^*]++|\*(?!/))*+(?:\*/)?")
_ESCAPE = re.compile(r"\\(?:0{0,4}+([2-7][0-9a-f]) ?|([g-z]))")
# Only those that _facts knows. Sizes and offsets are plentiful, and matter only if they are tiny or negative.
_DECLARATION = re.compile(
    r";\s*+(color|font(?:-size)?|background(?:-color|-image)?|display|visibility|opacity|overflow(?:-[xy])?"
    r"|(?:max-)?(?:height|width)(?=\s*+:\s*+[01.](?![1-9]|00%))|(?:(?:margin-)?(?:left|top)|text-indent)(?=\s*+:\s*+-)"
    r"|clip(?:-path)?|transform|text-shadow|(?:-webkit-)?background-clip)\s*+:\s*+([^;]{1,200}+)"
)
_LENGTH = re.compile(r"([-+]?(?:\d{1,9}+(?:\.\d*+)?|\.\d++))(px|pt|r?em|ex|ch|%|in|cm|mm|pc|v[wh]|)(?![\w.])")
_PIXELS = {"pt": 1.33, "em": 16, "rem": 16, "ex": 8, "ch": 8, "in": 96, "cm": 38, "mm": 3.8, "pc": 16, "vw": 9, "vh": 9}
_HEX_COLOUR = re.compile("#[0-9a-f]{6}")
_WORD = re.compile(r"[#\w-]++(?:\([^()]*+\))?")
_FONT_SIZE = re.compile(r"(?:^| )(0|[\d.]++[a-z%]++)(?=[ /])")
_DISPLAYS = re.compile(r"none|block|inline|flex|grid|table|list-item|contents|flow|initial|inherit|unset|revert")
_NO_AREA = re.compile(r"rect\((?:[ ,]*[01](?:px)?){4} *\)|inset\((?:[5-9]\d|100)%\)|circle\(0\w*\)|.*scale[xy]?\(0[,)]")
_AT_RULE = re.compile(r"@([\w-]++)((?>[^{};@(]++|\([^()@]*+\))*+)(?:;|\{((?>[^{}@]*+\{[^{}]*+\})*+)[^{}@]*+(?:\}|\Z))")
# It starts with a literal, which the regex engine finds many times faster than a choice of words.
_UNUSUAL = re.compile(
    r":(?:(?<=\s:)|(?<=color:)(?<!-color:)\s*+(?!#[0-9ab]|black|inherit|blue|rgb\((?:1[0-8]\d|\d\d?),)"
    r"|(?:(?<=background:)|(?<=nd-color:))\s*+"
    r"(?!#[ef](?:[ef]{2}\b|\w[ef]\w[ef])|white|transparent|none|rgb\(255, ?255, ?255)"
    r"|(?=\s*+[-+0-2.nhcris])(?:(?<=display:)\s*+n|(?<=visibility:)|(?<=opacity:)\s*+(?!1\b)|(?<=clip:)|(?<=-path:)"
    r"|(?<=nsform:)\s*+s|(?:(?<=-size:)|(?<=font:))\s*+(?![12]\d(?:\.\d++)?p)|\s*+-(?:\d\d\d|\d\d[a-oq-z%])"
    r"|(?:(?<=height:)(?<!line-height:)|(?<=width:)(?<!r-width:))\s*+[01.](?!\d))|\s*+#(?:\w{4}|\w{8})\b)"
)
_INK = re.compile(r"color(?<!-color)\s*+:\s*+([^;!}]{1,100}+)")
_MEDIA_WIDTH = re.compile(r"\(\s*+(min|max)-(?:device-)?width\s*+:\s*+([^()]*+)\)")
_LIGHT_MODE = re.compile(r"\(\s*+prefers-color-scheme\s*+:\s*+light\s*+\)")
_ANY_SCREEN = frozenset(("only", "all", "screen", "and"))


class Sheet(NamedTuple):
    """Rules as text, without comments and at-rules."""

    rules: str
    variants: str  # those that hold only on another screen, such as a phone's


def _pixels(value: str, percent: float = 10) -> float | None:
    length = _LENGTH.match(value)
    return float(length[1]) * (percent if length[2] == "%" else _PIXELS.get(length[2], 1)) if length else None


@lru_cache(maxsize=1024)
def parse_colour(value: str, is_background: bool = False) -> Colour | str | None:
    """None if it is no colour."""
    if _HEX_COLOUR.fullmatch(value):  # most are, and the library is slow
        red, green, blue = bytes.fromhex(value[1:])
        return red, green, blue
    from tinycss2.color4 import parse_color  # type: ignore[import-untyped]

    if value.startswith("var("):
        return UNKNOWN
    with suppress(NotImplementedError, ValueError, OverflowError):
        colour = parse_color(value)
        if colour is None or isinstance(colour, str):
            return None
        if colour.alpha < MIN_OPACITY:
            return CLEAR
        if is_background and colour.alpha < 1:  # it mixes with whatever lies behind
            return UNKNOWN
        red, green, blue = (round(255 * min(max(it or 0, 0), 1)) for it in colour.to("srgb").coordinates)
        return red, green, blue
    return UNKNOWN


def _facts(name: str, value: str) -> Style:
    """Nothing for a value that a mail client would pass over."""
    match name:
        case "display" if _DISPLAYS.match(value):
            return {name: value == "none"}
        case "visibility" if value in ("hidden", "collapse", "visible"):
            return {name: value != "visible"}
        case "opacity" if (opacity := _pixels(value, 0.01)) is not None:
            return {name: opacity < MIN_OPACITY}
        case "font" if shorthand := _FONT_SIZE.search(value):
            return _facts("font-size", shorthand[1])
        case "font-size" if (size := _pixels(value, 0.16)) is not None:
            is_relative = value.endswith(("em", "%")) and not value.endswith("rem")
            return {} if size < 0 or (is_relative and size >= MIN_FONT_PIXELS) else {name: size < MIN_FONT_PIXELS}
        case "font-size" if value.endswith(("small", "medium", "large", "initial", ")")):
            return {name: False}
        case "color" if colour := parse_colour(value[:100]):
            return {name: colour}
        case "background" | "background-image" if "url" in value or "gradient(" in value:
            return {"image": True}
        case "background" | "background-color":
            colour = next(filter(None, (parse_colour(word, True) for word in _WORD.findall(value[:100]))), None)
            return {"background": colour} if colour else {}
        case "text-shadow" if value != "none":  # as over an image, any colour may show
            return {"image": True}
        case "background-clip" | "-webkit-background-clip" if value == "text":  # the background paints the letters
            return {"!color": UNKNOWN}
        case "height" | "max-height" | "width" | "max-width" if (size := _pixels(value)) is not None and size <= 1:
            return {name: True}
        case "overflow" | "overflow-x" | "overflow-y":
            return {"overflow": value != "visible"}
        case "left" | "top" | "text-indent" | "margin-left" | "margin-top" if value.startswith("-"):
            return {"off screen": True} if (_pixels(value) or 0) <= -OFF_SCREEN_PIXELS else {}
        case "clip" | "clip-path" | "transform" if _NO_AREA.match(value):
            return {"off screen": True}
    return {}


@lru_cache(maxsize=4096)
def _declaration(name: str, rest: str) -> Style:
    value, _, priority = rest.partition("!")
    style = _facts(name, value.strip())
    return style | {"!" + key: fact for key, fact in style.items()} if priority.strip() == "important" else style


@remembered(1_000_000)  # mail repeats the styles of a few templates
def parse_style(text: str) -> Style:
    text = text.lower()
    if "'" in text or '"' in text or "/" in text or "url(" in text:
        text = _COMMENT_OR_STRING.sub("", text)
    if "\\" in text:
        text = _ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), text)
    style: Style = {}
    for facts in starmap(_declaration, _DECLARATION.findall(";" + text)):
        style |= facts
    return with_priority(style) if "!" in text else style


def with_priority(style: Style) -> Style:
    return style | {key[1:]: fact for key, fact in style.items() if key[0] == "!"}


@lru_cache(maxsize=256)
def holds_on_screen(media: str) -> bool:
    """Whether a list of media queries holds in a desktop's window, in light mode."""
    for query in media.lower().split(","):
        fits = all(
            ((_pixels(width) or 0) <= SCREEN_PIXELS) == (bound == "min") for bound, width in _MEDIA_WIDTH.findall(query)
        )
        words = _LIGHT_MODE.sub("", _MEDIA_WIDTH.sub("", query)).split()
        if (fits and _ANY_SCREEN.issuperset(words[words[:1] == ["not"] :])) != (words[:1] == ["not"]):
            return True
    return False


@remembered(1_000_000)
def split_sheet(text: str) -> Sheet:
    text = text[:MAX_SHEET_CHARACTERS].replace("<!--", "").replace("-->", "")
    if "/*" in text:
        text = _COMMENT.sub("", text)
    variants = []

    def unwrap(at_rule: re.Match[str]) -> str:
        name, query, rules = at_rule.groups("")
        if name.lower() == "layer" or (name.lower() == "supports" and "not" not in query.lower().split()):
            return rules
        if name.lower() == "media":
            if holds_on_screen(query[:300]):
                return rules
            variants.append(rules)
        return ""

    for _ in range(MAX_NESTED_AT_RULES):  # the innermost go first
        if "@" in text:
            text = _AT_RULE.sub(unwrap, text)
    return Sheet(text, "".join(variants))


def rules_in(text: str) -> list[tuple[str, str]]:
    """The selectors and the declarations of each."""
    return [(selectors, body) for selectors, _, body in [rule.partition("{") for rule in text.split("}")] if body]


def has_bearing(declarations: str) -> bool:
    """Whether any of them may bear on what shows."""
    return "\\" in declarations or "/*" in declarations or bool(_DECLARATION.search(";" + declarations.lower()))


@remembered(1_000_000)
def may_hide(declarations: str) -> bool:
    """A quick look, which errs towards yes. Of colours it knows that light text and dark backgrounds are unusual."""
    text = declarations.lower()
    return bool(_UNUSUAL.search(text)) or "\\" in text or "/*" in text


def inks_in(text: str) -> set[Colour | str | None]:
    """The colours that declarations anywhere in it give to text."""
    return set(map(parse_colour, islice(dict.fromkeys(_INK.findall(text.lower())), MAX_INKS)))
