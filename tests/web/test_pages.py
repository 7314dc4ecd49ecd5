"""What the console's pages show, and what its forms change."""

import io
import re
import sys
import time
from datetime import date
from html import unescape
from subprocess import PIPE, Popen

import pytest

from hamwise.admin.web import actions, pages
from hamwise.policy.lists import Entry
from hamwise.storage.heartbeats import Heartbeat, send_heartbeat
from hamwise.training import trainer
from testbed import lessons, made_up, traffic
from testbed.servers import Postfix, free_port, wait_until

PATHS = "/", "/?days=1", "/?days=365", "/search", "/held", "/lists", "/users", "/lessons", "/lessons?user=", "/check"
ANN, DAY = "ann@example.org", 86_400
RULES = """rules = [
    { name = "hold", pattern = "hold me", action = "quarantine" },
    { name = "refuse", pattern = "refuse me", action = "reject" },
]"""


@pytest.fixture
def busy(trained):
    """With a week's mail, and two spam from before it."""
    trained.configure(RULES)
    now = time.time()
    mail = [(made_up.ham(n), None) for n in range(100, 104)] + [(made_up.spam(n), None) for n in (100, 100, 101)]
    mail += [(made_up.mail(f"{it} me", f"会议 {it}", f"{it}@far.example"), None) for it in ("hold", "refuse")]
    mail += [(made_up.sly_spam(1), "spam"), (made_up.loud_newsletter(1), "ham")]
    old = [(now - 10 * DAY, made_up.spam(n), "bob@example.org", None) for n in (102, 103)]
    trained.entries = traffic.record(trained, [(now - 1, raw, ANN, label) for raw, label in mail] + old)
    return trained


def all_pages(client, path, selector):
    found = []
    while path:
        found += client.read(page := client.get(path), selector)
        link = re.search('rel="next" href="(.*?)"', page.text)
        path = link and path.partition("?")[0] + unescape(link[1])
    return found


def test_the_overview_counts_the_traffic_and_the_report_agrees(busy, admin):
    client = admin(busy)
    assert client.read("/", ".tiles b") == ["11", "4", "1", "1", "1", "1"]
    assert client.read("/?days=30", ".tiles b") == client.read("/?days=365", ".tiles b") == ["13", "6", *"1111"]
    assert client.read("/", "td a")[0] == busy.entries[4].sender
    assert sum(int(it.split()[-2]) for it in client.read("/?days=1", "[aria-label='Mail over time'] title")) == 11
    for options, scanned in ([], "13"), (["--since", date.fromtimestamp(time.time() - 5 * DAY)], "11"):
        busy.run("report", busy.folder / "page", *options)
        assert f"Scanned</span><b>{scanned}</b>" in (busy.folder / "page").read_text()


def test_one_search_shows_what_became_of_a_mail_and_why(busy, admin, monkeypatch):
    client, today = admin(busy), date.fromtimestamp(busy.entries[0].time)
    (row,) = client.read(f"/search?sender=+<Refuse@Far.Example>&since={today}&until={today}", "tbody tr")
    assert f"refused 会议 refuse refuse@far.example {ANN} rule refuse" in row
    counts = {"sender=far.example": 2, "user=bob": 2, "subject=会议+h": 1, "fate=tagged": 6, "until=2001-01-01": 0}
    counts[f"queue_id={busy.entries[8].queue_id}:"] = 1
    assert {query: len(client.read(f"/search?{query}", "tbody tr")) for query in counts} == counts
    assert client.read("/held", "tbody a") == ["会议 hold"]
    monkeypatch.setattr(pages, "ROWS", 4)
    assert len(all_pages(client, f"/search?user={ANN}", "tbody tr")) == 11
    (refused,) = client.read(f"/messages/{busy.entries[8].id}")
    assert "Your rules: rule refuse (decided)" in refused
    assert "Teach as" not in refused


def test_a_message_is_taught_and_the_lesson_undone(busy, admin):
    client, id = admin(busy), busy.entries[9].id
    (page,) = client.read(f"/messages/{id}")
    assert all(it in page for it in ("Judged good", f"{ANN} moved it to Junk", "For good mail", "seminar"))
    assert client.act("teach", id=id, label="ham") == "Learned as ham."
    assert busy.store().ledger.counts() == {"spam": 40, "ham": 42}
    assert "Undo my lesson" in client.read(f"/messages/{id}", "button")
    client.act("undo", id=id)
    assert busy.store().ledger.counts() == {"spam": 41, "ham": 41}
    assert "never held" in client.act("release", id=id)


def test_lessons_are_listed_and_undone_without_waiting_for_a_rebuild(new_site, admin, monkeypatch):
    site = new_site()
    site.trainer().learn(lessons.alternating(range(3), user=ANN, cause="moved"))
    site.trainer().learn(lessons.alternating([0, 7], user="bob", cause="kept") + lessons.alternating([8]))
    monkeypatch.setattr(pages, "ROWS", 2)
    monkeypatch.setattr(trainer, "QUICK_REBUILD", 0)
    client = admin(site)
    assert all_pages(client, "/users", "tbody a, td.number") == ["The admin", *"110", ANN, *"330", "bob", *"004"]
    assert len(all_pages(client, "/lessons?user=bob", "tbody tr")) == 4
    assert len(all_pages(client, "/lessons", "tbody tr")) == 6
    id = lessons.read(made_up.spam(0)).identity().hex()
    assert client.act("undo_lesson", id=id, user=ANN).startswith("1 lesson undone")
    assert not site.trainer().is_exact()
    assert client.act("undo_lessons", user=ANN, sure="on").startswith("Nothing was undone")
    assert client.act("undo_lessons", user=ANN, sure="on", since="2020-01-01").startswith("5 lessons undone")
    assert all_pages(client, "/users", "tbody a, td.number") == ["The admin", *"110", "bob", *"004"]


def test_lists_are_changed_filtered_and_paged(new_site, admin, monkeypatch):
    site, values = new_site(), [f"a{n}.example" for n in range(5)]
    site.trainer().store.lists.add(Entry("", "domain", it, "block") for it in values)
    monkeypatch.setattr(pages, "ROWS", 2)
    client = admin(site)
    said = client.act("add_entry", value=" Jo <Jo@B.example>", side="allow", user="ann", clients="192.0.2.7,")
    assert said == "Added: allow sender jo@b.example for ann."
    assert all_pages(client, "/lists", "td.first") == [*values, "jo@b.example from 192.0.2.7/32"]
    assert client.read("/lists?text=A3", "td.first") == ["a3.example"]
    assert client.read("/lists?text=%25", "td.first") == []
    assert "no effect yet" in client.act("add_entry", value="c.example", side="allow")
    assert "is no phone" in client.act("add_entry", value="12", side="block", kind="phone")
    client.act("remove_entry", user="", kind="domain", value="a0.example", side="block")
    assert all_pages(client, "/lists?side=block", "td.first") == values[1:]
    for path in "/lists?text=%00&from=%00", "/search?subject=%00&sender=%ff&from=" + "9" * 30, "/lessons?user=%00":
        assert client.get(path).status_code == 200


def test_a_pasted_message_scores_as_its_file_does(trained, admin):
    client = admin(trained)
    raw = made_up.mail("本公司长期优惠代开各类发票，点数低。", "优惠代开发票", charset="gbk")
    (score,) = trained.scores([raw])
    pasted = "\r\n " + raw.decode("gbk").replace("\n", "\r\n")
    for page in client.send("/check", file=(io.BytesIO(raw), "a.eml")), client.send("/check", message=pasted):
        assert f"a score of {score:.2f}" in client.read(page)[0]
        assert "本公司长期优惠代开各类发票，点数低。" in client.read(page, "dd")
    assert "give its whole source" in client.send("/check", message="Only the text").text


def test_bad_input_gets_advice(site, admin):
    client = admin(site)
    for path, code in ("/search?since=soon", 400), ("/search?until=9999-12-31", 400), ("/messages/x", 404):
        assert client.get(path).status_code == code
    assert "is no id" in client.act("teach", id="x", label="spam")


def test_empty_and_failing_states_say_what_to_do(site, admin):
    client = admin(site)
    assert [client.get(path).status_code for path in PATHS] == [200] * len(PATHS)
    assert "chance of spam" not in client.send("/check", message=made_up.spam(1).decode()).text
    assert all(it in client.read("/")[0] for it in ("No spam and no ham learned", "start hamwise-milter", "doctor"))

    send_heartbeat(site.trainer().store.models.database, Heartbeat(time.time(), has_stopped=True))
    assert "start hamwise-learner" in admin(site).read("/")[0]

    site.configure("record.enabled = false")
    assert all("set enabled = true" in admin(site).read(path)[0] for path in ("/", "/search", "/held"))

    site.database = f"postgresql:///hamwise?host={site.folder}"  # where no server is
    site.configure()
    client = admin(site)
    assert all("check the server" in client.read(path)[0] for path in PATHS[:-1])
    assert "check the server" in client.act("add_entry", value="a.example", side="block")


def test_a_change_that_must_wait_goes_on_without_the_browser(site, admin, monkeypatch):
    monkeypatch.setattr(actions, "WAIT_SECONDS", 0.1)
    client, lists = admin(site), site.trainer().store.lists
    script = "import fcntl, sys; fcntl.lockf(f := open(sys.argv[1], 'w'), fcntl.LOCK_EX); print(flush=True); input()"
    with Popen([sys.executable, "-c", script, site.state / "lists.lock"], stdin=PIPE, stdout=PIPE) as importing:
        importing.stdout.readline()
        assert "in the background" in client.act("add_entry", value="a.example", side="block")
        assert "Nothing was done" in client.act("add_entry", value="b.example", side="block")
        importing.communicate(b"\n")
    client.application.extensions["hamwise"].writer.shutdown()
    assert [it.value for it in lists.entries()] == ["a.example"]


@pytest.mark.system
def test_held_mail_is_released_through_postfix(trained, admin):
    listen = f"inet:{free_port()}@127.0.0.1"
    with Postfix(listen) as postfix:
        trained.configure(f"{RULES}\n{postfix.release_settings}")
        client = admin(trained)
        with trained.serve(listen):
            postfix.send(made_up.mail("hold me"))
            wait_until(lambda: postfix.held() and client.read("/held", "td button") == ["Release"])
            id = re.search('name="id" value="(.*?)"', client.get("/held").text)[1]
            assert client.act("release", id=id).startswith("Released to alice@example.org")
            wait_until(lambda: postfix.delivered("alice"))
    assert "No mail is held" in client.read("/held")[0]
    assert "the admin released it" in client.read(f"/messages/{id}")[0]
