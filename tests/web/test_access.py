"""Who may use the console."""

import io
import os
import pty
import re
import subprocess
import sys

import pytest

from hamwise.admin.web import access, app
from hamwise.admin.web.password import Password
from testbed.servers import free_port
from testbed.site import Service, fetch


def is_signed_in(client):
    return client.get("/check").status_code == 200


def test_every_page_and_action_needs_the_password_and_every_form_its_token(site, stranger):
    client = stranger(site)
    rules = [it for it in client.application.url_map.iter_rules() if it.endpoint not in ("login", "style")]
    assert len(rules) > 10
    for rule in rules:
        path = rule.rule.replace("<id>", "0" * 16)
        assert (client.get(path) if "GET" in rule.methods else client.send(path)).location.startswith("/login")
    assert client.post("/login", data={"password": client.application.password}).status_code == 400
    client.sign_in()
    foreign = client.application.test_client().token()
    for path in (rule.rule for rule in rules if "POST" in rule.methods):
        assert client.post(path).status_code == client.post(path, data={"csrf_token": foreign}).status_code == 400
    assert is_signed_in(client)


def test_a_session_ends_on_signing_out_with_a_new_password_and_with_time(site, admin, monkeypatch):
    client = admin(site)
    copy = client.get_cookie("hamwise").value
    client.send("/logout")
    client.set_cookie("hamwise", copy)
    assert not is_signed_in(client)

    client.sign_in()
    assert is_signed_in(client)
    new = Password(site.state).renew()
    assert not is_signed_in(client)
    assert client.sign_in().status_code == 403

    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    assert client.send("/login", password=f" {new}\n").status_code == 303
    assert not is_signed_in(client)


def test_guessing_is_limited_whatever_the_header_says_but_locks_out_no_known_browser(site, admin, monkeypatch):
    known = admin(site)
    known.send("/logout")
    other = known.application.test_client()
    codes = []
    for number in range(7):
        other.set_cookie(access.DEVICE_COOKIE, f"{number}.é", path="/login")
        codes.append(other.send("/login", {"X-Forwarded-For": f"192.0.2.{number}"}, password="no").status_code)
    assert codes == [403] * 5 + [429] * 2
    assert other.sign_in().status_code == 429
    assert known.sign_in().status_code == 303
    monkeypatch.setattr(access, "ATTEMPT_SECONDS", 0)
    assert other.sign_in().status_code == 303


def test_only_its_own_host_names_are_answered(site, stranger):
    site.configure('web.url = "https://Mail.example.org/hamwise/"')
    client = stranger(site)
    for host in "localhost:9000", "127.0.0.1:8895", "[::1]:8895", "mail.example.org":
        assert client.get("/login", headers={"Host": host}).status_code == 200
    for host in "example.com", "127.0.0.1.example.com", "mail.example.org.example.com", "[":
        assert client.get("/login", headers={"Host": host, "X-Forwarded-Host": "localhost"}).status_code == 400


@pytest.mark.parametrize("target", ["https://example.com/", "//example.com", "/%5Cexample.com", "/%09/example.com"])
def test_it_never_sends_the_browser_elsewhere(site, stranger, target):
    client = stranger(site)
    assert client.sign_in(f"/login?next={target}").location == "/"
    assert client.send(f"/actions/release?back={target}").location == "/"


def test_a_form_that_is_too_large_is_refused_with_the_limit(site, admin, monkeypatch):
    monkeypatch.setattr(app, "MAX_PASTED_BYTES", 2 << 20)
    client, mail = admin(site), b"Subject: large\n\n" + b"word " * 200_000
    assert "Not judged" in client.send("/check", file=(io.BytesIO(mail), "a.eml")).text
    for refused in client.send("/check", file=(io.BytesIO(3 * mail), "a.eml")), client.send("/login", password=mail):
        assert refused.status_code == 413
        assert "32 MB" in refused.text


@pytest.mark.slow
def test_the_password_goes_to_a_terminal_and_never_to_a_log(site):
    port = free_port()
    command = site.command("web", "--listen", f"127.0.0.1:{port}")
    with Service(command, site.folder / "log", "listening on") as service:
        assert f"hamwise --config={site.config} web --new-password" in service.log()
        assert "no password yet" in fetch(port, "/")[1]
        assert "write a free HOST:PORT" in site.error(*command[5:])
        assert service.stop() == 0
    assert not Password(site.state).hash()

    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdout=theirs, stderr=subprocess.PIPE, text=True) as process, open(ours) as terminal:
        log = process.stderr.readline()
        process.terminate()
        os.close(theirs)
        password = re.search(r"The password is (\S+)", terminal.readline())[1]
    assert Password(site.state).matches(password)
    assert password not in log + Password(site.state).hash()
    assert (site.state / "web.password").stat().st_mode & 0o777 == 0o600


def test_no_other_command_loads_the_framework():
    script = "import sys, hamwise.cli.main, hamwise.cli.status, hamwise.cli.measuring, hamwise.cli.lists; "
    script += "sys.exit('jinja2' in sys.modules or 'flask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
