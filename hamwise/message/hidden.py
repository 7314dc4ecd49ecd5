"""Take out of a page the text that a mail client wouldn't show.

Computing every element's style would take several times as long as parsing. So only elements with an unusual
declaration are examined, first by their attributes alone, and with the style sheets only if their text seems hidden.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import repeat
from operator import sub
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from hamwise.message.cascade import Cascade, TooManySteps, attribute_style
from hamwise.message.css import CLEAR, UNKNOWN, Colour, Style, inks_in, may_hide, parse_style

MIN_CONTRAST = 24  # of 255, in the channel that differs most
MAX_PREVIEW_CHARACTERS = 200  # letters and digits
STEPS_OF_A_STYLE = 10  # for each different one, which may have to be parsed
MAX_COMPARED_INKS = 50
LIGHT = 0xE0  # in every channel
MAX_DEPTH = 50  # to which a hidden element is looked for around another

WHITE, BLACK = (255, 255, 255), (0, 0, 0)

_SIZES = "height", "max-height", "width", "max-width"
_HIDING = frozenset((key, True) for key in ("display", "opacity", "off screen", *_SIZES))
_INITIAL = {"font-size": False, "visibility": False, "color": BLACK, "background": WHITE}
_ALL = "all"
_OLD_ATTRIBUTES = frozenset(("bgcolor", "background", "color", "text", "size"))
# Colours are many, so the commonest harmless ones are left out. Black text is always reckoned with.
_OLD_SELECTOR = '[bgcolor]:not([bgcolor="#ffffff" i]),[color]:not([color="#000000"]),[hidden],body[text]'
_UNSHOWN = "style", "script", "title"
_PADDING = re.compile(r"[\W\u115f\u1160\u3164\uffa0]+")
_WORD = re.compile(r"[^\W_\u115f\u1160\u3164\uffa0]")  # Hangul's fillers count as letters


@lru_cache(maxsize=4096)
def _blends(ink: Colour | str, paper: Colour | str) -> bool:
    if isinstance(ink, str) or isinstance(paper, str):
        return ink == CLEAR
    return all(abs(difference) < MIN_CONTRAST for difference in map(sub, ink, paper))


def _hides_all(style: Style) -> bool:
    """Whether nothing inside the element can show, whatever its own style."""
    get = style.get
    return bool(get("display") or get("opacity") or get("off screen") or (get("overflow") and any(map(get, _SIZES))))


class _Inheritance:
    """What elements inherit, given a way to find their own styles."""

    def __init__(self, style_of: Callable[[LexborNode], Style]) -> None:
        self._style_of = style_of
        self._known: dict[str, dict[int, Any]] = {"font-size": {}, "visibility": {}, "color": {}, "background": {}}

    def value(self, element: LexborNode | None, key: str) -> Any:
        known, path, value = self._known[key], [], None
        while element is not None and (value := known.get(place := element.mem_id)) is None:
            path.append(place)
            style = self._style_of(element)
            value = style.get(key)
            if key == "background":
                value = UNKNOWN if "image" in style else None if value == CLEAR else value
            if value is not None:
                break
            element = element.parent
        if value is None:
            value = _INITIAL[key]
        for place in path:
            known[place] = value
        return value

    def hides_text(self, element: LexborNode, key: str) -> bool:
        if key in ("color", "background"):
            return _blends(self.value(element, "color"), self.value(element, "background"))
        return bool(self.value(element, key))


def _rough_style(cascade: Cascade, node: LexborNode) -> Style:
    attributes = node.attributes
    if (classes := attributes.get("class")) and cascade.has_named_class(classes):
        return cascade.style_of(node)
    style = parse_style(attributes.get("style") or "")
    return style if _OLD_ATTRIBUTES.isdisjoint(attributes) else attribute_style(attributes, node.tag) | style


class _Search:
    def __init__(self, tree: LexborHTMLParser, cascade: Cascade) -> None:
        self._tree, self._cascade = tree, cascade
        # Nothing here may refer back to self: a cycle would keep the page's tree until the next collection.
        self._rough = _Inheritance(partial(_rough_style, cascade))
        self._exact = _Inheritance(lambda node: cascade.style_of(node) if node.is_element_node else {})
        self._inline: dict[int, str] = {}  # each element's style attribute
        self._texts: set[str] = set()  # the different ones
        self._old: list[tuple[LexborNode, Style]] = []  # elements with attributes from before CSS
        self.hidden: dict[int, LexborNode] = {}  # elements and texts

    def run(self) -> None:
        nodes = self._tree.css("[style]")
        self._inline = {node.mem_id: node.attrs["style"] or "" for node in nodes}
        self._texts = set(self._inline.values())
        self._cascade.spend(STEPS_OF_A_STYLE * len(self._texts))
        self._old = [(it, attribute_style(it.attributes, it.tag)) for it in self._tree.css(_OLD_SELECTOR)]
        unusual = {text: keys for text in filter(may_hide, self._texts) if (keys := self._means(parse_style(text)))}
        for node, text in zip(nodes, self._inline.values(), strict=True) if unusual else ():
            if text in unusual:
                self._examine(node, unusual[text], self._rough)
        for node, style in self._old:
            if keys := self._means(style):
                self._examine(node, keys, self._rough)
        for node in self._cascade.suspects(self._means):
            if node.first_child is not None:
                self._examine(node, self._means(self._cascade.style_of(node)), self._exact)

    def _means(self, style: Style) -> list[str]:
        """The inherited properties by which it may hide text, after _ALL if it may hide its element."""
        # A size of nothing hides only with `overflow`, which may come from another rule.
        keys = [] if _HIDING.isdisjoint(style.items()) else [_ALL]
        if style.get("font-size"):
            keys.append("font-size")
        if style.get("visibility"):
            keys.append("visibility")
        # Text that blends with its background is light, or else the background isn't.
        if (ink := style.get("color")) and ink != UNKNOWN and (ink == CLEAR or min(ink) > LIGHT - MIN_CONTRAST):
            keys.append("color")
        paper = style.get("background")
        if isinstance(paper, tuple) and min(paper) < LIGHT and any(map(_blends, self._inks, repeat(paper))):
            keys.append("background")
        return keys

    @cached_property
    def _inks(self) -> list[Colour]:
        inks = {style.get("color") for _, style in self._old} | inks_in(";".join([*self._texts, self._cascade.text]))
        return [BLACK, *[ink for ink in inks if isinstance(ink, tuple)][:MAX_COMPARED_INKS]]

    def _examine(self, node: LexborNode, keys: list[str], first: _Inheritance) -> None:
        if node.first_child is None:
            return
        for key in keys:
            if key != _ALL:
                self._examine_texts(node, key, first)
            elif _hides_all(self._cascade.style_of(node)):
                self.hidden[node.mem_id] = node
                return

    def _examine_texts(self, top: LexborNode, key: str, first: _Inheritance) -> None:
        """Newsletters set size zero or white on a wrapper and undo it inside, so each text is judged by itself."""
        elements = [top]
        for element in elements:
            for child in element.iter(True, True):  # with text, unless it is blank
                if child.is_text_node:
                    seems_hidden = _WORD.search(child.text_content or "") and first.hides_text(element, key)
                    if seems_hidden and element.tag not in _UNSHOWN and self._exact.hides_text(element, key):
                        self.hidden[child.mem_id] = child
                elif child.first_child is not None:
                    style = self._inline.get(child.mem_id)
                    if not (style and key in style and parse_style(style).get(key) not in (None, CLEAR)):
                        elements.append(child)
        self._cascade.spend(len(elements))


def take_out_hidden(tree: LexborHTMLParser, sheets: list[LexborNode], tags: int) -> list[str]:
    """Gives the hidden texts, apart from a preview line and from variants for other screens.

    Past the limit on steps, text counts as visible.
    """
    cascade = Cascade(tree, sheets, tags)
    search = _Search(tree, cascade)
    with suppress(TooManySteps):
        search.run()
    if not search.hidden:
        return []
    for node in tree.css(",".join(_UNSHOWN)):  # what they hold is no text, though Outlook hides them all the same
        if code := node.first_child:
            code.decompose(recursive=False)
    outermost = [it for it in search.hidden.values() if it.tag != "html" and not _is_inside(it, search.hidden)]
    texts = {node.mem_id: text for node in outermost if _WORD.search(text := node.text())}
    if texts:
        leading = [place for place in _before_any_word(tree, search.hidden) if place in texts]
        preview = "".join([texts[place] for place in leading])
        if (
            len(preview) <= MAX_PREVIEW_CHARACTERS
            or len(_PADDING.sub("", preview, 2 * MAX_PREVIEW_CHARACTERS)) <= MAX_PREVIEW_CHARACTERS
        ):
            for place in leading:
                del texts[place]
    with suppress(TooManySteps):
        texts = {
            place: text
            for place, text in texts.items()
            if search.hidden[place].is_text_node or not cascade.is_variant(search.hidden[place])
        }
    for node in outermost:
        node.decompose(recursive=False)
    return list(texts.values())


def _is_inside(node: LexborNode, hidden: dict[int, LexborNode]) -> bool:
    parent = node.parent
    for _ in range(MAX_DEPTH):
        if parent is None or parent.mem_id in hidden:
            break
        parent = parent.parent
    return parent is not None and parent.mem_id in hidden


def _before_any_word(tree: LexborHTMLParser, hidden: dict[int, LexborNode]) -> list[int]:
    """The hidden nodes that come before the first visible word: a mail client shows them beside the subject."""
    found: list[int] = []
    nodes = [tree.body] if tree.body else []
    while nodes and len(found) < len(hidden):
        node = nodes.pop()
        if node.mem_id in hidden:
            found.append(node.mem_id)
        elif node.is_text_node and _WORD.search(node.text_content or ""):
            break
        else:
            nodes += reversed(list(node.iter(include_text=True, skip_empty=True)))
    return found
