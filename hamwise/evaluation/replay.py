"""Score each message and then learn it, in a scratch model: the protocol of the TREC spam track."""

from collections.abc import Callable, Sequence

from hamwise.classifier.lesson import SITE, Label, Lesson
from hamwise.classifier.model import Model, Prepared, Summary, prepare
from hamwise.evaluation.figures import Scores
from hamwise.learner.files import SavedMail, read_each
from hamwise.message.excerpt import take_excerpt
from hamwise.message.reading import Message, Site
from hamwise.settings import Settings


def scratch_lesson(label: Label, category: str = "") -> Lesson:
    """For a model that has no ledger."""
    return Lesson(identity=b"", user=SITE, label=label, category=category, cause="command", time=0, id=1)


def replay(settings: Settings, index: Sequence[tuple[Label, SavedMail]], on_skip: Callable[[str, str], None]) -> Scores:
    """A file that is no mail scores 0, so that there is a score for each line of the index."""

    def read(_: int, message: Message) -> tuple[bytes, Prepared]:
        return message.identity(), prepare(scratch_lesson("ham"), take_excerpt(message))

    model = Model(Summary(max_tokens=settings.model.max_tokens))
    scores = [0.0] * len(index)
    learned: dict[bytes, Label] = {}
    site = Site(subject_tag=settings.actions.subject_tag)
    for number, (identity, prepared) in read_each([mail for _, mail in index], site, read, on_skip):
        lesson = scratch_lesson(index[number][0])
        lesson.shared = learned.get(identity) != lesson.label  # as in the ledger, a repeat teaches nothing
        learned[identity] = lesson.label
        scores[number] = model.learn(lesson, prepared)
    return Scores.of(zip((label for label, _ in index), scores, strict=True))
