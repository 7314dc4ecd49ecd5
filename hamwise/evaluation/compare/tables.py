"""Read a table of labels and texts, as scripts and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from hamwise.classifier.lesson import LABELS, category_name
from hamwise.errors import HamwiseError
from hamwise.message.reading import MAX_MESSAGE_BYTES
from hamwise.settings import read_text

LABEL_HEADINGS = ("label", "class", "category", "type", "target", "v1", "标签", "类别")
TEXT_HEADINGS = ("text", "message", "body", "content", "sms", "v2", "文本", "内容")
TOP_ROWS = 50

_LABEL = re.compile(r"\w[\w ./&-]{0,39}")
_REMEDY = "each row needs a label (spam, ham or a category) and a text, parted by a tab, comma or semicolon"

Row = tuple[int, list[str]]  # its first line's number, and its cells


def read_table(path: Path) -> list[tuple[int, str, str]]:
    """Each row's line number, label and text."""
    text = read_text(path)
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    delimiter = max("\t,;|", key=lambda it: _rows_with_a_label(text, it))
    rows = [(line, cells) for line, cells in _rows(path, text, delimiter) if any(map(str.strip, cells))]
    start, label_column, text_columns = _layout(rows)
    found = []
    for line, cells in rows[start:]:
        if len(cells) <= max(label_column, text_columns.start) or not _LABEL.fullmatch(cells[label_column].strip()):
            raise HamwiseError(f"{path}, line {line}: {delimiter.join(cells)[:60]!r} doesn't fit; {_REMEDY}")
        found.append((line, category_name(cells[label_column]), delimiter.join(cells[text_columns]).rstrip(delimiter)))
    if not found:
        raise HamwiseError(f"{path} is neither a table nor a TREC index whose files exist; {_REMEDY}")
    if 2 * len({label for _, label, _ in found} - set(LABELS)) > len(found):
        raise HamwiseError(f"{path} has a new label on most rows; head the right columns 'label' and 'text'")
    return found


def _rows_with_a_label(text: str, delimiter: str) -> int:
    rows = (line.split(delimiter) for line in text.split("\n", TOP_ROWS)[:TOP_ROWS] if delimiter in line)
    return sum(any(_LABEL.fullmatch(cell.strip(' "')) for cell in cells) for cells in rows)


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    lines = text.split("\n")
    # Tab-separated files are mostly written without quoting, and there a stray quote must not swallow the next rows.
    is_one_a_line = delimiter == "\t" and all("\t" in line for line in lines[TOP_ROWS // 10 :] if line.strip())
    if is_one_a_line and len(lines) > TOP_ROWS // 10:
        for number, line in enumerate(lines, 1):
            try:
                yield number, next(csv.reader([line], delimiter="\t", strict=True))
            except csv.Error:
                yield number, line.split("\t")
        return
    reader, number = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=True), 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise HamwiseError(
            f"{path}, line {number}: a stray quote; quote the text and double the quotes in it"
        ) from None


def _layout(rows: list[Row]) -> tuple[int, int, slice]:
    """The first row of data, the label's column and the text's."""
    top = [[cell.strip().casefold() for cell in cells] for _, cells in rows[:TOP_ROWS]]
    for number, cells in enumerate(top):
        labels, texts = ([cells.index(it) for it in names if it in cells] for names in (LABEL_HEADINGS, TEXT_HEADINGS))
        if labels and texts:
            is_last = texts[0] == len(cells) - 1  # then it may hold unquoted delimiters
            return number + 1, labels[0], slice(texts[0], None if is_last else texts[0] + 1)
    start = next((number for number, cells in enumerate(top) if len(cells) > 1 and cells[0]), len(rows))
    if all(len(cells) == 2 and cells[1] in LABELS for cells in top[start:]):
        return start, 1, slice(0, 1)
    return start, 0, slice(1, None)
