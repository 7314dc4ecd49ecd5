"""Postfix, as postconf and postmap describe it. They honour MAIL_CONFIG, which names another instance."""

import itertools
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hamwise.admin.servers.mta import SPAM_FILTERS, Agent, Milter, OtherFilter, address_of, agent_in, name_of, reachable
from hamwise.admin.servers.programs import Refusal, attempt, run, statements, text_of
from hamwise.milter.address import Address

_ITEM = re.compile(r"(?:\$?\{(?:[^{}]|\{[^{}]*\})*\}|[^\s,])+")
_FILE_TABLE = re.compile(r"(?:proxy:)?(?:hash|btree|lmdb|cdb|dbm|texthash):(/.*)")
_LOOPBACK = re.compile(r"(?:^|[:\[])(?:127\.[\d.]+|localhost|::1)\]?:|unix:")
_SUBMISSION_PORTS = "submission", "submissions", "smtps", "465", "587"
# Each of these can send mail elsewhere.
_RECIPIENT_TABLES = "virtual_alias_maps canonical_maps recipient_canonical_maps recipient_bcc_maps transport_maps"
_LOCAL_TABLES = "alias_maps mailbox_command_maps mailbox_transport_maps"
_SPAM_FIELDS = ["X-Spam-Flag: YES", "X-Spam-Status: Yes, score=5.0", "X-Spam-Level: *****"]


def items(value: str) -> list[str]:
    """Of a list in main.cf, where braces hold one together."""
    return _ITEM.findall(value)


def parameters(*arguments: str | Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in run("postconf", *arguments).splitlines())
    return {name.strip(): value.strip() for name, _, value in pairs}


class Service(NamedTuple):
    """A line of master.cf."""

    name: str
    kind: str
    is_chrooted: bool
    command: str

    def port(self) -> str:
        return self.name.rpartition(":")[2]


class Postfix:
    """Making one raises Refusal if Postfix isn't installed, or has no settings."""

    name = "Postfix"

    def __init__(self) -> None:
        self._values = parameters("-x") | parameters("-xP")
        lines = (line.split(maxsplit=7) for line in run("postconf", "-M").splitlines())
        self._services = [Service(words[0], words[1], words[4] == "y", words[7]) for words in lines]
        self.folder = Path(self["config_directory"])

    def __getitem__(self, parameter: str) -> str:
        return self._values.get(parameter, "")

    def key(self, service: Service, parameter: str) -> str:
        """Of the setting that holds for that service: its own in master.cf, or else main.cf's."""
        own = f"{service.name}/{service.kind}/{parameter}"
        return own if own in self._values else parameter

    def _value(self, service: Service, parameter: str) -> str:
        return self[self.key(service, parameter)]

    def version(self) -> str:
        return self["mail_version"]

    def hostname(self) -> str:
        return self["myhostname"]

    def is_running(self) -> bool:
        return attempt("postfix", "status") is not None

    @cached_property
    def _servers(self) -> list[Service]:
        """The SMTP servers, but for those on which users send."""
        return [it for it in self._services if it.command.split()[0] == "smtpd" and it.port() not in _SUBMISSION_PORTS]

    @cached_property
    def _inbound(self) -> list[Service]:
        """Those that take mail from outside. Behind postscreen, their kind is "pass"."""
        public = [it for it in self._servers if not _LOOPBACK.search(it.name)]
        usual = [it for it in public if it.kind == "pass" or it.port() in ("smtp", "25")]
        return usual or public or self._servers[:1]

    def _is_proxied(self, service: Service) -> bool:
        return bool(self._value(service, "smtpd_proxy_filter"))

    def _has_milters_off(self, service: Service) -> bool:
        return "no_milters" in self._value(service, "receive_override_options")

    def scanning_services(self) -> list[Service]:
        """Where milters must run. Ahead of a proxy filter they get no content, so it is where that returns mail."""
        direct = [it for it in self._inbound if not self._is_proxied(it)]
        returning = [it for it in self._servers if it not in self._inbound and not self._is_proxied(it)]
        return direct if direct == self._inbound else direct + returning[:1]

    def obstacle(self) -> str:
        services = self.scanning_services()
        if not self._inbound:
            return "Postfix takes no mail by SMTP; enable the smtp service in master.cf"
        if any(map(self._is_proxied, self._inbound)) and all(
            it in self._inbound or self._has_milters_off(it) for it in services
        ):
            return (
                "smtpd_proxy_filter keeps all content from milters; make that filter a content_filter, "
                "or let milters run on the smtpd to which it returns mail"
            )
        for service in filter(self._has_milters_off, services):
            return f"milters are off for {service.name}; take no_milters out of its receive_override_options"
        return ""

    def milter(self, entry: str) -> Milter:
        socket = "".join(items(entry.strip("{}"))[:1])
        kind, _, path = socket.partition(":")
        if kind in ("unix", "local"):
            is_chrooted = any(it.is_chrooted for it in self.scanning_services())
            socket = f"unix:{Path(self['queue_directory'], path.lstrip('/') if is_chrooted else path)}"
        return Milter(entry, address_of(socket))

    def names(self, key: str, listen: Address) -> bool:
        return any(self.milter(entry).address == reachable(listen) for entry in items(self[key]))

    def milters(self) -> list[Milter]:
        return [
            self.milter(it) for at in self.scanning_services()[:1] for it in items(self._value(at, "smtpd_milters"))
        ]

    def is_connected(self, listen: Address) -> bool:
        return all(self.names(self.key(it, "smtpd_milters"), listen) for it in self.scanning_services())

    def _transport(self, value: str) -> str:
        """With the command behind it."""
        return " ".join([value, *(it.command for it in self._services if it.name == value.partition(":")[0])])

    def other_filters(self) -> list[OtherFilter]:
        found = []
        for entry, _ in self.milters():
            keys = [key for key in self._values if key.endswith("smtpd_milters") and entry in items(self[key])]
            removal = f"take {entry} out of {' and '.join(keys)}, and run `postfix reload`"
            found.append(OtherFilter(name_of(entry), removal))
        for service in self._inbound:
            for key in self.key(service, "content_filter"), self.key(service, "smtpd_proxy_filter"):
                removal = f"run `postconf -{'P' * ('/' in key)}X {key} && postfix reload`"
                found.append(OtherFilter(name_of(self._transport(self[key])), removal))
        return list(dict.fromkeys(it for it in found if it.name in SPAM_FILTERS))

    def _listed(self, parameter: str, candidates: Iterable[str] = ()) -> list[str]:
        """The entries of a list that may name files and tables."""
        found = []
        for item in items(self[parameter]):
            if item.startswith("/"):
                found += items(" ".join(statements(text_of(Path(item)) or "")))
            elif re.match(r"[a-z]+:(?!:)", item):
                rows = attempt("postmap", "-s", item) or attempt(
                    "postmap", "-q", "-", item, input="\n".join(candidates)
                )
                found += [row.split()[0] for row in statements(rows or "")]
            else:
                found.append(item)
        return found

    def domains(self, candidates: Iterable[str] = ()) -> list[str]:
        """Not relay_domains, which are often other people's."""
        lists = "mydestination", "virtual_mailbox_domains", "virtual_alias_domains"
        return [domain.lower() for name in lists for domain in self._listed(name, candidates)]

    def trusted_networks(self) -> list[str]:
        """Left to itself, Postfix may trust all of a provider's subnet."""
        return self._listed("mynetworks") if parameters("-n", "mynetworks") else []

    def alias_files(self) -> list[str]:
        tables = items(self["virtual_alias_maps"]) + items(self["alias_maps"])
        return [match[1] for match in map(_FILE_TABLE.fullmatch, tables) if match]

    def delimiters(self) -> str:
        return self["recipient_delimiter"]

    def has_virtual_users(self) -> bool:
        return bool(self["virtual_mailbox_domains"])

    def agent(self) -> Agent:
        if self.has_virtual_users():
            route = self["virtual_transport"]
        elif self["local_transport"].partition(":")[0] == "local":
            route = self["mailbox_transport"] or self["mailbox_command"] or "local"
        else:
            route = self["local_transport"]
        if route.partition(":")[0] not in ("local", "virtual"):
            return agent_in(self._transport(route))
        return "unknown" if self["transport_maps"] or self["mailbox_transport_maps"] else "itself"

    def smtp_address(self) -> tuple[str, int]:
        service = self._inbound[0]
        if service.kind == "pass":
            service = next((it for it in self._services if it.command.startswith("postscreen")), service)
        host = service.name.rpartition(":")[0] or "".join(items(self["inet_interfaces"])[:1])
        port = int(service.port()) if service.port().isdigit() else 25
        return "localhost" if host in ("", "all", "loopback-only") else host.strip("[]"), port

    def _look_up(self, parameter: str, keys: list[str]) -> str:
        """Raises Refusal if a table can't be read, which postmap tells from "not found" only by its words."""
        for key, table in itertools.product(keys, items(self[parameter])):
            try:
                return run("postmap", "-q", key, table).strip()
            except Refusal as refusal:
                if "fatal" in str(refusal):
                    raise
        return ""

    def detour(self, address: str) -> str:
        user, _, domain = address.partition("@")
        is_system_user = domain in self._listed("mydestination", [domain])
        if not (is_system_user or domain in self._listed("virtual_mailbox_domains", [domain])):
            return f"{domain} is in neither mydestination nor virtual_mailbox_domains"
        for name in _RECIPIENT_TABLES.split() + _LOCAL_TABLES.split() * is_system_user:
            target = self._look_up(name, [address, user, f"@{domain}", *[domain, "*"] * (name == "transport_maps")])
            is_local = "transport" in name and (_LOOPBACK.search(target) or not target.partition(":")[2])
            if (
                target
                and target.lower() != address
                and not (is_local and agent_in(self._transport(target)) != "unknown")
            ):
                return f"{name} sends it to {target}"
        for name in "header_checks", "milter_header_checks":
            if re.match("REDIRECT|BCC|FILTER", action := self._look_up(name, _SPAM_FIELDS), re.IGNORECASE):
                return f"{name} has {action} for spam"
        if self._look_up("sender_bcc_maps", ["<>"]) or any(self._value(it, "always_bcc") for it in self._servers):
            return "Postfix sends a copy of all mail elsewhere"
        hops = [self._value(it, name) for it in self._inbound for name in ("content_filter", "smtpd_proxy_filter")]
        hops += [self["mailbox_transport"], self["local_transport"]] if is_system_user else [self["virtual_transport"]]
        remote = [it for it in hops if it.partition(":")[2] not in ("", self.hostname()) and not _LOOPBACK.search(it)]
        return f"it would pass through {remote[0]}" if remote else ""
