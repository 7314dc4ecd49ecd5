"""Read every file under some folders, and compare the text with any expected output beside it.

    python -m bench.reading FOLDER...

Expected output is NAME.json beside NAME.eml, in the form of stalwartlabs/mail-parser's test suite.
"""

import json
import sys
from pathlib import Path

from hamwise.classifier.features import extract_features
from hamwise.classifier.tokens import tokenize
from hamwise.mailboxes.files import find_mail
from hamwise.message.context import ParseContext
from hamwise.message.excerpt import take_excerpt
from hamwise.message.markup import read_html
from hamwise.message.parse import NotMail


def expected_of(path):
    """The subject, and the words of the parts that the suite calls the body."""
    tree = json.loads(path.read_text())
    subjects = [it["value"] for it in tree["parts"][0]["headers"] if it["name"] == "subject"]
    bodies = [tree["parts"][number]["body"] for number in {*tree["text_body"], *tree["html_body"]}]
    texts = [it.get("Text") or read_html(it.get("Html", "").encode()).text for it in bodies if isinstance(it, dict)]
    return subjects[0].get("Text", "") if subjects and isinstance(subjects[0], dict) else "", " ".join(texts).split()


def main(folder):
    read = skipped = compared = agreed = 0
    for mail in find_mail([folder]):
        path = Path(mail.path)
        try:
            message = mail.read(ParseContext())
        except NotMail:
            skipped += 1
            continue
        tokenize(extract_features(take_excerpt(message)))
        read += 1
        if path.with_suffix(".json").exists():
            subject, words = expected_of(path.with_suffix(".json"))
            text = "".join(message.full_text().split())
            missing = [word for word in words if word not in text]
            compared += 1
            if missing or message.subject.split() != subject.split():
                print(f"  {path}: subject {message.subject!r}, expected {subject!r}; missing {missing[:8]}")
            else:
                agreed += 1
    print(f"{folder}: {read} read, {skipped} no mail; {agreed} of {compared} agree with the expected output")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        main(argument)
