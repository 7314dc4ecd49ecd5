import gc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from hamwise.message import markup as pages
from hamwise.message.entities import find_urls
from testbed.lessons import read
from testbed.made_up import html, multipart

FILLER = "minutes of the meeting"
ANOTHER_HOST = "link text names another host"
PAST_LIMITS = "markup past the limits"
SAFE_LINK = "https://eur01.safelinks.protection.outlook.com/?url=https%3A%2F%2Fwww.example.com%2Fa&amp;data=05"


def seen(markup):
    content = read(html(markup)).content
    return " ".join(content.text.split()), content.tricks


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("Fish &amp; chips&#33; &#x4f1a;&nbsp;<b>n</b>ow", "Fish & chips! 会 now"),
        ("<style>p {}</style><script>a<b</script><title>T</title>a<br>b<div>c</div>d", "a b c d"),
        ("<b>a</b> <i>b</i><x-y>c</x-y><img src=x>d", "a bcd"),
        ('<p title="a > b">c', "c"),
        ("a &#" + "1" * 5000 + "; b", "a \ufffd b"),
    ],
    ids=range(5),
)
def test_blocks_part_words_and_other_tags_dont(markup, text):
    assert seen(markup) == (text, set())


def test_tags_are_looked_up_only_by_numbers_that_are_the_same_in_every_page():
    first, second = LexborHTMLParser(""), LexborHTMLParser("")
    for name in {*pages._BLOCKS, *pages._NOTABLE.values()} - {"-comment"}:
        assert first.create_node(name).tag_id == second.create_node(name).tag_id, name


def test_a_comment_inside_a_word_is_a_trick():
    assert seen("Via<!-- x -->gra") == ("Viagra", {"comment inside a word"})


HIDING = [
    "DISPLAY: none", "display :none", "dis\\70 lay:/**/none", "display:none;display:nonsense", "visibility:hidden",
    "opacity:0", "opacity:.01", "font-size:0", "font-size:1px", "font-size:0.05em", "font:0/0 a", "color:#fff",
    "color:#FEFEFE", "color:snow", "color:rgb(250, 250, 250)", "color:hsl(0,0%,100%)", "color:transparent",
    "color:rgba(0,0,0,0)", "color:#0000", "color:#369;background:#336699", "background-color:#000",
    "max-height:0;overflow:hidden", "width:0px;overflow:hidden", "position:absolute;left:-9999px",
    "text-indent:-100em", "clip:rect(0,0,0,0)", "transform:scale(0)", "display:none!important;display:block",
]  # fmt: skip


@pytest.mark.parametrize("style", HIDING)
def test_text_is_hidden_alike_by_its_own_style_and_by_a_sheet(style):
    for page in f'<div style="{style}">', f"<style>.y, .x {{ {style} }}</style><div class='z x'>":
        assert seen(f"Buy {page}a<p><b>{FILLER}</b></div> now") == ("Buy now", {"hidden text"})


@pytest.mark.parametrize(
    "page",
    [
        '<font color="#FFFFFF">{}</font>now',
        "<table bgcolor=000080><td><font color=navy>{}</font></table>now",
        "<p hidden>{}<p>now",
        '<table><td style="display:none">{}<td>now</table>',
        "<style>@media screen {{ #x {{display:none}} }}</style><p id=x>{}<p>now",
        "<style>@import url(a;b); @media (min-width:1px) {{ i {{font-size:0}} }}</style><i>{}</i>now",
        "<style>@layer a {{ @media (prefers-color-scheme: light) {{ i {{color:#fff}} }} }}</style><i>{}</i>now",
        "<style>.m .a{{display:none}}</style><div class=m><b><i class=a>{}</i></b></div><p class=a>now",
        "<style>div > p:first-child, [lang=x]{{opacity:0}}</style><div><p>{}<p>now",
        "<style>#x{{color:white}} .a{{color:red}}</style><p id=x class=a>{}<p>now",
        "<style>.a{{display:none!important}}</style><p class=a style='display:block'>{}<p>now",
        "<style>.a{{height:0}} .b{{overflow:hidden}}</style><p class='a b'>{}<p>now",
        "<style>.a{{background:#fff}}</style><div style='background:red'><p class=a style='color:#fff'>{}</div>now",
        "<p style='font-size:0'><b style='font-size:2em'>{}</b><b style='font-size:12px'>now",
    ],
)
def test_only_what_a_client_would_hide_is_taken_out(page):
    assert seen("Buy " + page.format(FILLER)) == ("Buy now", {"hidden text"})


@pytest.mark.parametrize(
    "page",
    [
        '<table><td bgcolor="navy"><font color=white>Shown</font>',
        '<div style="background:url(a.png)"><p style="color:#fff">Shown',
        '<style>div{background:#123}</style><div><p style="color:#fff">Shown',
        '<div style="font-size:0"><p style="font-size:14px">Shown',
        '<style>p{font-size:14px}</style><div style="font-size:0"><p>Shown',
        '<div style="visibility:hidden"><p style="visibility:visible">Shown',
        '<div style="color:#fff"><a href="x">Shown</a>',
        '<p style="background-color:#fff;opacity:0.9;overflow: hidden">Shown',
        '<div style="background:navy"><p style="background:rgba(255,255,255,.15);color:#fff">Shown',
        '<p style="color:#fff;text-shadow:1px 1px #000">Shown',
        '<p style="background:linear-gradient(red,blue);-webkit-background-clip:text;color:transparent"><b>Shown',
        '<style>@supports (color:red){p{background:#000}}</style><p style="color:#fff">Shown',
        "<style>@supports not (color:red){p{display:none}}</style><p>Shown",
        '<p style="height:0">Shown',
        "<p style=\"font-family:';display:none;'\">Shown",
        "<style>.a{display:none}</style><p class=a style='display:block'>Shown",
        "<style>.m .a{display:none} .a:hover{color:#fff} .a::after{opacity:0} .a[{color:#fff}</style><p class=a>Shown",
        "<style>@media print{p{display:none}} @media (max-width:600px){p{display:none}}</style><p>Shown",
        "<style>@media (prefers-color-scheme:dark){p{color:#fff}}</style><p>Shown",
        "<style media=print>p{opacity:0}</style><p>Shown",
        '<style style="display:none">p{margin:0}</style><p>Shown<div hidden><style>p{top:0}</style></div>',
        "<style>/* p{display:none} */ @keyframes a{from{opacity:0}}</style><p>Shown",
    ],
)
def test_text_that_shows_is_kept(page):
    assert seen(page) == ("Shown", set())


@pytest.mark.parametrize(
    "page",
    [
        f"<div style='display:none'>Our spring sale {'&zwnj;&nbsp;' * 300}</div><p>Shown",
        "<style>.m{display:none} @media (max-width:600px){.m{display:block!important}}</style>Shown<p class=m>Menu",
        "<p>Shown<p style='display:none'>Shown",
    ],
    ids=["preview line", "for phones", "repeated"],
)
def test_a_newsletters_hidden_parts_are_no_trick(page):
    assert seen(page) == ("Shown", set())


def test_a_letter_hidden_inside_a_word_is_a_trick():
    assert seen("jack<b hidden>a</b>pot") == ("jackpot", {"hidden text"})


def test_filler_cant_pass_for_a_preview_line():
    assert seen(f"<p hidden>{FILLER}" * 20 + "<p>Shown") == ("Shown", {"hidden text"})


@pytest.mark.parametrize(
    ("markup", "target"),
    [
        ('<a hreflang=en title="a > b" HREF=" HTTP://Example.com/A?b&amp;c">x</a>', "http://example.com/a?b&c"),
        ('<base href="https://example.com/a/"><a href="../b">x</a>', "https://example.com/b"),
        ('<a href="https://www.xn--bcher-kva.example/">www.bücher.example</a>', "https://www.xn--bcher-kva.example/"),
        ('<a href="https://b%C3%BCcher。example/">x</a>', "https://xn--bcher-kva.example/"),
        ('<a href="ht\ntps:\\\\example.com">x</a>', "https://example.com"),
        (f'<a href="{SAFE_LINK}">https://www.example.com/a</a>', "https://www.example.com/a"),
        ('<a href="https://urldefense.proofpoint.com/v2/url?u=https-3A__a-2Db.example_c&d=e">x</a>',
         "https://a-b.example/c"),
        ('<a href="https://urldefense.com/v3/__https://example.com/a__;!!b$">example.com</a>', "https://example.com/a"),
        (f'<a href="https://urldefense.com/v3/__{SAFE_LINK.replace("%", "*")}__;JSUlJQ!!b$">x</a>',
         "https://www.example.com/a"),
        ('<a href="https://a.example/?url=https://b.example">x</a>', "https://a.example/?url=https://b.example"),
        ('<a class=b href="http://go.example.org/x">www.example.org</a>', "http://go.example.org/x"),
        ('<form action="//example.com/in"><input></form>', "https://example.com/in"),
        ('<meta http-equiv=Refresh content="0; URL=https://example.com/">', "https://example.com/"),
    ],
)  # fmt: skip
def test_the_real_target_is_found_and_an_honest_link_is_no_trick(markup, target):
    content = read(html(markup)).content
    assert (content.links, content.tricks) == ([target], set())


def test_link_text_that_names_another_host_is_a_trick():
    assert seen('<a href="http://a.example"><b>https://b.</b>example</a>')[1] == {ANOTHER_HOST}
    assert seen(f'<a href="{SAFE_LINK}">www.example.org</a>')[1] == {ANOTHER_HOST}


def test_images_are_links_and_crowd_no_other_out():
    page = '<img srcset="a 2x" src="http://a.example/i">' * 300 + '<a href="http://b.example/">x</a>'
    content = read(html(page)).content
    assert (content.links[0], content.links[-1]) == ("http://a.example/i", "http://b.example/")


def test_wrapped_and_international_links_in_plain_text_give_their_hosts():
    hosts = [host for _, host in find_urls(f"{SAFE_LINK.lower()} or https://bücher.example/")]
    assert hosts == ["example.com", "xn--bcher-kva.example"]


def attributes(count):
    return " ".join(f"a{number}='>'" for number in range(count))


COSTLY = {
    "nesting": "<div>" * 50_000,
    "attributes": f"<p {attributes(30_000)}>",
    "merged attributes": "".join(f"<body a{number} b{number}>" for number in range(9000)),
    "unclosed formatting": "<p>" + "".join(f"<b id={number}>" for number in range(2000)) + "<p> " * 2000,
    "a copied attribute": f"<!-- <b x=' --><p><b y=\"'{'z' * 90_000}\">" + "<p> " * 5000,
    "many copied attributes": f"<p><a {attributes(2000)}>" + "<p> " * 2000,
}


@pytest.mark.parametrize("kind", COSTLY)
def test_markup_that_would_stall_the_parser_still_gives_its_text_and_links(kind):
    content = read(html(COSTLY[kind] + "1 < 2 &amp; <a href='http://a.example/'>cl<b>aim</b></a>")).content
    assert (content.text, content.links, content.tricks) == ("1 < 2 & claim", ["http://a.example/"], {PAST_LIMITS})


def test_all_of_a_messages_pages_share_the_limits():
    page = b"Content-Type: text/html\n\n" + b"<div>" * 7000 + b"word"
    assert read(multipart(page)).content.tricks == set()
    content = read(multipart(page, page)).content
    assert (content.text.split(), content.tricks) == (["word", "word"], {PAST_LIMITS})


_FRAGMENTS = [
    "<style>", "</style>", "@media ", "{", "}", "(", ")", ":not(", ".a", " p", "*", ",", ";", "\\", "/*", "'",
    "display:none", "color:", "#fff", "rgb(1e999 ", "font-size:0", "<p class=a>", "<p style='", "'>", "<table>",
    "<html hidden>", "<body hidden>", "<frameset>", "<template>", "<a href=", "//[", "<base href=", "x", "<!--",
    "</p>", "<svg>", "screen",
]  # fmt: skip


@given(st.lists(st.sampled_from(_FRAGMENTS), max_size=30).map("".join))
def test_any_markup_is_read_and_loses_no_link_that_came_before_it(markup):
    content = read(html('<a href="http://a.example/">x</a>' + markup)).content
    assert "http://a.example/" in content.links or "x" not in content.text[:1]


def test_a_page_leaves_no_cycle_that_would_keep_its_tree_in_memory():
    page = "<style>.a b{color:#fff}</style>Buy <p class=a style='font-size:0'><b>a</b><p hidden>b"
    gc.collect()
    gc.disable()
    try:
        seen(page)
        assert not [it for it in gc.get_objects() if isinstance(it, LexborHTMLParser)]
    finally:
        gc.enable()
