"""What reading mail needs to know about this installation."""

import msgspec


class ParseContext(msgspec.Struct):
    secret: bytes = b""  # signs X-Hamwise
    subject_tag: str = ""
    verifier: str = ""
