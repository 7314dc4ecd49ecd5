"""The report, in a real browser."""

import functools
import os
import re
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from testbed import made_up

pytestmark = pytest.mark.system

HOSTILE = [
    "<script>document.title='owned'</script>",
    '"><img src=/stolen onerror="document.title=`owned`">',
    "</table></style><link rel=stylesheet href=/stolen>&amp;",
]


def in_browser(page):
    """The document once it has loaded, and every path that the browser asked for."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=page.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = (
            "--headless --dump-dom --disable-gpu --disable-quic --no-first-run --disable-sync "
            "--disable-background-networking --disable-component-update --no-proxy-server"
        ).split()
        options += [
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"--user-data-dir={page.parent}/profile",
        ]
        options += ["--no-sandbox"] * (os.geteuid() == 0)
        url = f"http://127.0.0.1:{server.server_port}/{page.name}"
        document = subprocess.run(["chromium", *options, url], capture_output=True, text=True, timeout=90).stdout
        server.shutdown()
    return document, requests


def test_hostile_subjects_stay_text_and_nothing_is_loaded(trained):
    mails = [made_up.mail(subject=subject, sender="<b>@example.com") for subject in HOSTILE]
    trained.learn("spam", mails, "--user", "<i>ann</i>", "--category", "<u>")
    page = trained.folder / "report.html"
    trained.run("report", page)
    assert page.stat().st_mode & 0o077 == 0
    # Without the policy, so that the escaping alone is tested.
    page.write_text(re.sub("<meta http-equiv[^>]*>", "", page.read_text(), count=1))
    document, requests = in_browser(page)
    assert requests == ["/report.html"]
    assert "<title>Hamwise report</title>" in document
    assert not re.search("<(script|img|i>|b>|u>)", document)
    for subject in HOSTILE:
        assert subject.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;") in document
    titles = ["Corrections over time", "Score distributions", "ROC curve", "Learning curve"]
    assert re.findall('<svg[^>]*aria-label="(.*?)"', document) == titles


def test_a_report_of_an_evaluation_says_what_each_threshold_costs(site):
    (site.folder / "scores").write_text("ham -3\nham 1.5\nspam 1\nspam 5\n")
    site.run("report", site.folder / "page", "--scores", site.folder / "scores")
    assert "<td>0.9</td><td>1.28</td><td>1 (50.000%)</td><td>50.00%</td>" in (site.folder / "page").read_text()


def test_a_report_of_nothing_says_so(site):
    site.run("report", site.folder / "page")
    assert "nothing to draw" in (site.folder / "page").read_text()
