"""A small MTA on aiosmtpd: SMTP in, the milter protocol to the real daemon, a Maildir out."""

import asyncio
import smtplib

from aiosmtpd.controller import Controller

from hamwise.milter.client import ask
from testbed.servers import free_port

CLIENT = "192.0.2.7"  # whom the milter is told that the mail came from


class Harness:
    """Files flagged mail into Junk, as deploy/junk.sieve does. `maildir_of` gives a user's testbed.site.Maildir."""

    def __init__(self, milter_address, maildir_of):
        self._milter_address, self._maildir_of = milter_address, maildir_of
        self._controller = Controller(self, hostname="127.0.0.1", port=free_port(), server_hostname="mx.example.org")
        self.client = CLIENT
        self.login = ""
        self.delivered = []  # files, oldest first

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *exception):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):
        raw, sender, client = envelope.original_content, envelope.mail_from, self.client
        result = await asyncio.to_thread(
            ask, self._milter_address, raw, envelope.rcpt_tos, sender, client, "", self.login
        )
        if result.action != "accept":
            return result.reply
        if self.login:
            return "250 Sent"  # and dropped, as no mail leaves the machine
        trace = f"Return-Path: <{sender}>\nReceived: from {session.host_name} ([{client}]) by mx.example.org\n"
        folder = ".Junk" if (b"X-Spam-Flag", b"YES") in result.fields else ""
        for recipient in envelope.rcpt_tos:
            self.delivered.append(self._maildir_of(recipient).put(trace.encode() + result.message(), folder))
        return "250 Delivered"

    def send(self, raw, recipient="alice@example.org", sender="sender@example.net"):
        """Gives the delivered file. Raises smtplib.SMTPDataError if the milter refuses."""
        self._transfer(raw, recipient, sender)
        return self.delivered[-1]

    def submit(self, raw, recipient, login="alice@example.org"):
        """A user's outgoing mail."""
        self.login = login
        try:
            self._transfer(raw, recipient, login)
        finally:
            self.login = ""

    def _transfer(self, raw, recipient, sender):
        with smtplib.SMTP("127.0.0.1", self._controller.port, local_hostname="client.example.net") as smtp:
            smtp.sendmail(sender, [recipient], raw.replace(b"\n", b"\r\n"))
