import re
import tomllib
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

from hamwise.errors import HamwiseError
from hamwise.settings import Condition, Settings, load_settings

ROOT = Path(__file__).parents[2]


def load(tmp_path, data):
    (tmp_path / "settings").write_bytes(data if isinstance(data, bytes) else data.encode())
    return load_settings(tmp_path / "settings")


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("[actions]\nrejcet = 0.99", "unknown key actions.rejcet; did you mean actions.reject?"),
        ("[miltre]", "did you mean milter?"),
        ("workers = 2", "did you mean milter.workers?"),
        ('[milter]\nstate = "/x"', "did you mean state?"),
        ('milter.observe = "yes"', "write true or false"),
        ('milter.on_error = "tempfail"', "choose from accept, defer"),
        ('milter.workers = "2"', "without quotes"),
        ("milter.workers = 0", "milter.workers"),
        ("actions.reject = 99", "such as 0.99"),
        ("actions.reject = 0.5", "below spam"),
        ("actions.reject = 0.99\nactions.reject_one_in = 2000", "remove one"),
        ('learner.maildirs = "/home/*"', 'write ["/home/*"]'),
        ('[learner.imap]\nhost = "a"', "write [[learner.imap]]"),
        ('[[learner.imap]]\nhost = "a"\nusers = ["b"]', "password_file"),
        ('checks.nameservers = ["localhost"]', "write an address"),
        ('checks.blocklists = [{ zone = "bl.example", kind = "ip" }]', "choose from client, domain"),
        ('checks.blocklists = [{ zone = "bl.example=127.0.0.2", kind = "client" }]', "any return codes in codes"),
        ('[[rules]]\nname = "a"\nscore = 1', "a rule needs a pattern"),
        ('[[rules]]\nname = "a"\nscore = 1\npattern = "a"\nattachment = "b"', "combine them with all"),
        ('[[rules]]\nname = "a"\nscore = 1\nnone = [{ header = "To" }]', "a condition needs a pattern"),
        ("actions.reject = 0,99", "line 1"),
        ("state = '/x'".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_slip_is_named_with_its_fix(tmp_path, text, fix):
    with pytest.raises(HamwiseError, match=re.escape(fix)):
        load(tmp_path, text)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, "\ufeff[milter]\r\nworkers = 3\r\n").milter.workers == 3


def keys_and_defaults(section, prefix=""):
    for field in section.fields:
        inner = getattr(field.type, "item_type", field.type)
        if isinstance(inner, inspect.StructType) and inner.cls is not Condition:  # a rule has a condition's keys
            yield from keys_and_defaults(inner, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, None if field.default is msgspec.NODEFAULT else field.default


def test_the_manual_lists_every_key_with_its_default():
    documented, prefix = {}, ""
    for line in (ROOT / "docs/settings.md").read_text().splitlines():
        if line.startswith("## "):
            prefix = "".join(f"{name}." for name in re.findall(r"`\[+([\w.]+)\]+`", line))
        elif row := re.match(r"\| `(\w+)` \|(?: `(.*?)`)?", line):
            documented[prefix + row[1]] = tomllib.loads(f"it = {row[2]}")["it"] if row[2] else None
    actual = {
        key: None if default == "" else default for key, default in keys_and_defaults(inspect.type_info(Settings))
    }
    assert documented == actual


def test_every_example_in_the_manual_is_valid(tmp_path):
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    examples = [text for page in pages for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)]
    assert len(examples) > 3
    for text in [*examples, (ROOT / "deploy/hamwise.toml").read_text()]:
        assert load(tmp_path, text) != Settings()
