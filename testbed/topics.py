"""Made-up mail that is hard to tell apart: every kind has the same header, and mostly the same words."""

import random
from functools import cache

from testbed import made_up


@cache
def _vocabulary(topic, size):
    rng = random.Random(topic)
    return ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 8))) for _ in range(size)]


def words(topics, seed, count=60):
    """Six in ten are common to all mail. The others come from these topics, whose names are apart by spaces."""
    rng = random.Random(f"{topics} {seed}")
    pools = [_vocabulary("common", 300), *(_vocabulary(topic, 120) for topic in topics.split())]
    return " ".join(rng.choice(pools[0] if rng.random() < 0.6 else rng.choice(pools[1:])) for _ in range(count))


def about(topics, seed, sender=None, headers="", text=None):
    sender = sender or f"{words('names', f'{topics} {seed}', 2).replace(' ', '.')}@example.net"
    return made_up.mail(text or words(topics, seed), words(topics, f"subject {seed}", 4), sender, headers)
