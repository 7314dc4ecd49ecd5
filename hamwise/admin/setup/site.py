"""Settings from what the servers say. A wrong value tags good mail or lets spam by, so a doubtful one is left out."""

import os
import re
from contextlib import suppress
from pathlib import Path

from hamwise.admin.servers.dovecot import Dovecot, User
from hamwise.checks.lookups import Lookups, run_to_end
from hamwise.checks.resolver import Resolver
from hamwise.errors import HamwiseError
from hamwise.mailboxes.discovery import find_maildirs
from hamwise.message.domains import is_within
from hamwise.message.origin import role_of
from hamwise.settings import Settings, UserSettings, parse_networks
from hamwise.users import Users

_VARIABLE = re.compile(r"%\{[^}]*\}|%[\d.]*[A-Z]*[a-z]")
_WIDEST = {4: 16, 6: 32}  # a shorter prefix can't be one site's
_HIDDEN_FROM_MILTER = "/home/", "/root/", "/srv/", "/var/mail/", "/var/vmail/"  # by its unit


def unlisted(domains: list[str], settings: Settings) -> list[str]:
    return [domain for domain in domains if not is_within(domain, settings.site.domains)]


def without_spf(domains: list[str], settings: Settings) -> list[str]:
    """Those of which DNS says that they have no SPF record. What others rightly send in their name has no proof."""
    if not (domains and settings.checks.enabled):
        return []
    lookups = Lookups(Resolver(settings.checks.addresses()), len(domains))
    answers = run_to_end(lambda it: {domain: it.get(domain, "TXT") for domain in domains}, lookups)
    found = {domain: answer.records for domain, answer in answers.items() if answer and answer.name_exists}
    return [domain for domain, records in found.items() if not any(it[:6].lower() == b"v=spf1" for it in records)]


def public_networks(trusted: list[str], settings: Settings) -> list[str]:
    """Those that the settings don't know yet. Hamwise takes loopback and private addresses for the site's anyway."""
    context, found = settings.parse_context(), []
    for text in [] if any(it.startswith("!") for it in trusted) else trusted:
        with suppress(ValueError):
            network = parse_networks([text])[0]
            is_new = role_of(str(network.network_address), context.networks, context.gateways)[0] == "outside"
            if is_new and network.prefixlen >= _WIDEST[network.version]:
                found.append(str(network.network_address if network.num_addresses == 1 else network))
    return list(dict.fromkeys(found))


def usable_aliases(paths: list[str]) -> list[str]:
    """The milter wouldn't start with a file that it can't read."""
    found = []
    for path in dict.fromkeys(paths):
        with suppress(HamwiseError, OSError):
            real = Path(path).resolve()
            is_open = real.stat().st_mode & 0o004 and all(it.stat().st_mode & 0o001 for it in real.parents)
            if is_open and not str(real).startswith(_HIDDEN_FROM_MILTER):
                Users(UserSettings(aliases=[path]))
                found.append(path)
    return found


def pattern_of(user: User) -> str:
    """The user's Maildir, with a wildcard for each folder that follows from their name."""
    local, _, domain = user.name.partition("@")
    steps = user.maildir.split("/")
    places = [place for place, step in enumerate(steps) if re.fullmatch(rf"{re.escape(local)}([@-].*)?", step)]
    if not places:
        return user.maildir
    first = steps.index(domain) if domain and domain in steps else len(steps)
    own = next((place for place in places if place > first), places[-1])
    for place, step in enumerate(steps[: own + 1]):
        if place in (first, own) or (0 < len(step) <= 2 and step in local):  # large sites sort users by initials
            steps[place] = "*"
    return "/".join(steps)


def maildir_patterns(dovecot: Dovecot, known: list[str]) -> list[str]:
    """For the Maildirs that the known patterns miss."""
    watched = {path for pattern in known for path in find_maildirs(pattern)}
    # A system account without mail may be a daemon's.
    users = [it for it in dovecot.users if it.maildir and ("@" in it.name or os.path.isdir(f"{it.maildir}/cur"))]
    patterns = [pattern_of(user) for user in users if user.maildir not in watched]
    driver, path = dovecot.storage()
    if driver == "maildir" and not users:  # a static userdb lists nobody
        homes = [it for key, it in dovecot.tree.items() if key[-1] in ("mail_home", "home")]
        homes += re.findall(r"\bhome=(\S+)", " ".join(it for key, it in dovecot.tree.items() if "userdb" in key[0]))
        path = re.sub(r"^(~|%h|%\{home\})", lambda _: "".join(homes[:1]) or "~", path)
        patterns = [_VARIABLE.sub("*", path).rstrip("/")]
    return [it for it in dict.fromkeys(patterns) if it.startswith("/") and "*" in it and it not in known]
