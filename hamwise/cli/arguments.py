"""Every command's arguments. `run` names the module in this package, and the function, that carries it out."""

import argparse
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from hamwise import __version__
from hamwise.cli.compare_arguments import add_compare_arguments

_PATHS = "a message file, a folder of them, a Maildir, an mbox, or - for standard input"

_Command = Callable[[str, str, str], argparse.ArgumentParser]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}; see `{self.prog} --help`\n")


class _CommandParser(_Parser):
    """Takes options anywhere among the other arguments, as in `learn spam --user alice FILE`."""

    _is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._is_parsing:  # the intermixed parser calls back
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._is_parsing = False


def _date(text: str) -> int:
    try:
        return int(datetime.fromisoformat(text).timestamp())
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(f"{text!r} is no date; write 2027-01-31 or 2027-01-31T14:30") from None


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 1 << 31:
        raise argparse.ArgumentTypeError(f"{text!r} is no whole number above 0")
    return int(text)


def _add_places(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", default=default, help="the settings file")
    parser.add_argument("--state", metavar="DIR", default=default, help="the state folder")


def _add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", help="only this user's")
    parser.add_argument("--sender", help="only mail from this address, or this @domain")
    parser.add_argument("--since", type=_date, metavar="DATE", help="only what was learned on or after this date")
    parser.add_argument("--until", type=_date, metavar="DATE", help="only what was learned before this date")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hamwise", description="A spam filter that learns as users move their mail.")
    parser.add_argument("--version", action="version", version=f"hamwise {__version__}")
    _add_places(parser, None)
    parser.set_defaults(listen=None, workers=None, maildir=None)  # these override settings, where a command has them
    commands = parser.add_subparsers(metavar="COMMAND", required=True, parser_class=_CommandParser)

    def command(name: str, run: str, purpose: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=purpose, description=purpose)
        subparser.set_defaults(run=run)
        _add_places(subparser, argparse.SUPPRESS)
        return subparser

    for add in _add_services, _add_training, _add_scoring, _add_record, _add_lists, _add_measuring, _add_upkeep:
        add(command)
    return parser


def _add_services(command: _Command) -> None:
    serve = command("serve", "serve:serve", "run the milter")
    serve.add_argument("--listen", metavar="SOCKET", help="inet:8894@127.0.0.1 or unix:PATH")
    serve.add_argument("--workers", type=_count, metavar="N", help="one for each core by default")

    watch = command("watch", "watch:watch", "run the learner")
    watch.add_argument("--maildir", action="append", metavar="GLOB", help="each match is one user's Maildir")
    watch.add_argument("--once", action="store_true", help="catch up and exit")
    watch.add_argument("--dry-run", action="store_true", help="show what would be learned, and why; change nothing")

    web = command("web", "web:web", "run the web console")
    web.add_argument("--listen", dest="web_listen", metavar="HOST:PORT", help="127.0.0.1:8895 by default")
    web.add_argument("--new-password", action="store_true", help="replace the password, print it, and exit")


def _add_training(command: _Command) -> None:
    learn = command("learn", "training:learn", "learn mail as spam or ham")
    learn.add_argument("label", nargs="?", choices=("spam", "ham"))
    learn.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS)
    learn.add_argument("--index", type=Path, metavar="FILE", help="a TREC index: lines of 'spam FILE' or 'ham FILE'")
    learn.add_argument("--user", help="as this user's correction")
    learn.add_argument("--category", help="the kind of spam")

    forget = command("forget", "training:forget", "undo lessons exactly, and erase their excerpts")
    forget.add_argument("paths", nargs="*", metavar="PATH", help=_PATHS)
    forget.add_argument("--message", action="append", metavar="ID", help="a message's id, as `history` shows it")
    _add_selection(forget)

    history = command("history", "history:history", "list lessons and skips")
    _add_selection(history)
    history.add_argument("--limit", type=_count, metavar="N", help="only the newest N")
    _add_json(history)


def _add_scoring(command: _Command) -> None:
    classify = command("classify", "scoring:classify", "print a verdict for each message")
    classify.add_argument("paths", nargs="+", metavar="PATH", help=_PATHS)
    explain = command("explain", "scoring:explain", "show what one message says and why it scores as it does")
    explain.add_argument(
        "path", metavar="PATH|ID", help="a message file, - for standard input, or an id from `trace` or `history`"
    )
    for parser in classify, explain:
        parser.add_argument("--user", help="with this recipient's lists and corrections")
        _add_json(parser)


def _add_record(command: _Command) -> None:
    trace = command("trace", "record:trace", "search the record of scanned mail")
    trace.add_argument("--sender", help="only mail from this address, or this @domain")
    trace.add_argument("--user", help="only mail to this user or address")
    trace.add_argument("--subject", metavar="TEXT", help="only mail whose subject holds this")
    trace.add_argument("--since", type=_date, metavar="DATE", help="only mail on or after this date")
    trace.add_argument("--until", type=_date, metavar="DATE", help="only mail before this date")
    trace.add_argument("--queue-id", metavar="ID", help="only the mail with this id in the MTA's log")
    trace.add_argument("--held", action="store_true", help="only mail that was held and not yet released")
    trace.add_argument("--limit", type=_count, metavar="N", help="only the newest N")
    _add_json(trace)

    release = command("release", "record:release", "deliver held mail to the Inbox, and learn it as ham")
    release.add_argument("ids", nargs="+", metavar="ID", help="as `trace` shows it")
    command("release-service", "release_service:release_service", "for hamwise-release.socket: release a held message")


def _add_lists(command: _Command) -> None:
    lists = command("lists", "lists:lists", "manage the allow and block lists")
    lists.add_argument("verb", choices=("add", "remove", "import", "show"))
    lists.add_argument("side", nargs="?", choices=("allow", "block"))
    lists.add_argument("values", nargs="*", metavar="VALUE", help="entries or, for import, files of them")
    lists.add_argument(
        "--kind",
        choices=("sender", "domain", "client", "link", "address", "phone", "card", "qq", "wechat"),
        help="a sender, domain or client needs none",
    )
    lists.add_argument(
        "--format",
        choices=("lines", "csv", "hosts", "access", "spamassassin"),
        help="of the files to import; without it, each line's form is recognised",
    )
    lists.add_argument("--column", metavar="NAME", help="of a CSV file to import: its heading, or its number from 1")
    lists.add_argument("--user", help="this user's list, not the site's")
    lists.add_argument(
        "--client", action="append", metavar="NETWORK", help="where an allowed sender's or domain's mail comes from"
    )


def _add_measuring(command: _Command) -> None:
    evaluate = command("evaluate", "measuring:evaluate", "score, then learn, each message in a scratch model")
    evaluate.add_argument("index", type=Path, metavar="INDEX", help="a TREC index")
    evaluate.add_argument("--scores", type=Path, metavar="FILE", help="gets a line 'spam|ham SCORE' for each message")
    _add_json(evaluate)

    report = command("report", "measuring:report", "write one HTML page on how the filter is doing")
    report.add_argument("output", nargs="?", type=Path, default=Path("hamwise-report.html"), metavar="FILE")
    report.add_argument("--scores", type=Path, metavar="FILE", help="from `evaluate --scores`, not the traffic")
    report.add_argument("--since", type=_date, metavar="DATE", help="only the traffic on or after this date")

    _add_json(command("categories", "measuring:categories", "list each category's size and keywords"))
    add_compare_arguments(command("compare", "compare:compare", "compare other methods with Hamwise's on your mail"))


def _add_upkeep(command: _Command) -> None:
    setup = command("setup", "setup:setup", "connect the MTA and Dovecot that are on this machine")
    setup.add_argument("--dry-run", action="store_true", help="show each change, and make none")
    setup.add_argument("--undo", action="store_true", help="take the changes back")
    setup.add_argument("--yes", "-y", action="store_true", help="ask nothing, as when there is no terminal")
    setup.add_argument(
        "--dns-lists", nargs="?", const="", metavar="KEY", help="turn on Spamhaus's lists, with its key if you have one"
    )
    check = command("check", "upkeep:check", "check the settings file, and the files that it names")
    check.add_argument("--only", choices=("milter", "learner"), help="only what this service reads")
    _add_json(command("status", "status:status", "show what has been learned, and any problems"))
    doctor = command("doctor", "doctor:doctor", "check the installation, and name the fix for each fault")
    doctor.add_argument("--mailbox", metavar="ADDRESS", help="follow a test message into this user's Junk folder")
    doctor.add_argument("--mta-user", metavar="ACCOUNT", help="the MTA's account, if it isn't postfix")
    doctor.add_argument("--milter-user", metavar="ACCOUNT", help="the milter's account, if it isn't hamwise")
    doctor.add_argument("--listen", metavar="SOCKET", help="as given to `serve`")
    doctor.add_argument("--maildir", action="append", metavar="GLOB", help="as given to `watch`")
    command("rebuild", "upkeep:rebuild", "upgrade the database and build the model afresh from the ledger")
    command("backup", "upkeep:backup", "copy all that is stored into one file").add_argument("file", type=Path)
    restore = command("restore", "upkeep:restore", "load a backup, into SQLite or PostgreSQL")
    restore.add_argument("file", type=Path)
    restore.add_argument("--replace", action="store_true", help="overwrite what the database holds")
    deploy = command("deploy", "upkeep:deploy", "print a shipped file for systemd, Postfix, Sendmail or Dovecot")
    deploy.add_argument("name", nargs="?", metavar="NAME", help="without it, their folder and names")
