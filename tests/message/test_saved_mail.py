import gzip

import pytest

from hamwise.mailboxes import compression, files
from hamwise.mailboxes.files import find_mail, read_each
from hamwise.message.context import ParseContext
from testbed import made_up

SEPARATOR = b"From - Mon Feb  1 10:00:00 2027\n"


def found(path, data, wanted=None):
    """The texts that are read, and the reasons for skipping the rest."""
    path.write_bytes(data)
    skips = []
    mail = find_mail([str(path)], wanted)
    texts = read_each(mail, ParseContext(), lambda _, it: it.content.text.strip(), lambda _, why: skips.append(why))
    return [text for _, text in texts], skips


def test_results_and_skips_keep_their_places_however_far_ahead_mail_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "READ_AHEAD_BYTES", 1000)
    for number in range(300):
        (tmp_path / f"{number:03}").write_bytes(made_up.mail(f"{number}\n") if number % 7 else b"")
    mail, skipped = find_mail([str(tmp_path)]), []
    results = read_each(mail, ParseContext(), lambda n, it: (n, int(it.content.text)), lambda it, _: skipped.append(it))
    assert list(results) == [(number, (number, number)) for number in range(300) if number % 7]
    assert skipped == [it.source for it in mail[::7]]


def mbox(*headers):
    return b"".join(SEPARATOR + made_up.mail(f"{number}\n", headers=it + "\n") for number, it in enumerate(headers))


@pytest.mark.parametrize(("flags", "result"), [(1, (["Text"], [])), (3, ([], ["it is marked as deleted"]))])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_apple_mail_is_read_without_its_wrapping(tmp_path, flags, result, line_end):
    raw = made_up.mail("Text\n")
    data = b"%-10d\n%s<?xml?>\n<plist><key>flags</key>\n<integer>%d</integer></plist>" % (len(raw), raw, flags)
    assert found(tmp_path / "1.emlx", data.replace(b"\n", line_end)) == result


@pytest.mark.parametrize(
    "mark", ["X-Mozilla-Status: 0009", "X-Mozilla-Status2: 00200000", "X-Status: AD", "X-Gmail-Labels: Opened,Trash"]
)
def test_deleted_mail_in_an_mbox_is_skipped(tmp_path, mark):
    data = mbox("X-Mozilla-Status: 0001\nX-Status: A", mark)
    assert found(tmp_path / "Inbox", data) == (["0"], ["it is marked as deleted"])


@pytest.mark.parametrize(("wanted", "texts"), [("ham", ["0", "2"]), ("spam", ["1", "2"]), (None, ["0", "1", "2"])])
def test_mail_that_gmail_filed_the_other_way_is_skipped(tmp_path, wanted, texts):
    data = mbox("X-Gmail-Labels: Inbox,Not spam", "X-Gmail-Labels: Unread,\n Spam", "X-Gmail-Labels: Opened")
    read, skips = found(tmp_path / "All mail", data, wanted)
    assert (read, len(skips)) == (texts, 3 - len(texts))


def test_a_compressed_mbox_may_be_larger_than_any_message(tmp_path, monkeypatch):
    for module in files, compression:
        monkeypatch.setattr(module, "MAX_MESSAGE_BYTES", 1000)
    for count in 50, 70:
        data = gzip.compress(mbox(*["Status: RO"] * count))
        assert found(tmp_path / "mbox.gz", data) == ([str(number) for number in range(count)], [])


def test_a_compressed_file_of_padding_doesnt_fill_the_disk(tmp_path, monkeypatch):
    for module in files, compression:
        monkeypatch.setattr(module, "MAX_MESSAGE_BYTES", 10_000)
    monkeypatch.setattr(compression, "MAX_BYTES_WITHOUT_MAIL", 100_000)
    assert found(tmp_path / "a.gz", gzip.compress(SEPARATOR + bytes(2_000_000))) == ([], [compression.TOO_LARGE])
