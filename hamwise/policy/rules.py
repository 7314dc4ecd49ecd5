"""The admin's rules. RE2 runs their patterns, so the time that one takes is linear in the text, whatever it holds."""

from typing import Any, NamedTuple

from hamwise.errors import HamwiseError
from hamwise.message.charsets import decode_header
from hamwise.message.mime import MAX_FIELD_BYTES
from hamwise.message.normalise import condense, normalise
from hamwise.message.parse import Message
from hamwise.settings import Condition, Rule

SEARCHED_CHARACTERS = 50_000  # at each end of the text
MAX_FIELDS_OF_A_NAME = 50

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"

Place = tuple[str, str]  # the key that holds the pattern, and the name of a field or nothing


class _Test(NamedTuple):
    place: Place
    pattern: Any


def _compile(rule: Rule, conditions: list[Condition]) -> list[_Test]:
    import re2  # only sites that have rules pay for it

    options = re2.Options()
    options.case_sensitive = options.log_errors = False
    try:
        return [
            _Test((key, it.header.lower().rstrip(":")), re2.compile(pattern.encode(), options))
            for it in conditions
            for key, pattern in it.patterns()
        ]
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise HamwiseError(
            f"the pattern of rule {rule.name!r} is wrong: {cause}; use RE2's syntax, which has no look-around"
        ) from None


class Rules:
    def __init__(self, rules: list[Rule]) -> None:
        self._compiled = [
            (rule, _compile(rule, [rule, *rule.all]), _compile(rule, rule.any), _compile(rule, rule.none))
            for rule in rules
        ]

    def matching(self, message: Message) -> list[Rule]:
        searched: dict[Place, list[bytes]] = {}

        def holds(test: _Test) -> bool:
            if test.place not in searched:
                values = _values(message, *test.place)
                values += [normalise(value) for value in values if not value.isascii()]
                searched[test.place] = [value.encode(errors="replace") for value in values]
            return any(test.pattern.search(value) for value in searched[test.place])

        return [
            rule
            for rule, needed, choices, excluded in self._compiled
            if all(map(holds, needed)) and (not choices or any(map(holds, choices))) and not any(map(holds, excluded))
        ]


def _values(message: Message, key: str, header: str) -> list[str]:
    if key == "attachment":
        from hamwise.message.file_names import attachment_names  # zipfile is slow to load

        return attachment_names(message.values, message.body)
    if key == "finding":
        return list(message.envelope.findings)
    if not header:
        text = message.content.text
        return [condense(text[:SEARCHED_CHARACTERS] + text[SEARCHED_CHARACTERS:][-SEARCHED_CHARACTERS:])]
    values = [value for name, value in message.fields if name == header.encode()][:MAX_FIELDS_OF_A_NAME]
    return [condense(decode_header(value[:MAX_FIELD_BYTES], message.content.charset)) for value in values]
