"""What a reader sees of an HTML or SVG page, where its links lead, and the tricks that it plays."""

import re
from html import unescape

import msgspec
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from hamwise.message.domains import registered_domain
from hamwise.message.hidden import take_out_hidden
from hamwise.message.links import MAX_LINK_CHARACTERS, MAX_LINKS, host_of, real_target
from hamwise.message.nesting import Allowance, flatten

MAX_COMPARED_TEXTS = 20  # hidden ones that are looked for in the visible text
MAX_COMPARED_CHARACTERS = 5000
MIN_REPEATED_CHARACTERS = 5  # letters that are slipped into words appear in any text

_BLOCKS = (
    "html body address article aside blockquote br button caption center dd details dialog div dl dt fieldset "
    "figcaption figure footer h1 h2 h3 h4 h5 h6 header hr legend li main menu nav ol option p pre section select "
    "summary table tbody td textarea tfoot th thead tr ul"
).split()
_UNSHOWN = frozenset("style script title noembed noframes datalist iframe desc".split())
_TARGETS = {"a": "href", "area": "href", "form": "action", "img": "src", "iframe": "src"}
_FOLLOWED = frozenset(("a", "area", "form"))
_TAG = re.compile(rb"<(?!!--)[a-zA-Z/!?][^>]*+>?")
_CLAIM = re.compile(r"(?i)(?:https?://|www\.)\S++|[\w.-]{1,80}\.(?:com|net|org|cn)\b(?!@)\S*+")
_REFRESH = re.compile(r"""(?i)[\d.\s]*+[;,]\s*+(?:url\s*+=\s*+)?["']?([^"']++)""")
# A namespace's name looks like an address, so it is matched too, outside the group.
_QUOTED_URL = re.compile(rb"""xmlns[\w:-]{0,40}+=["']|["'`](https?://(?!www\.w3\.org/)[^\s"'`<>]{1,2000}+)""")


def _by_id(names: list[str]) -> dict[int, str]:
    """The parser's numbers for them, which are quicker to ask for than names.

    Only for the tags that it knows. Any other's number is an address, which a later page may reuse for another tag.
    """
    tree = LexborHTMLParser("")
    return {tree.create_node(name).tag_id: name for name in names}


_COMMENT_ID = LexborHTMLParser("<p><!---->").tags("p")[0].first_child.tag_id  # type: ignore[union-attr]
_BLOCK_IDS = frozenset(_by_id(_BLOCKS))
(_BASE_ID,) = _by_id(["base"])
_NOTABLE = _by_id([*_TARGETS, *_UNSHOWN, "base", "meta"]) | {_COMMENT_ID: "-comment"}


class Page(msgspec.Struct):
    text: str = ""
    links: list[str] = []
    tricks: set[str] = set()
    tags: bytes = b""  # the first of the markup, without the text


def read_html(markup: bytes, allowance: Allowance | None = None, is_file: bool = False) -> Page:
    """From UTF-8. A file opens in a browser, where a script, a frame or a handler can lead to any address in it."""
    page = Page(tags=b"".join(_TAG.findall(markup, 0, 1500)))
    quoted = [*filter(None, dict.fromkeys(_QUOTED_URL.findall(markup)))][:MAX_LINKS] if is_file else []
    tags = markup.count(b"<")
    if not (allowance or Allowance()).admits(markup, tags):
        markup = flatten(markup)
        page.tricks.add("markup past the limits")
    tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
    root = tree.root
    assert root is not None
    hidden = take_out_hidden(tree, tree.tags("style"), tags)
    for node in tree.css("metadata") if is_file else ():  # SVG's
        node.decompose(recursive=False)
    inline = [node for node in root.traverse() if node.tag_id not in _BLOCK_IDS]
    _read_notable(page, [node for node in inline if node.tag_id in _NOTABLE])
    if quoted:
        linked = set(map(host_of, page.links))
        targets = [real_target(unescape(it.decode(errors="ignore"))) for it in quoted]
        page.links += [target for target in targets if host_of(target) not in linked]
    # With only blocks left, each text node is a line.
    for line in tree.css("text") if is_file else ():
        line.insert_after("\n")
    for node in reversed(inline):
        node.unwrap(True)
    root.merge_text_nodes()
    page.text = root.text(separator="\n", strip=True, skip_empty=True).replace("\xa0", " ")
    if hidden and not _repeats(hidden, page.text):
        page.tricks.add("hidden text")
    return page


def _repeats(hidden: list[str], text: str) -> bool:
    """Whether they only say again what is shown, as a layout for another screen does."""
    if len(hidden) > MAX_COMPARED_TEXTS or any(len(it.strip()) < MIN_REPEATED_CHARACTERS for it in hidden):
        return False
    if not all(it.split(None, 1)[0][:MIN_REPEATED_CHARACTERS] in text for it in hidden):  # a quick look first
        return False
    shown = "".join(text[:MAX_COMPARED_CHARACTERS].split())
    return all("".join(it[:MAX_COMPARED_CHARACTERS].split()) in shown for it in hidden)


def _read_notable(page: Page, nodes: list[LexborNode]) -> None:
    """Takes the links, and empties the elements whose text is never shown."""
    bases = [node.attributes.get("href") for node in nodes if node.tag_id == _BASE_ID]
    base = next(filter(None, bases), "").strip()[:MAX_LINK_CHARACTERS]
    followed = images = 0

    def follow(link: str) -> str:
        nonlocal followed
        if followed < MAX_LINKS and (target := real_target(link, base)):
            followed += 1
            page.links.append(target)
            return target
        return ""

    for node in nodes:
        tag = _NOTABLE[node.tag_id]
        if tag in _FOLLOWED:
            attributes = node.attributes
            target = follow(link) if (link := attributes.get(_TARGETS[tag]) or attributes.get("xlink:href")) else ""
            if tag == "a" and "//" in target and "." in (text := node.text()) and _names_another_host(text, target):
                page.tricks.add("link text names another host")
        elif tag in _TARGETS and images < MAX_LINKS and (link := node.attributes.get("src")):
            page.links.append(real_target(link, base))
            images += 1
        elif tag == "-comment":
            if _is_inside_word(node):
                page.tricks.add("comment inside a word")
        elif tag == "meta":
            is_refresh = (node.attributes.get("http-equiv") or "").lower() == "refresh"
            if is_refresh and (refresh := _REFRESH.match(node.attributes.get("content") or "")):
                follow(refresh[1])
        if tag in _UNSHOWN:
            node.decompose(recursive=False)


def _names_another_host(text: str, target: str) -> bool:
    claim = _CLAIM.fullmatch(text.strip())
    if not claim:
        return False
    claimed, real = host_of(real_target(claim[0])), host_of(target)
    return claimed != real and registered_domain(claimed) != registered_domain(real)


def _is_inside_word(node: LexborNode) -> bool:
    before, after = node.prev, node.next
    if before is None or after is None:
        return False
    return (before.text_content or "")[-1:].isalnum() and (after.text_content or "")[:1].isalnum()
