"""Scan each message and then learn it, in a scratch model: the protocol of the TREC spam track."""

from collections.abc import Callable, Iterator, Sequence

from hamwise.classifier.model import Label, Model, Summary
from hamwise.mailboxes.files import SavedMail, read_each
from hamwise.message.parse import Message
from hamwise.policy.lists import Lists
from hamwise.scan import Examined, Result, Scanner
from hamwise.settings import Settings
from hamwise.storage.lesson import Lesson
from hamwise.training.replay import Prepared, Replay
from hamwise.users import GLOBAL


def scratch_lesson(label: Label, category: str = "") -> Lesson:
    """For a model that has no ledger."""
    return Lesson(identity=b"", user=GLOBAL, label=label, category=category, cause="command", time=0, id=1)


def replay_corpus(
    settings: Settings, index: Sequence[tuple[Label, SavedMail]], on_skip: Callable[[str, str], None]
) -> Iterator[tuple[int, Result]]:
    """Each message's place in the index, and the result that the milter would have had for it."""
    scanner, lists, model = Scanner(settings), Lists(), Model(Summary(max_tokens=settings.model.max_tokens))

    def examine(_: int, message: Message) -> tuple[bytes, Examined]:
        return message.identity(), scanner.examine(model, lists, message)

    replay = Replay(model)
    learned: dict[bytes, Label] = {}
    for number, (identity, examined) in read_each([it for _, it in index], settings.parse_context(), examine, on_skip):
        yield number, scanner.conclude(model, lists, examined)
        label = index[number][0]
        if learned.get(identity) != label:  # as in the ledger, a repeat teaches nothing
            learned[identity] = label
            replay.learn(scratch_lesson(label), Prepared(examined.tokens))
