"""Find the Maildirs that a pattern matches, and each one's owner."""

import glob
import os
import re

_GENERIC_NAMES = ("maildir", ".maildir", "mail")
_PLACEHOLDER = re.compile(r"(\{user\}|\{domain\}|\*|\?|\[[^\]/]+\])")
_IREDMAIL_DATE = re.compile(r"-\d{4}(?:\.\d\d){5}$")


def find_maildirs(pattern: str) -> dict[str, str]:
    """Each match's path, and its owner."""
    pattern = os.path.abspath(os.path.expanduser(pattern))
    paths = sorted(glob.glob(pattern.replace("{user}", "*").replace("{domain}", "*")))
    owner_of = _spelled_owner if "{user}" in pattern else _guessed_owner
    return {path: owner_of(pattern, path) for path in paths if os.path.isdir(path)}


def _spelled_owner(pattern: str, path: str) -> str:
    pieces = _PLACEHOLDER.split(pattern)
    placeholders = pieces[1::2]
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = ["([^/])" if it[0] in "?[" else "([^/]*)" for it in placeholders]
    match = re.fullmatch("".join(pieces), path)
    assert match  # glob matched it
    found = dict(zip(placeholders, match.groups(), strict=True))
    return _address(found["{user}"], found.get("{domain}", ""))


def _guessed_owner(pattern: str, path: str) -> str:
    """From the folders that wildcards matched: the last is the user, and the first that has a dot is the domain."""
    steps = path.split("/")
    wild = [glob.has_magic(step) or "{domain}" in step for step in pattern.split("/")]
    if steps[-1].lower() in _GENERIC_NAMES:
        steps.pop()
    names = [step for step, is_wild in zip(steps, wild, strict=False) if is_wild] or steps[-1:]
    return _address(names[-1], next((name for name in names[:-1] if "." in name), ""))


def _address(user: str, domain: str) -> str:
    user = _IREDMAIL_DATE.sub("", user)
    return f"{user}@{domain}" if domain and "@" not in user else user
