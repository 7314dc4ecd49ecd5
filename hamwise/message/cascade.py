"""An element's style, from its attributes, the style sheets and its own `style`. Computed only where asked for."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from hamwise.message.css import UNKNOWN, Rule, Style, holds_on_screen, parse_colour, parse_sheet

MAX_STEPS = 50_000  # elements and rules examined in one page
MAX_SELECTORS = 2000
MAX_SELECTOR_CHARACTERS = 200
MAX_CACHED_SHEET = 30_000

_SIMPLE = re.compile(r"[.#]?[\w-]++|\*")
_KEY = re.compile(r"[.#][\w-]++|^[\w-]++")
_BRACKETED = re.compile(r"\[[^\]]*+\]?|\([^()]*+\)")
_DESCENDANT = re.compile(r"(?<![\s>+~])\s++(?![\s>+~]|[^\[\]]*+\])")
_NOT_AT_REST = re.compile(r"::|:(?:hover|active|focus|visited|before|after|first-l)|\([^)]*[\s>+~(]|~.*~")
_SLOW = re.compile(r"~|:(?:has|nth|.*of-type)")  # these look at every sibling of every element
_LINK_STYLE = {"color": (0, 0, 238)}
_CONTROL_STYLE = {"color": UNKNOWN, "font-size": False}
_DEFAULTS = dict.fromkeys(("button", "select", "textarea", "svg"), _CONTROL_STYLE)


class TooManySteps(Exception):
    pass


class Selector(NamedTuple):
    specificity: tuple[int, int, int]
    text: str
    key: str  # a tag, .class or #id that every element it matches has, or *
    style: Style
    is_variant: bool


def _selectors(rules: list[Rule]) -> Iterator[Selector]:
    for rule in rules:
        for text in map(str.strip, rule.selectors.split(",")):
            if _SIMPLE.fullmatch(text):
                key = text if text[0] in ".#" else text.lower()
                yield Selector((text[0] == "#", text[0] == ".", text[0] not in ".#*"), key, key, *rule[1:])
            elif 0 < len(text) <= MAX_SELECTOR_CHARACTERS and not _NOT_AT_REST.search(text):
                bare = _BRACKETED.sub("", text)
                compounds = re.split(r"[\s>+~]+", bare)
                key = ("*", *_KEY.findall(compounds[-1]))[-1]
                classes = bare.count(".") + bare.count(":") + text.count("[")
                specificity = bare.count("#"), classes, sum(it[:1].isalpha() for it in compounds)
                yield Selector(specificity, text, key if key[0] in ".#" else key.lower(), *rule[1:])


@lru_cache(maxsize=64)
def _sheet(text: str, media: str) -> list[Selector]:
    return list(_selectors(parse_sheet(text, holds_on_screen(media))))


def attribute_style(attributes: dict[str, str | None], tag: str | None) -> Style:
    """What HTML's attributes from before CSS say."""
    style: Style = {}
    for name, key in (
        ("bgcolor", "background"),
        ("color" if tag == "font" else "text" if tag == "body" else "", "color"),
    ):
        if value := attributes.get(name):
            value = value[:100].strip().lower()
            style[key] = parse_colour(value) or parse_colour("#" + value) or UNKNOWN
    if attributes.get("background"):
        style["image"] = True
    if "hidden" in attributes:
        style["display"] = True
    if tag == "font" and "size" in attributes:
        style["font-size"] = False
    return style


class Cascade:
    """Its methods raise TooManySteps."""

    def __init__(self, tree: LexborHTMLParser, sheets: list[LexborNode], elements: int) -> None:
        self._tree, self._elements, self._steps = tree, elements, MAX_STEPS
        self.selectors: list[Selector] = []
        self.inline: dict[str | None, Style] = {}  # by the text of the attribute
        self._by_key: dict[str, list[tuple[tuple[int, int, int], int, Selector]]] | None = None
        self._styles: dict[int, Style] = {}
        self._found: dict[str, dict[int, LexborNode]] = {}
        for sheet in sheets:
            text, media = sheet.text(), (sheet.attrs.get("media") or "")[:MAX_SELECTOR_CHARACTERS]
            self.selectors += (_sheet if len(text) < MAX_CACHED_SHEET else _sheet.__wrapped__)(text, media)
        del self.selectors[MAX_SELECTORS:]

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooManySteps

    def style_of(self, node: LexborNode) -> Style:
        """Without what it inherits. The key `variant` says that another screen shows it."""
        style = self._styles.get(node.mem_id)
        if style is None:
            self.spend(1)
            attributes, tag = node.attributes, node.tag or ""
            style = attribute_style(attributes, tag)
            if default := _LINK_STYLE if tag == "a" and "href" in attributes else _DEFAULTS.get(tag):
                style = default | style
            for selector in self._matching(node, tag, attributes) if self.selectors else ():
                if not selector.is_variant:
                    style |= selector.style
                elif any(selector.style.get(key) is False for key in ("display", "visibility", "overflow")):
                    style["variant"] = True
            style |= self.inline.get(attributes.get("style"), {})
            for key in [key for key in style if key[0] == "!"]:
                style[key[1:]] = style[key]
            self._styles[node.mem_id] = style
        return style

    def _matching(self, node: LexborNode, tag: str, attributes: dict[str, str | None]) -> list[Selector]:
        """From the weakest to the strongest."""
        if self._by_key is None:
            self._by_key = {}
            for order, selector in enumerate(self.selectors):
                self._by_key.setdefault(selector.key, []).append((selector.specificity, order, selector))
        keys = ["*", tag, f"#{attributes.get('id')}", *["." + name for name in (attributes.get("class") or "").split()]]
        candidates = [it for key in keys if key in self._by_key for it in self._by_key[key]]
        self.spend(len(candidates) + len(keys) // 10)
        return [it for _, _, it in sorted(candidates) if it.text == it.key or self._matches(node, it.text)]

    def _matches(self, node: LexborNode, selector: str) -> bool:
        """The library matches all but descendant combinators, on which it would take time that nothing bounds."""
        *outer, last = _DESCENDANT.split(selector)
        if not all(map(self._find, outer)) or node.mem_id not in self._find(last):
            return False
        ancestor = node.parent
        while outer and ancestor is not None:
            self.spend(1)
            if ancestor.mem_id in self._find(outer[-1]):
                outer.pop()
            ancestor = ancestor.parent
        return not outer

    def candidates(self, selector: Selector) -> list[LexborNode]:
        """Every element that it matches, and perhaps more."""
        return list(
            self._find(selector.key if selector.key[0] in ".#" else _DESCENDANT.split(selector.text)[-1]).values()
        )

    def _find(self, selector: str) -> dict[int, LexborNode]:
        if selector not in self._found:
            self.spend(self._elements**2 // 1000 if _SLOW.search(selector) else 1 + self._elements // 20)
            try:
                self._found[selector] = {node.mem_id: node for node in self._tree.css(selector)}
            except SelectolaxError:
                self._found[selector] = {}
        return self._found[selector]
