"""Print a stranger's text safely, and log to standard error, which systemd takes into the journal."""

import os


def plain(text: str) -> str:
    """On one line, with controls, direction marks and the like spelled out as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def log(line: str) -> None:
    """One write, so that processes' lines never mix."""
    try:  # noqa: SIM105  (this runs for every message, and suppress() is slower)
        os.write(2, f"hamwise: {plain(line[:2000])}\n".encode())
    except OSError:
        pass  # a full log disk must not stop mail
