"""The little of CSS that decides whether text shows: declarations, and the rules that hold on a desktop screen."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

SCREEN_PIXELS = 1024
MIN_FONT_PIXELS = 3
MIN_OPACITY = 0.1
OFF_SCREEN_PIXELS = 500
MAX_SHEET_CHARACTERS = 200_000
MAX_CACHED_CHARACTERS = 300

Colour = tuple[int, int, int]
# Keys are properties, after `!` if important. Values are true where they hide, except for the two colours.
Style = dict[str, Any]

UNKNOWN = "unknown"  # a colour that can't be told, or an image
CLEAR = "clear"

_COMMENT_OR_STRING = re.compile(r"""/\*(?>[^*]++|\*(?!/))*+(?:\*/)?|"[^"\n]*+"|'[^'\n]*+'|(?<=url\()[^)]*+""")
_COMMENT = re.compile(r"/\*(?>[^*]++|\*(?!/))*+(?:\*/)?|<!--|-->")
_ESCAPE = re.compile(r"\\(?:0{0,4}+([2-7][0-9a-f]) ?|([g-z]))")
_LENGTH = re.compile(r"([-+]?(?:\d{1,9}+(?:\.\d*+)?|\.\d++))(px|pt|r?em|ex|ch|%|in|cm|mm|pc|v[wh]|)(?![\w.])")
_PIXELS = {"pt": 1.33, "em": 16, "rem": 16, "ex": 8, "ch": 8, "in": 96, "cm": 38, "mm": 3.8, "pc": 16, "vw": 9, "vh": 9}
_WORD = re.compile(r"[#\w-]++(?:\([^()]*+\))?")
_FONT_SIZE = re.compile(r"(?:^| )(0|[\d.]++[a-z%]++)(?=[ /])")
_DISPLAYS = re.compile(r"none|block|inline|flex|grid|table|list-item|contents|flow|initial|inherit|unset|revert")
_NO_AREA = re.compile(r"rect\((?:[ ,]*[01](?:px)?){4} *\)|inset\((?:[5-9]\d|100)%\)|circle\(0\w*\)|.*scale[xy]?\(0[,)]")
_BRACE = re.compile(r"([^{}]*+)(?:\{([^{}]*+)\}|(\{)|\}|\Z)")
_MEDIA_WIDTH = re.compile(r"\(\s*+(min|max)-(?:device-)?width\s*+:\s*+([^()]*+)\)")
_ANY_SCREEN = frozenset(("only", "all", "screen", "and"))


class Rule(NamedTuple):
    selectors: str
    style: Style
    is_variant: bool  # holds only on another screen, such as a phone's


def _pixels(value: str, percent: float = 10) -> float | None:
    length = _LENGTH.match(value)
    return float(length[1]) * (percent if length[2] == "%" else _PIXELS.get(length[2], 1)) if length else None


@lru_cache(maxsize=1024)
def parse_colour(value: str) -> Colour | str | None:
    """None if it is no colour."""
    from tinycss2.color4 import parse_color

    if value.startswith("var("):
        return UNKNOWN
    with suppress(NotImplementedError, ValueError, OverflowError):
        colour = parse_color(value)
        if colour is None or isinstance(colour, str):
            return None
        if colour.alpha < MIN_OPACITY:
            return CLEAR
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
        case "background" | "background-image" if "url(" in value or "gradient(" in value:
            return {"image": True}
        case "background" | "background-color":
            colour = next(filter(None, map(parse_colour, _WORD.findall(value[:100]))), None)
            return {"background": colour} if colour else {}
        case "height" | "max-height" | "width" | "max-width" if (size := _pixels(value)) is not None and size <= 1:
            return {name: True}
        case "overflow" | "overflow-x" | "overflow-y":
            return {"overflow": value != "visible"}
        case "left" | "top" | "text-indent" | "margin-left" | "margin-top" if value.startswith("-"):
            return {"off screen": True} if (_pixels(value) or 0) <= -OFF_SCREEN_PIXELS else {}
        case "clip" | "clip-path" | "transform" if _NO_AREA.match(value):
            return {"off screen": True}
    return {}


class _Declarations(dict[str, Style]):
    """Mail repeats a few thousand declarations without end, so most are looked up and not parsed."""

    def __missing__(self, declaration: str) -> Style:
        name, _, value = _ESCAPE.sub(_unescape, declaration.lower()).partition(":")
        value, _, priority = value.partition("!")
        style = _facts(name.strip(), value.strip())
        if priority.strip() == "important":
            style |= {"!" + key: fact for key, fact in style.items()}
        if len(self) > 5000:
            self.clear()
        if len(declaration) < MAX_CACHED_CHARACTERS:
            self[declaration] = style
        return style


def _unescape(escape: re.Match[str]) -> str:
    return escape[2] or chr(int(escape[1], 16))


_DECLARATIONS = _Declarations()


def parse_style(text: str) -> Style:
    if "'" in text or '"' in text or "/" in text:
        text = _COMMENT_OR_STRING.sub("", text)
    style: Style = {}
    for facts in filter(None, map(_DECLARATIONS.__getitem__, text.split(";"))):
        style |= facts
    return style


def holds_on_screen(media: str) -> bool:
    """Whether a list of media queries holds in a desktop's window, in light mode."""
    for query in media.lower().split(","):
        fits = all(
            (SCREEN_PIXELS >= (_pixels(width) or 0)) == (bound == "min") for bound, width in _MEDIA_WIDTH.findall(query)
        )
        words = _MEDIA_WIDTH.sub("", query).split()
        if (fits and _ANY_SCREEN.issuperset(words[words[:1] == ["not"] :])) != (words[:1] == ["not"]):
            return True
    return False


def parse_sheet(text: str, holds: bool = True) -> list[Rule]:
    """Those of its rules that bear on whether text shows, in order."""
    rules = []
    enclosing: list[bool | None] = [holds]  # None inside what isn't rules for the page, such as @keyframes
    for prelude, declarations, opens in _BRACE.findall(_COMMENT.sub("", text[:MAX_SHEET_CHARACTERS])):
        if declarations:
            if enclosing[-1] is not None and (style := parse_style(declarations)):
                rules.append(Rule(prelude.rpartition(";")[2].strip(), style, not enclosing[-1]))
        elif opens:
            prelude = prelude.rpartition(";")[2].strip().lower()
            is_media = prelude.startswith("@media")
            enclosing.append(enclosing[-1] and holds_on_screen(prelude[6:]) if is_media else None)
        elif len(enclosing) > 1 and not prelude.strip():
            enclosing.pop()
    return rules
