"""One name for each user, in the milter, the learner and the command line alike."""

import re

from hamwise.errors import HamwiseError
from hamwise.settings import UserSettings, read_text

GLOBAL = ""  # the user of a lesson or a list entry that is nobody's in particular

_CONTINUATION = re.compile(r"\n\s*[ \t](?=\S)")
_MAP_TYPE = re.compile("^(?:hash|btree|lmdb|cdb|texthash):")  # as main.cf names the file; we read its source
_COMMENT = re.compile(r"(?:^|[ \t])#.*", re.MULTILINE)
_ENTRY = re.compile(r'\s*"?([^\s:"]+)"?\s*[:\s](.*\S)\s*')
_NOT_A_USER = re.compile(r'"[|/][^"]*"|(?:[|/]|:include:)[^,]*')


class Users:
    def __init__(self, settings: UserSettings) -> None:
        self._tag = re.compile(f"(?<=.)[{re.escape(settings.delimiters)}][^@]*") if settings.delimiters else None
        self._aliases: dict[str, list[str]] = {}
        for path in settings.aliases:
            self._aliases = _read_aliases(_MAP_TYPE.sub("", path)) | self._aliases

    def _untagged(self, address: str) -> str:
        local, at, domain = address.partition("@")
        return (self._tag.sub("", local) if self._tag else local) + at + domain

    def behind(self, address: str) -> list[str]:
        """The users whom mail to this address reaches."""
        waiting = [address.strip("<> \t").lower().replace("\0", "")]
        seen, users = set(waiting), set()
        while waiting:
            tagged = waiting.pop()
            address = self._untagged(tagged)
            local, at, domain = address.partition("@")
            keys = (tagged, address, local, at + domain)
            for target in next((self._aliases[key] for key in keys if key in self._aliases), [address]):
                # A bare name in aliases(5) keeps the domain, and "@domain" in virtual(5) keeps the name.
                target = local + target if target[:1] == "@" else target if "@" in target else target + at + domain
                if target in (tagged, address):
                    users.add(address)
                elif target not in seen:
                    seen.add(target)
                    waiting.append(target)
        return sorted(users) or [address]

    def name(self, owner: str) -> str:
        """The one name of a mailbox's owner."""
        owner = owner.encode(errors="replace").decode()  # a file name need not be text
        users = self.behind(owner)
        return users[0] if len(users) == 1 else self._untagged(owner.lower())


def names_of(user: str) -> tuple[str, ...]:
    """A mailbox may be known by its full address or, as system users are, by the bare name."""
    return (user, user.partition("@")[0]) if "@" in user else (user,)


def _read_aliases(path: str) -> dict[str, list[str]]:
    """In the form of aliases(5) or of Postfix's virtual(5)."""
    aliases: dict[str, list[str]] = {}
    for line in _CONTINUATION.sub(" ", _COMMENT.sub("", read_text(path)).lstrip()).lower().splitlines():
        if entry := _ENTRY.fullmatch(line):
            targets = re.findall(r'[^\s,"\\]+', _NOT_A_USER.sub("", entry[2]))
            if targets:
                aliases.setdefault(entry[1], targets)
        elif line.strip():
            raise HamwiseError(f"{path}: {line.strip()!r} is no alias; write 'alias: user' or 'alias@domain user'")
    return aliases
