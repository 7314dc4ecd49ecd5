"""Give each word one spelling, whatever its width, case, script or invisible padding, and cut Chinese into words."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from hamwise.message.lookalikes import INVISIBLE, undisguise

_ASCII_SPACES = bytes(32 if byte < 128 and chr(byte).isspace() else byte for byte in range(256))
_ASCII_INVISIBLE = bytes(byte for byte in range(128) if INVISIBLE.match(chr(byte)))
_SPACES = re.compile(b"  +")
_HAN = re.compile("([\u3400-\u9fff]+)")


@cache
def chinese_tools() -> tuple[Callable[[str], str], Callable[[str], list[str]]]:
    """Simplify and cut. The dictionaries load on first use, which spares commands on other mail 70 ms."""
    import opencc
    import rjieba

    return opencc.OpenCC("t2s").convert, rjieba.cut


def condense(text: str) -> str:
    """Without invisible characters, and with single spaces."""
    if text.isascii():  # as bytes, which is quicker
        return _SPACES.sub(b" ", text.encode().translate(_ASCII_SPACES, _ASCII_INVISIBLE)).strip().decode()
    return " ".join(INVISIBLE.sub("", text).split())


def normalise(condensed: str) -> str:
    if condensed.isascii():
        return condensed.lower()
    condensed = undisguise(condensed)
    # Chinese punctuation would send all of the text down the slow path of NFKC.
    for wide, narrow in ("，,", "：:", "！!", "？?", "（(", "）)", "；;"):
        condensed = condensed.replace(wide, narrow)
    text = unicodedata.normalize("NFKC", condensed).casefold()
    return chinese_tools()[0](text) if _HAN.search(text) else text


def segment(normalised: str) -> str:
    """The text with a space around each Chinese word."""
    if normalised.isascii() or len(pieces := _HAN.split(normalised)) == 1:
        return normalised
    # One call cuts all runs; the line ends keep them apart.
    pieces[1::2] = " ".join(chinese_tools()[1]("\n".join(pieces[1::2]))).split(" \n ")
    return " ".join(pieces)
