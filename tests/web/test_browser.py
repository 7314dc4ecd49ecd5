"""The console in a real browser."""

import re
import time
from pathlib import Path

import pytest

from testbed import made_up, traffic
from testbed.browser import HOST, Console, chromium
from testbed.servers.nginx import Nginx

pytestmark = pytest.mark.system

MANUAL = Path(__file__).parents[2] / "docs/console.md"
HOSTILE = [
    "<script>document.title='owned'</script> `<u>`",
    '"><img src=/stolen onerror="document.title=`owned`">',
    "</table></style><link rel=stylesheet href=/stolen>&amp;",
    "{{ 7 * 7 }} http://bait.example/" + "w" * 40,
]


@pytest.fixture
def browser():
    with chromium() as running:
        yield running


def test_senders_text_stays_text_and_fits_a_phone_on_every_page(trained, browser):
    subjects = [*HOSTILE, "发票\u3000\u202efdp.exe", "W" * 300]
    mails = [made_up.mail(it, it, "\"'><u>@bait.example") for it in subjects]
    entries = traffic.record(trained, [(time.time(), raw, "<u>ann", "spam") for raw in mails])
    trained.learn("spam", mails, "--user", "<u>ann</u>")
    trained.run("report", report := trained.folder / "report.html")
    assert report.stat().st_mode & 0o077 == 0
    # Without the policy, so that the escaping alone is tested.
    page = browser.new_page(viewport={"width": 360, "height": 700}, bypass_csp=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def text():
        assert page.locator("script, img, u, main link, a[href^=http]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, page.url
        assert "\u202e" not in page.inner_text("body")
        return page.inner_text("main")

    def text_at(url):
        assert page.goto(url).ok
        return text()

    with Console(trained) as console:
        console.sign_in(page)
        assert "default-src 'none'" in page.goto(console.url).headers["content-security-policy"]
        for url in console.url + "search", console.url + "lessons", report.as_uri():
            assert set(HOSTILE) <= set(text_at(url).splitlines())
        assert "发票 \\u202efdp.exe" in text_at(console.url + "search")
        for path in "", "held", "lists", "users", *(f"messages/{it.id}" for it in entries), "check":
            text_at(console.url + path)
        page.locator("textarea").fill(mails[1].decode() + "</textarea><u>")
        with page.expect_navigation():
            page.get_by_role("button", name="Check").click()
        assert HOSTILE[1] in text()
    assert all(url.startswith((console.url, report.as_uri())) and "stolen" not in url for url in requests)


def test_a_ticket_is_answered_by_keyboard_through_nginx_under_a_prefix(trained, browser):
    nginx, raw = Nginx(), made_up.sly_spam(1)
    url = f"https://{HOST}:{nginx.port}/hamwise/"
    trained.configure(f'web.url = "{url}"')
    inbox = trained.maildir("alice")
    page = browser.new_page(ignore_https_errors=True, java_script_enabled=False)

    def press(name):
        """Tab to it, and press Enter."""
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(":focus").all_inner_texts() == [name]:
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {name}")

    with trained.serve() as milter, trained.watch("--maildir", trained.maildirs), Console(trained) as console:
        (location,) = re.findall("```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        nginx.location = location.replace("8895", str(console.port))
        with nginx:
            inbox.put(milter.ask(raw).message())
            console.sign_in(page, url + "search?sender=seminars.example.com")
            press("Re: notes on seminar 1")
            press("Teach as spam")
            assert page.inner_text("[role=status]") == "Learned as spam."
            assert trained.store().ledger.counts()["spam"] == 41
            press("Undo my lesson")
            assert trained.store().ledger.counts()["spam"] == 40
            press("Block")
            assert trained.classify([raw])[0]["reason"] == "block sender events@seminars.example.com"
            press("Remove")
            press("Lists")
            page.get_by_label("Address, domain").fill("friend.example")
            page.keyboard.press("Enter")  # chooses neither list
            press("Users")
            assert list(trained.store().lists.entries()) == []
            cookies = page.context.cookies()
            assert [it["secure"] and it["httpOnly"] and it["path"][:8] for it in cookies] == ["/hamwise"] * 2
            press("Sign out")
            assert page.url == url + "login"
