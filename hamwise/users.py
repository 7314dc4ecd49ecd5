"""One name for each user, in the milter, the learner and the command line alike."""

import re
from collections.abc import Mapping

from hamwise.errors import HamwiseError
from hamwise.message.parse import canonical_address
from hamwise.settings import UserSettings, read_text

GLOBAL = ""  # the user of a lesson or a list entry that is nobody's in particular

Roster = Mapping[str, bool]  # each user who is known here, and whether the learner has seen a mailbox of that name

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

    def behind(self, address: str, roster: Roster) -> list[str]:
        """The users to whom the MTA delivers mail for this address."""
        waiting = [user_name(address)]
        seen, users = set(waiting), set()
        while waiting:
            tagged = waiting.pop()
            is_mailbox = roster.get(tagged) or roster.get(tagged.partition("@")[0])
            address = tagged if is_mailbox else self._untagged(tagged)
            local, at, domain = address.partition("@")
            # A key without a domain, as in aliases(5), doesn't apply to a virtual mailbox.
            keys = tagged, address, "" if at and roster.get(address) else local, at + domain
            for target in next((self._aliases[key] for key in keys if key in self._aliases), [address]):
                target = local + target if target[:1] == "@" else target
                if target in (tagged, address):
                    users.add(address)
                elif target not in seen:
                    seen.add(target)
                    waiting.append(target)
        return sorted(_completed(user, roster) for user in users or [address])

    def named(self, name: str, roster: Roster) -> str:
        """The user whom an admin or a login means. A name that could mean several is refused."""
        name = user_name(name)
        users = [name] if name in roster else self.behind(name, roster)
        user = users[0] if len(users) == 1 else self._untagged(name)
        if not roster.get(user) and len(choices := _addresses_of(user, roster)) > 1:
            raise HamwiseError(f"{user} could be {' or '.join(choices)}; give the whole address")
        return _completed(user, roster)


def user_name(text: str) -> str:
    """One spelling for an address, a login or a mailbox's folder, whose name need not be text."""
    return canonical_address(text.encode(errors="replace").decode().strip("<> \t").replace("\0", ""))


def sender_name(text: str) -> str:
    """An address, or "@domain", from either as an admin would type or paste it."""
    name = user_name(text.rpartition("<")[2])
    return name if "@" in name else f"@{name}"


def _addresses_of(bare_name: str, roster: Roster) -> list[str]:
    return [] if "@" in bare_name else sorted(user for user in roster if user.startswith(f"{bare_name}@"))


def _completed(user: str, roster: Roster) -> str:
    """A bare name that owns no mailbox is short for the one address that has it, if there is just one."""
    choices = [] if roster.get(user) else _addresses_of(user, roster)
    return choices[0] if len(choices) == 1 and (roster[choices[0]] or user not in roster) else user


def names_of(user: str, roster: Roster) -> tuple[str, ...]:
    """The names under which a user's lessons and list entries may be stored.

    A system user goes by the bare name, and an admin may have typed it for short. It stands for the address too,
    unless the two are known to be different people.
    """
    bare = user.partition("@")[0]
    is_another = user in roster and bare in roster and (roster[bare] or not roster[user])
    return (user,) if bare == user or is_another else (user, bare)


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
