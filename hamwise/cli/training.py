"""`learn` and `forget`."""

import re
import time
from argparse import Namespace

from hamwise.admin.erasure import erase_user
from hamwise.classifier.categories import category_name
from hamwise.cli.common import Skips, settings_from, user_from
from hamwise.cli.history import selection_from
from hamwise.errors import HamwiseError
from hamwise.log import log
from hamwise.mailboxes.files import find_mail, read_each, read_index
from hamwise.message.parse import Message
from hamwise.storage.ledger import Selection
from hamwise.storage.lesson import Lesson
from hamwise.storage.store import Store
from hamwise.training.lessons import lesson_from, unwrap
from hamwise.training.trainer import Trainer


def learn(arguments: Namespace) -> None:
    if bool(arguments.index) == bool(arguments.label) or bool(arguments.label) != bool(arguments.paths):
        raise HamwiseError("say what to learn: `learn spam PATH...`, `learn ham PATH...` or `learn --index FILE`")
    category = category_name(arguments.category or "")
    if arguments.category is not None and (arguments.label == "ham" or not category):
        raise HamwiseError("only spam has a category, and its name needs a letter or a digit; check --category")
    store = Store(settings_from(arguments))
    user, now, skips = user_from(arguments, store), time.time(), Skips()
    if arguments.index:
        labelled = read_index(arguments.index)
    else:
        labelled = [(arguments.label, mail) for mail in find_mail(arguments.paths, arguments.label)]

    def lesson(number: int, message: Message) -> Lesson:
        label = labelled[number][0]
        return lesson_from(unwrap(message, context), user, label, "command", now, category if label == "spam" else "")

    trainer = Trainer(store).create()
    context = store.parse_context()
    lessons = read_each([mail for _, mail in labelled], context, lesson, skips)
    outcomes = trainer.learn(lesson for _, lesson in lessons)
    print(
        f"{outcomes['learned']} learned, {outcomes['relabelled']} relabelled, "
        f"{outcomes['unchanged']} already known, {skips.count} skipped"
    )


def forget(arguments: Namespace) -> None:
    store = Store(settings_from(arguments))
    selection = selection_from(arguments, store)
    ids = arguments.message or []
    if selection == Selection() and not (arguments.paths or ids):
        raise HamwiseError("say what to forget: give a PATH, --message, --user, --sender, --since or --until")
    if wrong := [text for text in ids if not re.fullmatch("[0-9a-f]{12,32}", text)]:
        raise HamwiseError(f"{wrong[0]!r} is no message's id; copy one from `hamwise history`")
    mail = find_mail(arguments.paths)
    is_erasure = selection == Selection(user_names=selection.user_names) and not (arguments.paths or ids)
    if store.ledger.database.version() is None:
        print("0 forgotten")
        return
    trainer = Trainer(store).create()
    if arguments.paths or ids:
        context = store.parse_context()
        # Release 0.1.0 learned SpamAssassin's reports themselves.
        named = read_each(mail, context, lambda _, it: (it.identity(), unwrap(it, context).identity()), Skips())
        selection.identities = [identity for _, both in named for identity in both]
        selection.identities += store.ledger.identities_starting(ids)
    correspondents = trainer.forget_correspondents(selection)
    print(f"{trainer.forget(selection)} forgotten" + f", and {correspondents} correspondents" * bool(correspondents))
    if is_erasure and (entries := erase_user(store, tuple(selection.user_names or ()))):
        print(f"{entries} erased from the record")
    if remains := store.ledger.scrub():
        log(remains)
