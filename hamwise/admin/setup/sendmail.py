"""Put Hamwise among Sendmail's milters, and take it out: in sendmail.mc, from which m4 makes sendmail.cf."""

import os
import re
import signal

from hamwise.admin.servers.mta import place_among, reachable
from hamwise.admin.servers.programs import run, statements, text_of
from hamwise.admin.servers.sendmail import COMPILED, SOURCE, Sendmail
from hamwise.admin.setup.changes import Edit, Files
from hamwise.admin.shipped import shipped
from hamwise.errors import HamwiseError
from hamwise.milter.address import Address

_OURS = re.compile(r"^INPUT_MAIL_FILTER\(`hamwise'.*\n?", re.MULTILINE)
_FILTER = re.compile(r"^INPUT_MAIL_FILTER\([^)]*\).*\n", re.MULTILINE)
_FIRST_MAILER = re.compile(r"^(?:MAILER\(|MAILER_DEFINITIONS|LOCAL_(?:CONFIG|RULE))|\Z", re.MULTILINE)


def _source() -> str:
    """Raises HamwiseError if compiling it would lose anything."""
    source = text_of(SOURCE) or ""
    if statements(run("m4", input=source)) != statements(text_of(COMPILED) or ""):
        raise HamwiseError(
            f"{COMPILED} isn't what {SOURCE} makes; put any change of yours into the latter, run `sendmailconfig`, "
            "and try again"
        )
    return source


def _files(source: str) -> Files:
    return {SOURCE: source, COMPILED: run("m4", input=source)}


class SendmailEditor:
    name = "Sendmail"

    def __init__(self, sendmail: Sendmail) -> None:
        self._sendmail = sendmail

    def wanted(self, undone: Files, listen: Address, has_verifier: bool) -> Files:
        if self._sendmail.is_connected(listen):
            return {}
        source = _OURS.sub("", _source())
        line = _OURS.findall(shipped("sendmail.mc"))[0].replace("inet:8894@127.0.0.1", str(reachable(listen)))
        others = list(_FILTER.finditer(source))
        place = place_among([it[0] for it in others], has_verifier)
        starts = [it.start() for it in others] + [
            others[-1].end() if others else next(_FIRST_MAILER.finditer(source)).start()
        ]
        files = _files(source[: starts[place]] + line + source[starts[place] :])
        if not Sendmail(files[COMPILED]).is_connected(listen):
            raise HamwiseError(
                f"{SOURCE} lists its milters by name; add hamwise to confINPUT_MAIL_FILTERS or InputMailFilters, "
                "add the line of `hamwise deploy sendmail.mc`, and run `sendmailconfig`"
            )
        return files

    def without(self, edit: Edit) -> Files:
        return _files(_OURS.sub("", _source()))

    def check(self, is_undoing: bool) -> None:
        self._sendmail.ask("")

    def reload(self) -> None:
        if pid := self._sendmail.process():
            os.kill(pid, signal.SIGHUP)
