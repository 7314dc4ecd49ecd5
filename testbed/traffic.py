"""Put mail into a site's record, scored by its own model, with the corrections that users made."""

import time

from hamwise.learner.intake import completer
from hamwise.scan import Scanner
from hamwise.storage.entry import SECOND
from hamwise.users import Users
from testbed import lessons


def record(site, arrivals):
    """Each arrival is a time, a message, its recipient, and the label that the recipient corrects it to, if wrong."""
    trainer = site.trainer()
    store, entries, corrections = trainer.store, [], []
    scanner, complete = Scanner(store.settings), completer(store, Users(store.settings.users))
    model, lists = store.models.load(), store.lists.load()
    for number, (when, raw, user, label) in enumerate(arrivals):
        message = lessons.read(raw)
        entry = scanner.scan(model, lists, message, [user]).entry(message)
        entry.number, entry.queue_id, entry.recipients = int(when * SECOND) + number, f"4Xk{number:07X}", [user]
        entry.client, entry.envelope_sender = f"192.0.2.{len(entry.sender)}", entry.sender
        entries.append(complete(entry))
        if label and (label == "spam") != (entry.verdict == "spam") and entry.action in ("accept", "tag"):
            corrections.append(lesson := lessons.lesson(raw, label, user, "moved", when=min(time.time(), when + 3600)))
            lesson.delivery, lesson.arrival_verdict = entry.id, entry.verdict
    store.record.add(entries)
    trainer.learn(corrections)
    return entries
