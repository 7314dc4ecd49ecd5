"""Read a table of labels and texts, as scripts and spreadsheets save it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import dropwhile
from operator import not_
from pathlib import Path

from hamwise.classifier.categories import category_name
from hamwise.classifier.model import LABELS
from hamwise.errors import HamwiseError
from hamwise.message.parse import MAX_MESSAGE_BYTES
from hamwise.settings import read_text

LABEL_HEADINGS = ("label", "class", "category", "type", "target", "v1", "标签", "类别")
TEXT_HEADINGS = ("text", "message", "body", "content", "sms", "v2", "文本", "内容")
TOP_ROWS = 50

_LABEL = re.compile(r"\w[\w ./&-]{0,39}")
_REMEDY = "each row needs a label (spam, ham or a category) and a text, parted by a tab, comma or semicolon"

Row = tuple[int, list[str]]  # its first line's number, and its cells


def read_table(path: Path) -> list[tuple[int, str, str]]:
    """Each row's line number, label and text."""
    text = unicodedata.normalize("NFC", read_text(path))
    csv.field_size_limit(MAX_MESSAGE_BYTES)
    delimiter = max("\t,;|", key=lambda it: _rows_with_a_label(text, it))
    rows = [(line, cells) for line, cells in _rows(path, text, delimiter) if any(map(str.strip, cells))]
    rows = list(dropwhile(lambda row: len(row[1]) < 2, rows))  # a title
    start, label_column, text_columns = _layout(path, rows)
    found = []
    for line, cells in rows[start:]:
        if len(cells) <= max(label_column, text_columns.start) or not _LABEL.fullmatch(cells[label_column].strip()):
            raise HamwiseError(f"{path}, line {line}: {delimiter.join(cells)[:60]!r} doesn't fit; {_REMEDY}")
        found.append((line, _label(cells[label_column]), delimiter.join(cells[text_columns]).rstrip(delimiter)))
    if not found:
        raise HamwiseError(f"{path} has no rows, and is no TREC index of files that exist; {_REMEDY}")
    return found


def _label(cell: str) -> str:
    return category_name(unicodedata.normalize("NFKC", cell))


def _rows_with_a_label(text: str, delimiter: str) -> int:
    rows = (line.split(delimiter) for line in text.split("\n", TOP_ROWS)[:TOP_ROWS] if delimiter in line)
    return sum(any(_LABEL.fullmatch(cell.strip(' "')) for cell in cells) for cells in rows)


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    lines = text.split("\n")
    # Tab-separated files are mostly written without quoting, and there a stray quote must not swallow the next rows.
    if delimiter == "\t" and all(dropwhile(not_, ("\t" in line for line in lines if line.strip()))):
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


def _layout(path: Path, rows: list[Row]) -> tuple[int, int, slice]:
    """The first row of data, the label's column and the text's."""
    top = [[_label(cell) for cell in cells] for _, cells in rows[:TOP_ROWS]]
    for number, cells in enumerate(top):
        labels, texts = ([cells.index(it) for it in names if it in cells] for names in (LABEL_HEADINGS, TEXT_HEADINGS))
        if labels and texts:
            is_last = texts[0] == len(cells) - 1  # then it may hold unquoted delimiters
            return number + 1, labels[0], slice(texts[0], None if is_last else texts[0] + 1)
    if all(len(cells) == 2 and cells[1] in LABELS for cells in top):
        return 0, 1, slice(0, 1)
    # A first label that never comes again is a heading or an id, and a full third column may be the text.
    is_lone = top[0][0] not in LABELS and all(cells[0] != rows[0][1][0] for _, cells in rows[1:])
    if is_lone or all(any(cells[2:]) for cells in top):
        raise HamwiseError(f"{path}, line {rows[0][0]}: the columns are unclear; head two of them 'label' and 'text'")
    return 0, 0, slice(1, None)
