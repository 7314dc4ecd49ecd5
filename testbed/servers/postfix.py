"""Postfix with deploy/postfix.cf, chrooted as Debian runs it."""

import os

from .base import DOMAIN, HOSTNAME, MAIL_OWNER, oldest_first, require, run, shipped
from .mta import MTA, RECIPIENTS, SENDER, mailbox_name

MASTER = "/usr/lib/postfix/sbin/master"
QUEUES = ["active", "bounce", "corrupt", "defer", "deferred", "flush", "hold", "incoming", "private", "trace"]

# There is no smtp client here, so no setting can make mail leave the machine.
SERVICES = """\
127.0.0.1:{port} inet n - y - - smtpd
pickup   unix       n - y 60  1 pickup
cleanup  unix       n - y -   0 cleanup
qmgr     unix       n - n 300 1 qmgr
rewrite  unix       - - y -   - trivial-rewrite
bounce   unix       - - y -   0 bounce
defer    unix       - - y -   0 bounce
trace    unix       - - y -   0 bounce
flush    unix       n - y -   0 flush
proxymap unix       - - n -   - proxymap
error    unix       - - y -   - error
retry    unix       - - y -   - error
discard  unix       - - y -   - discard
virtual  unix       - n n -   - virtual
lmtp     unix       - - y -   - lmtp
anvil    unix       - - y -   1 anvil
scache   unix       - - y -   1 scache
postlog  unix-dgram n - n -   1 postlogd
"""

SETTINGS = {
    "compatibility_level": "3.6",
    "myhostname": HOSTNAME,
    "inet_interfaces": "127.0.0.1",
    "inet_protocols": "all",  # lets XCLIENT name an IPv6 client
    "mynetworks": "127.0.0.0/8",
    "smtpd_authorized_xclient_hosts": "127.0.0.0/8",
    # A test's client stands for a remote one, whose headers Postfix leaves alone.
    "local_header_rewrite_clients": "",
    "mydestination": "",
    "alias_maps": "",
    "local_recipient_maps": "",
    "recipient_delimiter": "+",
    "virtual_mailbox_domains": DOMAIN,
    "virtual_mailbox_maps": "static:.unsorted/",
    "virtual_uid_maps": f"static:{MAIL_OWNER.pw_uid}",
    "virtual_gid_maps": f"static:{MAIL_OWNER.pw_gid}",
    # No DNS, and mail for other domains, bounces included, goes nowhere.
    "smtpd_peername_lookup": "no",
    "lmtp_dns_support_level": "disabled",
    "default_transport": "discard",
    "relay_transport": "discard",
    "local_transport": "discard",
    "notify_classes": "",
    # Room for load tests.
    "default_process_limit": 200,
    "smtpd_client_connection_count_limit": 0,
    "smtpd_error_sleep_time": 0,
    "smtpd_hard_error_limit": 1_000_000,
    "in_flow_delay": 0,
    "message_size_limit": 100_000_000,
    "virtual_mailbox_limit": 0,
}


class Postfix(MTA):
    """Accepts any recipient at example.org. Keyword arguments are main.cf settings.

    `milter_socket` is "inet:PORT@127.0.0.1", or "unix:PATH" relative to the chroot, such as UNIX_SOCKET.
    The attribute of that name, ready before start(), is where the milter must listen.
    """

    UNIX_SOCKET = "unix:hamwise/milter.sock"

    def __init__(self, milter_socket, lmtp_port=None, **settings):
        require(MASTER, "apt-get install postfix")
        if milter_socket.startswith("unix:/"):
            raise ValueError("a chrooted Postfix cannot reach that path; pass Postfix.UNIX_SOCKET")
        super().__init__()
        self.queue = self._make_queue()
        self._config = self._mkdir("etc")

        kind, address = milter_socket.split(":", 1)
        if kind == "unix":
            self.milter_socket = f"unix:{self.queue / address}"
            edits = {"\nsmtpd_milters": "\n#smtpd_milters", "#smtpd_milters = { unix:": "smtpd_milters = { unix:"}
            edits["unix:hamwise/milter.sock"] = milter_socket
        else:
            self.milter_socket = milter_socket
            port, host = address.split("@")
            edits = {"127.0.0.1:8894": f"{host}:{port}"}

        private = {
            "queue_directory": self.queue,
            "data_directory": self._mkdir("data", user="postfix"),
            "maillog_file": self._log_file,
            "maillog_file_prefixes": self.folder,
            "virtual_mailbox_base": self._mail,
            "virtual_transport": f"lmtp:inet:[127.0.0.1]:{lmtp_port}" if lmtp_port else "virtual",
        }
        lines = "".join(f"{name} = {value}\n" for name, value in (SETTINGS | private | settings).items())
        main = self._write("etc/main.cf", shipped("postfix.cf", edits) + lines)
        master = self._write("etc/master.cf", SERVICES.format(port=self.port))
        # Postfix waits for a freshly written file to settle before it reads it.
        for path in main, master:
            os.utime(path, (0, 0))
        self.release_settings = f'release.postfix_config = "{self._config}"'
        self._command = [MASTER, "-c", self._config, "-d"]

    def submit(self, raw, sender=SENDER, recipients=RECIPIENTS):
        """Hand in local mail with the sendmail command, which takes it through non_smtpd_milters."""
        run("/usr/sbin/sendmail", "-C", self._config, "-i", "-f", sender, "--", *recipients, input=raw)

    def delivered(self, user):
        # virtual(8) refuses maps that compute a path from the address, so it fills one Maildir, sorted here.
        for path in list(self._mail.glob(".unsorted/new/*")):
            with path.open(errors="replace") as file:
                address = next(line for line in file if line.startswith("Delivered-To:")).split()[1]
            maildir = self._mail / mailbox_name(address)
            if not maildir.exists():
                for part in "new", "cur", "tmp":
                    (maildir / part).mkdir(parents=True)
            path.rename(maildir / "new" / path.name)
        return super().delivered(user)

    def release_by_hand(self, queue_id):
        run("/usr/sbin/postsuper", "-c", self._config, "-H", queue_id)
        run("/usr/sbin/postqueue", "-c", self._config, "-i", queue_id)

    def held(self):
        """The queue files in the hold queue, where quarantined mail goes. Each is named by its queue id."""
        return oldest_first(self._queued("hold"))

    def queue_is_empty(self):
        """Whether all mail, other than held mail, has been dealt with."""
        # Twice, because a message can move to a queue that was just read.
        return not any(self._queued("maildrop", "incoming", "active", "deferred") for _ in range(2))

    def _queued(self, *queues):
        folders = (folder for queue in queues for folder in os.walk(self.queue / queue))
        return [self.queue / folder / name for folder, _, names in folders for name in names]

    def _make_queue(self):
        # "postfix check" would do this, but takes a second or more.
        queue = self._mkdir("queue")
        for name in QUEUES:
            self._mkdir(f"queue/{name}", 0o700, "postfix")
        self._mkdir("queue/maildrop", 0o1730, "postfix", "postdrop")
        self._mkdir("queue/public", 0o710, "postfix", "postdrop")
        self._mkdir("queue/pid")
        # Setgid, so that a milter with umask 007 makes a socket that Postfix can write to.
        self._mkdir("queue/hamwise", 0o2750, group="postfix")
        return queue

    def _is_ready(self):
        # Not a probe of the port, which the milter would see as a client.
        return "daemon started" in self.log()[self._log_start :]

    def _impersonate(self, smtp, client, login):
        attributes = []
        if client:
            address, name = (client, None) if isinstance(client, str) else client
            prefix = "IPV6:" if ":" in address else ""
            attributes += [f"ADDR={prefix}{address}", f"NAME={name or '[UNAVAILABLE]'}"]
        if login:
            attributes.append("LOGIN=" + login.replace("+", "+2B").replace("=", "+3D"))
        code, text = smtp.docmd("XCLIENT", " ".join(attributes))
        if code != 220:
            raise RuntimeError(f"XCLIENT was refused: {code} {text}")
        smtp.ehlo()
