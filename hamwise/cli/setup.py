"""`setup`."""

import re
import sys
from argparse import Namespace

from hamwise.admin.setup.plan import Plan, Setup
from hamwise.cli.doctor import indented
from hamwise.errors import HamwiseError, describe
from hamwise.log import log

_KEY = re.compile(r"\w+(?=\.\w+\.dq\.spamhaus\.net)")
_OFFER = (
    "DNS lists tag known sources of spam from the first day. Spamhaus's see which senders you ask about, are free "
    "only on its terms, and need a key or a resolver of your own."
)


def _answer(question: str) -> str:
    try:
        return input(f"{question} ").strip()
    except EOFError:
        return ""


def _agrees(question: str) -> bool:
    return _answer(f"{question} [y/N]").lower() in ("y", "yes")


def _show(heading: str, lines: list[str], bullet: str = "") -> None:
    if lines:
        shown = (indented(f"  {bullet}", _KEY.sub("KEY", line)) for line in lines)
        print(f"{heading}:", *shown, "", sep="\n", flush=True)


def _carry_out(plan: Plan) -> None:
    for step in plan.steps:
        try:
            step.carry_out()
            print(f"{step.program}: changed and checked", flush=True)
        except (HamwiseError, OSError) as error:
            plan.failures.append(f"{step.program}: {describe(error)}")


def setup(arguments: Namespace) -> int:
    job, key = Setup(arguments.config), arguments.dns_lists
    asks = sys.stdin.isatty() and not (arguments.yes or arguments.dry_run)
    checks = None if arguments.undo else job.settings().checks
    offers = key is None and checks and checks.enabled and not checks.blocklists
    if offers and asks and _agrees(f"{_OFFER}\nTurn them on?"):
        key = _answer("Your key for its Data Query Service, or nothing:")
    plan = job.undoing() if arguments.undo else job.plan(key)
    if offers and not asks:
        plan.notes.append(f"{_OFFER} To turn them on, run `hamwise setup --dns-lists [KEY]`.")
    _show("Found", plan.found)
    for step in plan.steps:
        _show(f"Changes to {step.program}", step.lines)
    if not plan.steps:
        print("There is nothing to undo." if arguments.undo else "There is nothing to change.")
    elif arguments.dry_run:
        print("Nothing was changed.")
    elif asks and not _agrees("Make these changes?"):
        raise HamwiseError("nothing was changed")
    else:
        _carry_out(plan)
    print()
    _show("Notes", plan.notes, "- ")
    for failure in plan.failures:
        log(failure)
    if not (plan.failures or (arguments.dry_run and plan.steps)):
        last = "check it all with a test message: `hamwise doctor --mailbox ADDRESS`"
        _show("Next", job.left_by_hand() if arguments.undo else [*job.remaining(), last], "- ")
    return int(bool(plan.failures))
