"""An element's style, from its attributes, the style sheets and its own `style`. Computed only where asked for."""

import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from hamwise.message.css import (
    UNKNOWN,
    Style,
    has_bearing,
    holds_on_screen,
    may_hide,
    parse_colour,
    parse_style,
    rules_in,
    split_sheet,
    with_priority,
)
from hamwise.message.memo import remembered

MAX_STEPS = 50_000  # elements and rules examined in one page
MAX_RULES = 2000
MAX_SELECTOR_CHARACTERS = 200
MAX_GROUP_CHARACTERS = 2000  # of a list of selectors

_COMBINATOR = re.compile(r"[\s>+~]+")
_SIBLING = re.compile("[+~]")
_VALID_KEY = re.compile(r"[.#]?-?[a-zA-Z_\x80-\U0010ffff][\w-]*+|\*")
_KEY = re.compile(r"[.#][\w-]++|^[\w-]++")
_BRACKETED = re.compile(r"\[[^\]]*+\]?|\([^()]*+\)")
_DESCENDANT = re.compile(r"(?<![\s>+~])\s++(?![\s>+~]|[^\[\]]*+\])")
_NOT_AT_REST = re.compile(r"::|:(?:hover|active|focus|visited|before|after|first-l)|\([^)]*[\s>+~(]|~.*~")
_SLOW = re.compile(r"~|:(?:has|nth|.*of-type)")  # these look at every sibling of every element
_LINK_STYLE = {"color": (0, 0, 238)}
_CONTROL_STYLE = {"color": UNKNOWN, "font-size": False}
_DEFAULTS = dict.fromkeys(("button", "select", "textarea", "svg"), _CONTROL_STYLE)

Attributes = dict[str, str | None]  # a node's `attrs` would raise and catch an exception for each that it lacks

_chains = lru_cache(maxsize=1024)(_DESCENDANT.split)


class TooManySteps(Exception):
    pass


class Selector(NamedTuple):
    specificity: tuple[int, int, int]
    text: str
    key: str  # a tag, .class or #id that every element it matches has, or *
    outline: str  # the key, below that of an ancestor if it asks for one; empty if it isn't valid


def _key(compound: str) -> str:
    key: str = ("*", *_KEY.findall(compound))[-1]
    return key if key[0] in ".#" else key.lower()


@remembered(200_000)
def _selectors(group: str) -> list[Selector]:
    found = []
    for text in map(str.strip, group.split(",")):
        if 0 < len(text) <= MAX_SELECTOR_CHARACTERS and not _NOT_AT_REST.search(text):
            bare = _BRACKETED.sub("", text)
            compounds = _COMBINATOR.split(bare)
            key = _key(compounds[-1])
            outline = [_key(compounds[0]), key] if len(compounds) > 1 and not _SIBLING.search(bare) else [key]
            classes = bare.count(".") + bare.count(":") + text.count("[")
            specificity = bare.count("#"), classes, sum([it[:1].isalpha() for it in compounds])
            found.append(Selector(specificity, text, key, " ".join(outline) * all(map(_VALID_KEY.fullmatch, outline))))
    return found


class _Rules:
    """Indexed by what an element must have to match."""

    def __init__(self, text: str) -> None:
        self._rules = [(group[:MAX_GROUP_CHARACTERS], it) for group, it in rules_in(text)[:MAX_RULES]]

    @cached_property
    def unusual(self) -> list[tuple[list[Selector], Style]]:
        return [(_selectors(group), parse_style(it)) for group, it in self._rules if may_hide(it)]

    @cached_property
    def by_key(self) -> dict[str, list[tuple[Selector, int, str]]]:
        index: dict[str, list[tuple[Selector, int, str]]] = {}
        for order, (group, declarations) in enumerate(self._rules):
            for selector in _selectors(group) if has_bearing(declarations) else ():
                index.setdefault(selector.key, []).append((selector, order, declarations))
        return index


_rules = remembered(200_000)(_Rules)


@remembered(100_000)
def _old_colour(value: str) -> object:
    value = value[:100].strip().lower()
    return parse_colour(value) or parse_colour("#" + value) or UNKNOWN


def attribute_style(attributes: Attributes, tag: str | None) -> Style:
    """What HTML's attributes from before CSS say."""
    style: Style = {}
    if value := attributes.get("bgcolor"):
        style["background"] = _old_colour(value)
    if value := attributes.get("color" if tag == "font" else "text" if tag == "body" else ""):
        style["color"] = _old_colour(value)
    if attributes.get("background"):
        style["image"] = True
    if "hidden" in attributes:
        style["display"] = True
    if tag == "font" and "size" in attributes:
        style["font-size"] = False
    return style


class Cascade:
    """Its methods raise TooManySteps."""

    def __init__(self, tree: LexborHTMLParser, sheets: list[LexborNode], tags: int) -> None:
        self._tree, self._tags, self._steps = tree, tags, MAX_STEPS
        self._styles: dict[int, Style] = {}
        self._found: dict[str, dict[int, LexborNode]] = {}
        self.text = self._variants = ""
        for node in sheets[:MAX_RULES]:
            sheet = split_sheet(node.text())
            if holds_on_screen((node.attributes.get("media") or "")[:MAX_SELECTOR_CHARACTERS]):
                self.text += sheet.rules + "}"
                self._variants += sheet.variants
            else:
                self._variants += sheet.rules + sheet.variants
        self._rules = _rules(self.text)

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooManySteps

    def style_of(self, node: LexborNode) -> Style:
        """Without what it inherits."""
        style = self._styles.get(node.mem_id)
        if style is None:
            attributes, tag = node.attributes, node.tag or ""
            style = attribute_style(attributes, tag)
            if default := _LINK_STYLE if tag == "a" and "href" in attributes else _DEFAULTS.get(tag):
                style = default | style
            for declarations in self._matching(node, attributes, self._rules):
                style |= parse_style(declarations)
            style |= parse_style(attributes.get("style") or "")
            self._styles[node.mem_id] = style = with_priority(style)
        return style

    def is_variant(self, node: LexborNode) -> bool:
        """Whether a rule for another screen shows it."""
        styles = map(parse_style, self._matching(node, node.attributes, self._variant_rules))
        return any(style.get(key) is False for style in styles for key in ("display", "visibility", "overflow"))

    @cached_property
    def _variant_rules(self) -> _Rules:
        return _rules(self._variants)

    def has_named_class(self, classes: str) -> bool:
        """Whether some rule names one of these."""
        return bool(self._rules.by_key) and any(f".{name}" in self._rules.by_key for name in classes.split())

    def _matching(self, node: LexborNode, attributes: Attributes, rules: _Rules) -> list[str]:
        """Their declarations, from the weakest to the strongest."""
        if not (by_key := rules.by_key):
            return []
        keys, matches = ["*", node.tag or "", f"#{attributes.get('id')}"], []
        if classes := attributes.get("class"):
            keys += ["." + it for it in classes.split()]
        for key in filter(by_key.__contains__, keys):
            self.spend(len(by_key[key]))
            for selector, order, declarations in by_key[key]:
                if selector.text == key or self._matches(node, selector.text):
                    matches.append((selector.specificity, order, declarations))
        return [declarations for _, _, declarations in sorted(matches)]

    def _matches(self, node: LexborNode, selector: str) -> bool:
        """The library matches all but descendant combinators, on which it would take time that nothing bounds."""
        *outer, last = _chains(selector)
        if not all(map(self._find, outer)) or node.mem_id not in self._find(last):
            return False
        ancestor = node.parent
        while outer and ancestor is not None:
            self.spend(1)
            if ancestor.mem_id in self._find(outer[-1]):
                outer.pop()
            ancestor = ancestor.parent
        return not outer

    def suspects(self, is_suspect: Callable[[Style], object]) -> list[LexborNode]:
        """Every element that a suspect rule matches, and perhaps more, in one pass over the page."""
        if not self._rules.unusual:
            return []
        outlines = {it.outline for group, style in self._rules.unusual if is_suspect(style) for it in group}
        outlines.discard("")
        self.spend(sum(self._tags**2 // 20_000 if " " in it else self._tags // 200 for it in outlines))
        try:
            return self._tree.css(",".join(outlines)) if outlines else []
        except SelectolaxError:
            return []

    def _find(self, selector: str) -> dict[int, LexborNode]:
        if selector not in self._found:
            self.spend(self._tags**2 // 2000 if _SLOW.search(selector) else 1 + self._tags // 50)
            try:
                self._found[selector] = {node.mem_id: node for node in self._tree.css(selector)}
            except SelectolaxError:
                self._found[selector] = {}
        return self._found[selector]
