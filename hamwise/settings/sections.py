"""The settings' sections: typed, all optional. docs/settings.md describes each key, and a test holds it to this."""

import ipaddress
import os
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, field

from hamwise.message.context import Networks, ParseContext
from hamwise.message.domains import ascii_host, registered_domain

SYSTEM_STATE = Path("/var/lib/hamwise")

Action = Literal["accept", "tag", "tag_subject", "quarantine", "reject"]  # mildest first
SpamAction = Literal["tag", "tag_subject", "quarantine", "reject"]
Probability = Annotated[float, Meta(gt=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Duration = Annotated[float, Meta(ge=0, le=1e6)]
Interval = Annotated[float, Meta(gt=0, le=1e6)]

_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*", re.ASCII)
_ADDRESS = re.compile(r"[^\s<>@,]+@[^\s<>@,]+")


class Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class SiteSettings(Section):
    domains: list[str] = []
    networks: list[str] = []
    gateways: list[str] = []
    protected_names: dict[str, list[str]] = {}
    traps: list[str] = []

    def __post_init__(self) -> None:
        self.domains = _domains(self.domains)
        parse_networks(self.networks + self.gateways)
        for name in self.protected_names:
            if sum(map(str.isalpha, name)) < 2:
                raise ValueError(f'{name!r} is no name; write as in {{ "Dana Whitfield" = ["dana@example.org"] }}')
        for address in chain(self.traps, *self.protected_names.values()):
            if not _ADDRESS.fullmatch(address):
                raise ValueError(f'{address!r} is no address; write each whole and by itself, as in ["a@example.org"]')


def _domains(texts: list[str]) -> list[str]:
    domains = [ascii_host(text.strip().lower().lstrip("@")) for text in texts]
    for domain in domains:
        if not _DOMAIN.fullmatch(domain):
            raise ValueError(f'{domain!r} is no domain; write each by itself, as in ["example.org", "example.net"]')
    return domains


def parse_networks(texts: list[str]) -> Networks:
    """Also as Postfix's mynetworks has them, with IPv6 in brackets."""
    try:
        return tuple(ipaddress.ip_network(re.sub(r"[\[\] ]", "", text), strict=False) for text in texts)
    except ValueError as error:
        raise ValueError(f'{error}; write each by itself, as in ["192.0.2.25", "10.0.0.0/8"]') from None


class MilterSettings(Section):
    listen: str = "inet:8894@127.0.0.1"
    workers: Count | None = None
    observe: bool = False
    on_error: Literal["accept", "defer"] = "accept"
    score_authenticated: bool = False
    verifier: str = ""
    metrics: str = ""


class Blocklist(Section):
    zone: str
    kind: Literal["client", "domain"]
    codes: list[str] = []
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{0,40}\Z")] = ""

    def __post_init__(self) -> None:
        self.zone = self.zone.strip().lower().rstrip(".")
        if not (_DOMAIN.fullmatch(self.zone) and "." in self.zone):  # not repeated here, as it may hold a key
            raise ValueError('zone is no domain; write it as in "bl.example.org", and any return codes in codes')
        parse_networks(self.codes)

    def label(self) -> str:
        """What headers and logs call it. A key stands in front of the operator's domain, so this has none."""
        return self.name or registered_domain(self.zone)[-40:]


class CheckSettings(Section):
    enabled: bool = True
    nameservers: list[str] = []
    trusted_sealers: list[str] = []
    blocklists: Annotated[list[Blocklist], Meta(max_length=10)] = []

    def __post_init__(self) -> None:
        self.trusted_sealers = _domains(self.trusted_sealers)
        self.addresses()

    def addresses(self) -> list[tuple[str, int]]:
        """Of the name servers."""
        return list(map(_server_address, self.nameservers))


def _server_address(text: str) -> tuple[str, int]:
    with_port = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", text)
    host, port = (with_port[1], int(with_port[2])) if with_port else (text, 53)
    with suppress(ValueError):
        if 0 < port < 65536:
            return str(ipaddress.ip_address(host.strip("[]"))), port
    raise ValueError(f'{text!r} is no name server; write an address, as in "127.0.0.1", "127.0.0.1:5353" or "[::1]:53"')


class ActionSettings(Section):
    unsure: Probability = 0.5
    spam: Probability = 0.96
    tag_subject: Probability | None = None
    quarantine: Probability | None = None
    reject: Probability | None = None
    reject_one_in: Annotated[int, Meta(ge=20)] | None = None
    blocked: SpamAction = "tag"
    forged: Action = "tag"
    listed: Action = "tag"
    impersonation: Action = "tag"
    subject_tag: str = "[SPAM]"
    reject_text: str = "This message looks like spam"

    def __post_init__(self) -> None:
        for name in ("tag_subject", "quarantine", "reject"):
            if (getattr(self, name) or 1) < self.spam:
                raise ValueError(f"{name} is below spam ({self.spam}); raise it, or lower spam")
        if self.reject_one_in and (self.reject or self.quarantine):
            raise ValueError("reject_one_in can't keep its promise beside reject or quarantine; remove one")
        if not (self.subject_tag.strip() and self.subject_tag.isprintable() and len(self.subject_tag) <= 40):
            raise ValueError("subject_tag must be 1 to 40 printable characters")
        if not re.fullmatch(r"[ -~]{1,400}", self.reject_text):
            raise ValueError("reject_text must be one line of at most 400 ASCII characters")


class UserSettings(Section):
    aliases: list[str] = []
    delimiters: str = "+"


class ImapAccount(Section):
    host: str
    users: list[str] = []
    users_file: str = ""
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    security: Literal["tls", "starttls", "none"] = "tls"
    ca_file: str = ""
    master_user: str = ""
    password_file: str = ""
    password_env: str = ""
    idle: bool = True
    poll_seconds: Interval = 60

    def __post_init__(self) -> None:
        if bool(self.password_file) == bool(self.password_env):
            raise ValueError("set one of password_file and password_env")
        if not (self.users or self.users_file):
            raise ValueError("set users or users_file")


class LearnerSettings(Section):
    maildirs: list[str] = []
    imap: list[ImapAccount] = []
    junk_folders: list[str] = []
    ignored_folders: list[str] = []
    report_spam: str = ""
    report_ham: str = ""
    grace_days: Duration = 2
    rescan_seconds: Interval = 300


class ModelSettings(Section):
    max_spam: Count = 20_000
    max_ham: Count = 20_000
    keep_days: Count = 730
    max_tokens: Annotated[int, Meta(ge=1000)] | None = None


class RecordSettings(Section):
    enabled: bool = True
    keep_days: Annotated[int, Meta(ge=1, le=3650)] = 30
    max_megabytes: Count = 2000


class ReleaseSettings(Section):
    postfix_config: str = ""
    sendmail: list[str] = []
    socket: str = "/run/hamwise-release.sock"


class WebSettings(Section):
    listen: str = "127.0.0.1:8895"
    url: str = ""


class Condition(Section):
    pattern: str | None = None
    header: str = ""
    attachment: str | None = None
    finding: str | None = None

    def __post_init__(self) -> None:
        if not self.patterns():
            raise ValueError("a condition needs a pattern, an attachment or a finding")
        self._check_keys()

    def _check_keys(self) -> None:
        if len(self.patterns()) > 1:
            raise ValueError("pattern, attachment and finding exclude each other; combine them with all = [{ ... }]")
        if self.header and self.pattern is None:
            raise ValueError("header needs a pattern to search it for")

    def patterns(self) -> list[tuple[str, str]]:
        """Those that are set, each with its key."""
        keys = "pattern", "attachment", "finding"
        return [(key, getattr(self, key)) for key in keys if getattr(self, key) is not None]


class Rule(Condition, kw_only=True):
    name: str
    all: list[Condition] = []
    any: list[Condition] = []
    none: list[Condition] = []
    score: Annotated[float, Meta(ge=-1000, le=1000)] = 0
    action: Action | None = None

    def __post_init__(self) -> None:
        if not (self.patterns() or self.all or self.any or self.none):
            raise ValueError("a rule needs a pattern, an attachment or a finding, or conditions in all, any or none")
        self._check_keys()
        if bool(self.score) == bool(self.action):
            raise ValueError("a rule needs either a score or an action")


class Settings(Section):
    state: str = ""
    database: str = ""
    site: SiteSettings = field(default_factory=SiteSettings)
    milter: MilterSettings = field(default_factory=MilterSettings)
    checks: CheckSettings = field(default_factory=CheckSettings)
    actions: ActionSettings = field(default_factory=ActionSettings)
    users: UserSettings = field(default_factory=UserSettings)
    learner: LearnerSettings = field(default_factory=LearnerSettings)
    model: ModelSettings = field(default_factory=ModelSettings)
    record: RecordSettings = field(default_factory=RecordSettings)
    release: ReleaseSettings = field(default_factory=ReleaseSettings)
    web: WebSettings = field(default_factory=WebSettings)
    categories: dict[str, SpamAction] = {}
    rules: list[Rule] = []

    def parse_context(self, secret: str = "") -> ParseContext:
        networks, gateways = parse_networks(self.site.networks), parse_networks(self.site.gateways)
        return ParseContext(secret.encode(), self.actions.subject_tag, self.milter.verifier, networks, gateways)

    def state_folder(self) -> Path:
        if self.state:
            return Path(self.state).expanduser()
        if os.geteuid() == 0 or SYSTEM_STATE.exists():
            return SYSTEM_STATE
        return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "hamwise"
