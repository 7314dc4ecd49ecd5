"""Latin words that are spelled with other scripts' letters, with small capitals or under combining marks."""

import re
import unicodedata
from functools import cache
from string import ascii_letters

MAX_END_CHARACTERS = 50_000  # at each end of a text; what lies between stays as it is

# Unicode's default-ignorable characters, the blank Braille cell, and control characters other than white space.
INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_MARKS = "\u0300-\u034e\u0350-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"
# Greek, Cyrillic, Armenian, Cherokee, Coptic and Lisu; then the small capitals, with two Latin letters of phonetics.
_FOREIGN = "\u0370-\u0482\u048a-\u058f\u13a0-\u13ff\u2c80-\u2cff\ua4d0-\ua4ff\uab70-\uabbf"
_SMALL = "ɑɡɢɪɴʀʏʙʜʟᴀ-ᴢꜰꜱꞯ"
# In UTF-8, each of them starts with one of the bytes that this leaves.
_OTHER_BYTES = bytes(set(range(256)) - {0xC9, 0xCA, *range(0xCC, 0xD7), 0xE1, 0xEA})
_TELLTALE = re.compile(f"[{_MARKS}{_FOREIGN}{_SMALL}](?:(?<=[a-zA-Z].)|(?=[a-zA-Z])|(?<=[{_SMALL}]))")
_WORD = re.compile(f"([a-zA-ZÀ-ÖØ-öø-ʯḀ-ỿ{_MARKS}{_FOREIGN}{_SMALL}]+)")
_MARK = re.compile(f"[{_MARKS}]")
_IS_FOREIGN = re.compile(f"[{_FOREIGN}]")
_IS_SMALL = re.compile(f"[{_SMALL}]")
_SYMBOL = re.compile("[a-zA-Z]*[\u0370-\u03ff]|[\u0370-\u03ff][a-zA-Z]")  # as in TNFα and ρg
# Latin letters that neither Russian nor Greek has a twin of, so they are no slip of the keyboard.
_SURELY_LATIN = re.compile("[dfgjlqsuwzDFGLQRUVW]")
# Tones that Yoruba and Lithuanian put on letters with a mark, and the dot that lower-casing leaves on Turkish İ.
_HONEST_MARKS = re.compile("(?<=[^\x00-\x7f])[\u0300\u0301\u0303\u0304](?![\u0300-\u036f])|(?<=i)\u0307")
_SKELETON = str.maketrans("01i|", "olll")


@cache
def _plain_letters() -> dict[int, str]:
    """From Unicode's confusables (UTS 39), which leave small capitals apart from the letters that they stand for."""
    from importlib.resources import files

    import msgspec

    class Twin(msgspec.Struct):
        c: str

    data = files("confusable_homoglyphs").joinpath("confusables.json").read_bytes()
    twins = msgspec.json.decode(data, type=dict[str, msgspec.Raw])  # few of its entries are needed
    small = {}
    for letter in ascii_letters[:23] + "yz":
        small[unicodedata.lookup(f"LATIN LETTER SMALL CAPITAL {letter.upper()}")] = letter
    table = dict(small)
    for model, letter in (*small.items(), *zip(ascii_letters, ascii_letters, strict=True)):
        for twin in msgspec.json.decode(twins.get(model, b"[]"), type=list[Twin]):
            if len(character := twin.c.strip("\u200e")) == 1 and not character.isascii() and character.isalpha():
                table[character] = "I" if letter == "l" and character.isupper() else letter
    # The first two are what text generators use for the small capitals F and Q, which few fonts have.
    return str.maketrans(table | {"ғ": "f", "ǫ": "q", "к": "k", "κ": "k", "м": "m", "ӏ": "l"})


def _without_marks(text: str) -> str:
    return _MARK.sub("", unicodedata.normalize("NFD", text))


def skeleton(text: str) -> str:
    """One spelling for all the short strings that look alike, such as names. It is for comparing, not for showing."""
    letters = _without_marks(unicodedata.normalize("NFKC", INVISIBLE.sub("", text))).translate(_plain_letters())
    return " ".join(letters.casefold().translate(_SKELETON).replace("rn", "m").split())


def _is_overmarked(word: str) -> bool:
    """Whether its combining marks are more than the accents of some language, which may arrive decomposed."""
    composed = unicodedata.normalize("NFC", word)
    accented = len(composed) - len(composed.encode("ascii", "ignore"))
    return bool(_MARK.search(_HONEST_MARKS.sub("", composed))) or accented >= max(4, 0.8 * len(composed))


def _plain_words(words: set[str]) -> dict[str, str]:
    """The disguised ones, each with its plain spelling."""
    table = _plain_letters()
    sure, mixed, doubtful, foreign = {}, {}, {}, 0
    for word in words:
        letters = word
        if _MARK.search(word) and _without_marks(word).isascii() and _is_overmarked(word):
            letters = sure[word] = _without_marks(word)
        if not (_IS_FOREIGN.search(letters) or _IS_SMALL.search(letters)):
            continue
        plain = "".join([it.translate(table) if it >= "ǫ" else it for it in letters])
        if _IS_FOREIGN.search(plain):
            foreign += 1
        elif len(_IS_SMALL.findall(word)) > 1 and plain.isascii():
            sure[word] = plain
        elif _TELLTALE.search(word) and _IS_FOREIGN.search(word) and not _SYMBOL.fullmatch(word):
            mixed[word] = plain
        else:
            doubtful[word] = plain  # such as Cyrillic "сор", which is a Russian word too
    if len(sure) + len(mixed) > foreign:
        return sure | mixed | doubtful
    # Russian adds its endings to Latin names, so there a disguised word must end in a Latin letter.
    return sure | {word: plain for word, plain in mixed.items() if word[-1].isascii() and _SURELY_LATIN.search(word)}


def undisguise(text: str) -> str:
    """The text with its disguised words spelled plainly. Without any, it is the same text."""
    if text.isascii():
        return text
    if len(text) > 2 * (most := MAX_END_CHARACTERS):
        return undisguise(text[:most]) + text[most:-most] + undisguise(text[-most:])
    if not text.encode(errors="ignore").translate(None, _OTHER_BYTES):
        return text
    visible = INVISIBLE.sub("", text)
    if not _TELLTALE.search(visible):
        return text
    pieces = _WORD.split(visible)
    plain = _plain_words({word for word in pieces[1::2] if not word.isascii()})
    return "".join([plain.get(piece, piece) for piece in pieces]) if plain else text
