import pytest

from hamwise.admin.list_files import ListFile
from hamwise.admin.list_values import parse_value
from hamwise.errors import HamwiseError

BOTH = [("sender", "pest@example.com"), ("domain", "example.net")]


def values(text, kind=None, side="block"):
    return list(ListFile("list.txt", text, side, kind).values(lambda _: None))


@pytest.mark.parametrize(
    "text",
    [
        "pest@example.com\nexample.net",
        "# Blocked\r\n\r\n  Pest@Example.COM  # rude\r\n*@example.net\r\n",
        "pest@example.com\r@example.net\r",
        "pest@example.com, .example.net\n",
        '"A. Pest" <pest@example.com>\n*.example.net ; since May\n',
        "pest@example.com REJECT go away\nexample.net 550 no\n",
        "From:pest@example.com\tERROR:550 no\nConnect:example.net DISCARD\n",
        "blacklist_from pest@example.com\nblocklist_from *@example.net\n",
        'Our list\nname;value;added\nJ.Smith;pest@example.com;2027-01-02\n;;\n"Pests; Inc";example.net;2027-01-02\n',
        'recipient,sender,note\nalice@example.org,pest@example.com,"fraud;\ntwice"\nalice@example.org,example.net,\n',
        "pest@example.com,fraud; twice\n127.0.0.1 localhost\n::1 ip6-loopback\n127.0.0.1 example.net\n",
        "- pest@example.com\n0.0.0.0 example.net\n",
        "ｐｅｓｔ＠example.com\u200b\n||example[.]net^\n",
    ],
)
def test_a_list_as_people_keep_it_gives_the_same_entries(text):
    assert values(text) == BOTH


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("192.0.2.7", None, ("client", "192.0.2.7/32")),
        ("192.0.2.7/24", None, ("client", "192.0.2.0/24")),
        ("192.0.2", None, ("client", "192.0.2.0/24")),
        ("[2001:DB8::]/32", None, ("client", "2001:db8::/32")),
        ("hxxps://www.Bad.example.com/x", None, ("link", "bad.example.com")),
        (".example", None, ("domain", "example")),
        ("*@*.example", None, ("domain", "example")),
        ("例子.example", None, ("domain", "xn--fsqu00a.example")),
        ("+86 138-0013-8000", "phone", ("phone", "3800138000")),
        ("6222 0200 0000 0000", "card", ("card", "6222020000000000")),
        ("Daikai_88", "wechat", ("wechat", "daikai_88")),
    ],
)
def test_each_kind_of_value_has_one_spelling(text, kind, value):
    assert parse_value(text, kind) == value


@pytest.mark.parametrize(
    ("text", "kind", "cause"),
    [
        ("example.net\nnot a domain\n", None, "line 2"),
        ("example.net\nexample.com OK\n", None, "doesn't block"),
        ("example.com OK partner\n", None, "doesn't block"),
        ("example.com FILTER smtp:x\n", None, "doesn't block"),
        ("email,action\ngood@example.com,allow\n", None, "doesn't block"),
        ("a,b\nann@example.com,bob@example.com\n", None, "no one column"),
        ("192.0.2.1 - 192.0.2.50\n", None, "CIDR"),
        ("13800138000.0\n", "phone", "line 1"),
        ("1.38E+10\n", "phone", "line 1"),
        ("13800138000\n", None, "--kind"),
        ("example.net\ncom\n", None, "line 2"),
        ("example.net\nspam*@example.com\n", None, "line 2"),
        ("blacklist_from *@example.net sales*@example.com\n", None, r"'sales\*@example.com' has a wildcard"),
    ],
)
def test_a_doubtful_line_is_named(text, kind, cause):
    with pytest.raises(HamwiseError, match=cause):
        values(text, kind)


@pytest.mark.parametrize(
    ("form", "column", "text"),
    [
        ("lines", "", "# Blocked\npest@example.com\n\nexample.net\n"),
        ("csv", "", "who;why\npest@example.com;rude\nexample.net;fraud\n"),
        ("csv", "", "pest@example.com,rude\nexample.net,fraud\n"),
        ("", "2", "ann@example.org,pest@example.com\nbob@example.org,example.net\n"),
        ("", "B", "Our list\na\tb\nann@example.org\tpest@example.com\nbob@example.org\texample.net\n"),
        ("access", "", "From:pest@example.com REJECT\nexample.net 550 no\n"),
        ("spamassassin", "", "required_score 5\nblocklist_from pest@example.com *@example.net\n"),
    ],
)
def test_a_named_format_is_read_without_guessing(form, column, text):
    assert list(ListFile("list.txt", text, "block", None, form, column).values(pytest.fail)) == BOTH


def test_a_hosts_file_gives_its_names_and_never_its_addresses():
    file = ListFile("hosts", "127.0.0.1 localhost\n192.0.2.1 a.example b.example\n", "block", None, "hosts")
    assert list(file.values(pytest.fail)) == [("domain", "a.example"), ("domain", "b.example")]


@pytest.mark.parametrize(
    ("form", "column", "text", "cause"),
    [
        ("lines", "", "Our list\nexample.net\n", "line 1"),
        ("lines", "", "example.net\nexample.com, example.org\n", "line 2"),
        ("hosts", "", "0.0.0.0 a.example\nexample.net\n", "line 2.*format hosts"),
        ("access", "", "example.net OK\n", "doesn't block"),
        ("csv", "", "ann@example.org,pest@example.com\n", "line 1.*--column"),
        ("", "c", "a,b\nexample.net,x\n", "no column headed 'c'"),
        ("", "3", "example.net,x\n", "line 1"),
    ],
)
def test_what_doesnt_fit_the_named_format_is_refused(form, column, text, cause):
    with pytest.raises(HamwiseError, match=cause):
        list(ListFile("list.txt", text, "block", None, form, column).values(pytest.fail))


def test_taking_several_values_from_a_line_is_said_once():
    guesses = []
    list(ListFile("list.txt", "a.example,b.example\nc.example,d.example\n", "block", None).values(guesses.append))
    assert guesses == ["list.txt, line 1: took 2 values; for one, give --format or --column"]


def test_spamassassin_s_senders_that_need_proof_are_allowed_like_any_other():
    assert values("whitelist_auth pest@example.com *@example.net\n", side="allow") == BOTH
