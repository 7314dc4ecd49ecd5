"""The admin's rules. RE2 runs their patterns, so the time that one takes is linear in the text, whatever it holds."""

from hamwise.errors import HamwiseError
from hamwise.message.charsets import decode_header
from hamwise.message.mime import MAX_FIELD_BYTES
from hamwise.message.normalise import condense, normalise
from hamwise.message.parse import Message
from hamwise.settings import Rule

SEARCHED_CHARACTERS = 50_000  # at each end of the text
MAX_FIELDS_OF_A_NAME = 50

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


class Rules:
    def __init__(self, rules: list[Rule]) -> None:
        self._compiled = []
        for rule in rules:
            import re2  # only sites that have rules pay for it

            options = re2.Options()
            options.case_sensitive = options.log_errors = False
            try:
                self._compiled.append((rule, re2.compile(rule.pattern.encode(), options)))
            except re2.error as error:
                cause = error.args[0].decode(errors="replace")
                raise HamwiseError(
                    f"the pattern of rule {rule.name!r} is wrong: {cause}; use RE2's syntax, which has no look-around"
                ) from None

    def matching(self, message: Message) -> list[Rule]:
        found = []
        searched: dict[str, list[bytes]] = {}
        for rule, pattern in self._compiled:
            if rule.header not in searched:
                values = _values(message, rule.header.lower().rstrip(":"))
                values += [normalise(value) for value in values if not value.isascii()]
                searched[rule.header] = [value.encode() for value in values]
            if any(pattern.search(value) for value in searched[rule.header]):
                found.append(rule)
        return found


def _values(message: Message, header: str) -> list[str]:
    if not header:
        text = message.content.text
        return [condense(text[:SEARCHED_CHARACTERS] + text[SEARCHED_CHARACTERS:][-SEARCHED_CHARACTERS:])]
    values = [value for name, value in message.fields if name == header.encode()][:MAX_FIELDS_OF_A_NAME]
    return [condense(decode_header(value[:MAX_FIELD_BYTES], message.content.charset)) for value in values]
