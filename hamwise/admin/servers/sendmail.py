"""Sendmail, as its test mode and its compiled settings describe it. It has no command that prints its options."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hamwise.admin.servers.mta import SPAM_FILTERS, Agent, Milter, OtherFilter, address_of, agent_in, name_of, reachable
from hamwise.admin.servers.programs import Refusal, attempt, find, run, text_of
from hamwise.milter.address import Address

SOURCE, COMPILED = Path("/etc/mail/sendmail.mc"), Path("/etc/mail/sendmail.cf")


def _field(definition: str, letter: str) -> str:
    """Of a list such as "Name=MTA, Port=25". Only a name's first letter counts, and its case."""
    match = re.search(rf"(?:^|,)\s*{letter}\w*=\s*([^,]*)", definition)
    return match[1].strip() if match else ""


class Sendmail:
    """Making one raises Refusal if Sendmail isn't installed."""

    name = "Sendmail"

    def __init__(self, compiled: str | None = None) -> None:
        text = compiled or text_of(COMPILED)
        if not (text and find("makemap")):  # its settings outlive it, and each MTA has a `sendmail`
            raise Refusal("Sendmail isn't installed")
        self._text = re.sub(r"\n[ \t]+", " ", text)

    def _lines(self, start: str) -> list[str]:
        return re.findall(rf"^{start}(.*)", self._text, re.MULTILINE)

    def _option(self, name: str) -> str:
        return "".join(self._lines(rf"O {name}\s*=\s*")[-1:]).strip()

    def ask(self, command: str) -> list[str]:
        """Raises Refusal if the settings have an error."""
        lines = run("sendmail", "-C", COMPILED, "-bt", input=f"{command}\n").splitlines()
        return [line.strip("> ") for line in lines[2:] if line.strip("> ")]

    def version(self) -> str:
        return "".join(self._lines("DZ")[-1:]).partition("/")[0]

    def hostname(self) -> str:
        return self.ask("$j")[-1]

    def process(self) -> int | None:
        with suppress(OSError, ValueError):
            pid = int(Path(self._option("PidFile") or "/run/sendmail.pid").read_text().partition("\n")[0])
            return pid if Path(f"/proc/{pid}/comm").read_text().startswith("sendmail") else None
        return None

    def is_running(self) -> bool:
        return self.process() is not None

    def _inbound(self) -> list[str]:
        """The options of each port that takes mail from outside."""
        ports = self._lines(r"O DaemonPortOptions\s*=\s*")
        return [it for it in ports if _field(it, "P") not in ("submission", "smtps", "587", "465")] or [""]

    def _milters_of(self, port: str) -> list[Milter]:
        defined = {line.partition(",")[0].strip(): line for line in self._lines("X")}
        names = re.findall(r"[^\s,;]+", _field(port, "I") or self._option("InputMailFilters"))
        return [Milter(defined[name], address_of(_field(defined[name], "S"))) for name in names if name in defined]

    def milters(self) -> list[Milter]:
        return self._milters_of(self._inbound()[0])

    def obstacle(self) -> str:
        return ""

    def is_connected(self, listen: Address) -> bool:
        return all(reachable(listen) in [it.address for it in self._milters_of(port)] for port in self._inbound())

    def other_filters(self) -> list[OtherFilter]:
        removal = f"take its INPUT_MAIL_FILTER out of {SOURCE}, and run `sendmailconfig`"
        return [OtherFilter(name, removal) for it in self.milters() if (name := name_of(it.entry)) in SPAM_FILTERS]

    def domains(self, candidates: Iterable[str] = ()) -> list[str]:
        return [domain.lower() for domain in self.ask("$=w")]

    def _map_source(self, name: str) -> list[str]:
        return [line.split()[-1].removesuffix(".db") for line in self._lines(f"K{name} (?:hash|btree|cdb) ")]

    def trusted_networks(self) -> list[str]:
        """Sendmail writes 192.0.2 for 192.0.2.0/24."""
        access = "".join(text_of(Path(path)) or "" for path in self._map_source("access"))
        relays = self.ask("$=R") + re.findall(r"^(?:Connect:)?(\S+)\s+RELAY\b", access, re.MULTILINE | re.IGNORECASE)
        octets = [it.split(".") for it in relays if re.fullmatch(r"\d+(\.\d+){0,3}", it)]
        networks = [f"{'.'.join(it + ['0'] * (4 - len(it)))}/{8 * len(it)}" for it in octets]
        return networks + [it[5:] for it in relays if it.startswith("IPv6:")]

    def alias_files(self) -> list[str]:
        return self._map_source("virtuser") + re.findall(r"/[^\s,]+", self._option("AliasFile"))

    def delimiters(self) -> str:
        return "+"

    def agent(self) -> Agent:
        mailer = "".join(self._lines("Mlocal,"))
        program = _field(mailer, "P")
        if program.endswith("sensible-mda"):  # Debian's, which prefers procmail
            return "procmail" if find("procmail") else "itself"
        if program.endswith("mail.local"):
            return "itself"
        return agent_in(mailer)

    def smtp_address(self) -> tuple[str, int]:
        host, port = (_field(self._inbound()[0], letter) for letter in "AP")
        return "localhost" if host in ("", "0.0.0.0", "::") else host, int(port) if port.isdigit() else 25

    def detour(self, address: str) -> str:
        """Sendmail expands aliases and .forward for this answer, and sends nothing."""
        routes = (attempt("sendmail", "-C", COMPILED, "-bv", "--", address) or "").strip().splitlines()
        wanted = f"deliverable: mailer local, user {address.partition('@')[0]}"
        others = [route for route in routes if not route.endswith(wanted)]
        return f"Sendmail says: {others[0]}" if others else "" if routes else "Sendmail can't deliver to it"
