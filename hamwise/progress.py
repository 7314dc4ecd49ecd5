"""Progress bars, on a terminal only and only once the work has taken a second."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], total: int | None, doing: str) -> Iterable[Item]:
    if not sys.stderr.isatty() or (total is not None and total < 100):
        return items
    from tqdm import tqdm  # 30 ms, which quick commands are spared

    tqdm.monitor_interval = 0  # its thread would keep parallel_map from forking
    return tqdm(items, desc=doing, total=total, unit="", delay=1, leave=False)
