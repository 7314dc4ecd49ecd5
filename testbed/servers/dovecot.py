"""Dovecot 2.3 with the drop-ins and the Sieve script in deploy/."""

import signal
import ssl

from imapclient import IMAPClient, imap_utf7

from .base import DOMAIN, HOSTNAME, MAIL_OWNER, Server, free_port, oldest_first, require, run, shipped

CONFIG = r"""
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap lmtp
listen = 127.0.0.1
hostname = {hostname}
recipient_delimiter = +
# Sieve's redirects and replies go nowhere.
sendmail_path = /bin/true

ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.key

mail_location = maildir:~/Maildir
mail_fsync = never
mail_max_userip_connections = 1000

auth_mechanisms = plain login
auth_failure_delay = 0
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
}}

service anvil {{
  # Otherwise each failed login slows the next one from the same address.
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {server.port}
  }}
  inet_listener imaps {{
    port = {server.tls_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {server.lmtp_port}
  }}
}}

namespace inbox {{
  inbox = yes
{mailboxes}
}}

!include {folder}/hamwise-master-user.conf
!include_try conf.d/*.conf
"""

MAILBOX = "  mailbox {0} {{\n    auto = subscribe\n    special_use = \\{0}\n  }}\n"


def address(user):
    return user if "@" in user else f"{user}@{DOMAIN}"


class Dovecot(Server):
    """IMAP on `port` (STARTTLS offered) and `tls_port`, and LMTP on `lmtp_port`.

    Users log in by full address, all with `password`. The methods also take "alice" for alice@example.org.
    Without `files_spam` it lacks the drop-in, as before `hamwise setup`.
    """

    password = "user-secret"
    master_user = "hamwise"
    master_password = "master-secret"
    uid, gid = MAIL_OWNER.pw_uid, MAIL_OWNER.pw_gid

    def __init__(self, users, files_spam=True):
        require("/usr/lib/dovecot/imap", "apt-get install dovecot-imapd")
        require("/usr/lib/dovecot/lmtp", "apt-get install dovecot-lmtpd")
        require("/usr/bin/sievec", "apt-get install dovecot-sieve")
        require("openssl", "apt-get install openssl")
        super().__init__()
        self.users = [address(user) for user in users]
        self.tls_port, self.lmtp_port = free_port(), free_port()
        self.ca_file = self.folder / "ca.pem"
        self._mail = self._mkdir("mail", user=self.uid, group=self.gid)
        self.maildir_glob = f"{self._mail}/*/Maildir"
        # Saves Dovecot from looking up the machine's name.
        self._options["env"]["DOVECOT_HOSTDOMAIN"] = HOSTNAME
        self._make_certificates()

        entry = "{0}:{{PLAIN}}{1.password}:{1.uid}:{1.gid}::{1._mail}/{0}::\n"
        self._write("users", "".join(entry.format(user, self) for user in self.users))
        masters = self._write(
            "masters", f"{self.master_user}:{{PLAIN}}{self.master_password}::::::allow_nets=127.0.0.1\n"
        )
        sieve = self._write("junk.sieve", shipped("junk.sieve", {}))
        self._mkdir("etc")
        self._mkdir("etc/conf.d")
        if files_spam:
            self._write("etc/conf.d/99-hamwise.conf", shipped("dovecot-2.3.conf", {"/etc/hamwise/junk.sieve": sieve}))
        self._write(
            "hamwise-master-user.conf",
            shipped("dovecot-2.3-master-user.conf", {"/etc/dovecot/hamwise-master.passwd": masters}),
        )
        mailboxes = "".join(MAILBOX.format(name) for name in ("Drafts", "Sent", "Trash"))
        self.config_file = self._write(
            "etc/dovecot.conf", CONFIG.format(server=self, folder=self.folder, hostname=HOSTNAME, mailboxes=mailboxes)
        )
        run("sievec", "-c", self.config_file, sieve, **self._options)
        self._command = ["dovecot", "-F", "-c", self.config_file]

    def __exit__(self, *exception):
        # A clean stop takes over a second, and the mail is about to be deleted.
        self._stop_signal = signal.SIGKILL
        super().__exit__(*exception)

    def reconfigure(self, settings):
        with self.config_file.open("a") as config:
            config.write(settings)
        self.restart()

    def doveadm(self, *arguments, input=b""):
        """Run doveadm on this instance and return its output."""
        return run("doveadm", "-c", self.config_file, *arguments, input=input, **self._options)

    def client(self, user):
        """An IMAP connection, logged in as the user. The caller closes it."""
        client = IMAPClient("127.0.0.1", self.port, ssl=False, timeout=30)
        client.login(address(user), self.password)
        return client

    def ssl_context(self):
        """A client context that trusts this instance's certificate."""
        return ssl.create_default_context(cafile=self.ca_file)

    def maildir(self, user):
        """The user's Maildir, which Dovecot makes when it first needs it."""
        return self._mail / address(user) / "Maildir"

    def delivered(self, user, folder="INBOX"):
        """The files now in one of the user's folders, oldest first."""
        path = self.maildir(user) / ("" if folder == "INBOX" else "." + imap_utf7.encode(folder).decode())
        return oldest_first([*path.glob("new/*"), *path.glob("cur/*")])

    def _is_ready(self):
        # Logged once all three ports are open.
        return "starting up" in self.log()[self._log_start :]

    def _make_certificates(self):
        def make(name, *options):
            command = f"openssl req -x509 -config /dev/null -days 2 -subj /CN={name} -keyout {name}.key -out {name}.pem"
            run(*command.split(), "-noenc", "-newkey", "ec", "-pkeyopt", "group:P-256", *options, **self._options)

        # Python 3.13 insists on the key usage and the key identifiers.
        extensions = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign", "subjectKeyIdentifier=hash"]
        make("ca", *(f"-addext={extension}" for extension in extensions))
        extensions = ["subjectAltName=DNS:localhost,IP:127.0.0.1", "authorityKeyIdentifier=keyid"]
        make("server", "-CA=ca.pem", "-CAkey=ca.key", *(f"-addext={extension}" for extension in extensions))
