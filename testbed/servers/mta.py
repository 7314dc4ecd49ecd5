"""What Postfix and Sendmail share: sending mail in, and finding it once delivered."""

import re
import smtplib
from typing import NamedTuple

from .base import DOMAIN, MAIL_OWNER, Server, oldest_first

SENDER = "sender@example.net"
RECIPIENTS = (f"alice@{DOMAIN}",)


class Reply(NamedTuple):
    code: int
    text: str
    refused: dict  # recipient: (code, text)


def mailbox_name(address):
    return re.split("[+@]", address)[0].lower()


class MTA(Server):
    def __init__(self):
        super().__init__()
        self._mail = self._mkdir("mail", user=MAIL_OWNER.pw_uid)

    def send(self, raw, sender=SENDER, recipients=RECIPIENTS, client=None, login=None):
        """Send one message on a new connection, changing nothing but LF to CRLF.

        `client` is an address or (address, name), and `login` a SASL user name.
        A refusal is not an exception: the result is the reply that ended the transaction.
        """
        refused = {}
        # Without local_hostname, smtplib would look up this machine's name.
        with smtplib.SMTP("127.0.0.1", self.port, local_hostname="client.example.net", timeout=120) as smtp:
            smtp.command_encoding = "utf-8"
            smtp.ehlo()
            if client or login:
                self._impersonate(smtp, client, login)
            utf8 = "" if "".join([sender, *recipients]).isascii() else " SMTPUTF8"
            code, text = smtp.docmd(f"MAIL FROM:<{sender}> BODY=8BITMIME{utf8}")
            if code == 250:
                for recipient in recipients:
                    code, text = smtp.docmd(f"RCPT TO:<{recipient}>")
                    if code != 250:
                        refused[recipient] = code, text.decode(errors="replace")
                if len(refused) < len(recipients):
                    try:
                        code, text = smtp.data(raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
                    except smtplib.SMTPDataError as refusal:
                        code, text = refusal.args
        return Reply(code, text.decode(errors="replace"), refused)

    def delivered(self, user):
        """The files delivered so far to a user ("alice" or her address), oldest first."""
        return oldest_first((self._mail / mailbox_name(user)).glob("new/*"))

    def _impersonate(self, smtp, client, login):
        raise NotImplementedError(f"{type(self).__name__} has no XCLIENT, so client and login cannot be set")
