"""Take out of a page the text that a mail client wouldn't show.

Computing every element's style would take several times as long as parsing. So the declarations are looked at first,
and only the elements that bear a suspect one are examined.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from hamwise.message.cascade import Cascade, TooManySteps, attribute_style
from hamwise.message.css import CLEAR, UNKNOWN, Colour, Style, parse_style
from hamwise.message.normalise import condense

MIN_CONTRAST = 24  # of 255, in the channel that differs most
MAX_PREVIEW_CHARACTERS = 250
MAX_COLOURS = 100

WHITE, BLACK = (255, 255, 255), (0, 0, 0)

_SIZES = "height", "max-height", "width", "max-width"
_WORD = re.compile(r"[^\W_\u115f\u1160\u3164\uffa0]")  # Hangul's fillers count as letters


@lru_cache(maxsize=4096)
def _blends(ink: Colour | str, paper: Colour | str) -> bool:
    if isinstance(ink, str) or isinstance(paper, str):
        return ink == CLEAR
    return max(abs(one - other) for one, other in zip(ink, paper, strict=True)) < MIN_CONTRAST


def _hides_all(style: Style) -> bool:
    """Whether nothing inside the element can show, whatever its own style."""
    get = style.get
    return bool(get("display") or get("opacity") or get("off screen") or (get("overflow") and any(map(get, _SIZES))))


class _Search:
    def __init__(self, tree: LexborHTMLParser, sheets: list[LexborNode], elements: int) -> None:
        self._tree, self._cascade = tree, Cascade(tree, sheets, elements)
        self._inherited: dict[tuple[int, str], Any] = {}
        self.hidden: dict[int, LexborNode] = {}  # elements and texts
        self.variants: set[int] = set()

    def run(self) -> None:
        for node, key in self._suspects():
            if node.mem_id in self.hidden or node.first_child is None:
                continue
            if key:
                self._examine_texts(node, key)
            elif _hides_all(style := self._cascade.style_of(node)):
                self.hidden[node.mem_id] = node
                if "variant" in style:
                    self.variants.add(node.mem_id)

    def _suspects(self) -> Iterator[tuple[LexborNode, str]]:
        """Elements that may hide text, each with the inherited property by which, or with none if it hides all."""
        cascade = self._cascade
        bearers: dict[str | None, list[LexborNode]] = {}
        for node in self._tree.css("[style]"):
            bearers.setdefault(node.attrs["style"], []).append(node)
        cascade.inline = {text: parse_style(text or "") for text in bearers}
        sources: list[tuple[Style, Any]] = [(style, bearers[text]) for text, style in cascade.inline.items() if style]
        for node in self._tree.css("[bgcolor],[color],[hidden],[text]"):
            sources.append((attribute_style(node.attributes, node.tag), [node]))
        sources += [(it.style, it) for it in cascade.selectors if not it.is_variant]
        inks = [BLACK, *{style["color"]: 0 for style, _ in sources if "color" in style}][:MAX_COLOURS]
        for style, source in sources:
            for key in _suspect_properties(style, inks):
                for node in source if isinstance(source, list) else cascade.candidates(source):
                    yield node, key

    def _examine_texts(self, top: LexborNode, key: str) -> None:
        """Newsletters set size zero or white on a wrapper and undo it inside, so each text is judged by itself."""
        elements = [top]
        while elements:
            element = elements.pop()
            for child in element.iter(include_text=True, skip_empty=True):
                self._cascade.spend(1)
                if child.is_text_node:
                    if _WORD.search(child.text_content or "") and self._is_unseen(element, key):
                        self.hidden[child.mem_id] = child
                elif child.first_child is not None and self._passes_on(child, key):
                    elements.append(child)

    def _passes_on(self, element: LexborNode, key: str) -> bool:
        # An element's own style nearly always decides, and is known already.
        own = self._cascade.inline.get(element.attrs.get("style"))
        return not (own and key in own) and key not in self._cascade.style_of(element)

    def _is_unseen(self, element: LexborNode, key: str) -> bool:
        if key in ("font-size", "visibility"):
            return bool(self._inherit(element, key))
        return _blends(self._inherit(element, "color") or BLACK, self._inherit(element, "background") or WHITE)

    def _inherit(self, element: LexborNode | None, key: str) -> Any:
        path, value = [], None
        while element is not None and element.is_element_node:
            if (place := (element.mem_id, key)) in self._inherited:
                value = self._inherited[place]
                break
            path.append(place)
            style = self._cascade.style_of(element)
            value = UNKNOWN if key == "background" and "image" in style else style.get(key)
            if value is not None and (key, value) != ("background", CLEAR):
                break
            element, value = element.parent, None
        self._inherited.update(dict.fromkeys(path, value))
        return value


def _suspect_properties(style: Style, inks: list[Colour]) -> list[str]:
    get = style.get
    # The size and the clipping may come from different rules.
    keys = [""] if get("display") or get("opacity") or get("off screen") or get("overflow") else []
    if get("font-size"):
        keys.append("font-size")
    if get("visibility"):
        keys.append("visibility")
    if (ink := get("color")) and _blends(ink, WHITE):
        keys.append("color")
    if (paper := get("background")) and paper != WHITE and any([_blends(ink, paper) for ink in inks]):
        keys.append("background")
    return keys


def take_out_hidden(tree: LexborHTMLParser, sheets: list[LexborNode], elements: int) -> list[str]:
    """Gives the hidden texts, apart from a preview line and from variants for other screens.

    Past the limit on steps, text counts as visible.
    """
    search = _Search(tree, sheets, elements)
    with suppress(TooManySteps):
        search.run()
    if not search.hidden:
        return []
    texts: list[str] = []
    preview, is_preview = "", True
    # In the page's order, and never into what is taken out, so that each text is met once.
    nodes = [tree.body] if tree.body else []
    left = len(search.hidden)
    while nodes and is_preview and left:
        node = nodes.pop()
        if search.hidden.pop(node.mem_id, None):
            preview += "" if node.mem_id in search.variants else node.text()
            node.decompose(recursive=False)
            left -= 1
        elif node.is_text_node:
            is_preview = not _WORD.search(node.text_content or "")
        elif node.tag != "style":
            nodes += reversed(list(node.iter(include_text=True, skip_empty=True)))
    if len(preview) > MAX_PREVIEW_CHARACTERS and len(preview := condense(preview)) > MAX_PREVIEW_CHARACTERS:
        texts.append(preview)
    rest = [node for node in search.hidden.values() if node.tag != "html"]
    for node in rest:
        node.decompose(recursive=False)
    texts += [node.text() for node in rest if node.mem_id not in search.variants]
    return [text for text in texts if _WORD.search(text)]
