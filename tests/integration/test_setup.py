"""`hamwise setup`, against real Postfix, Sendmail and Dovecot."""

import os
import pty
import tomllib

from hamwise.policy.rules import GTUBE
from testbed import made_up
from testbed.servers import Dnsmasq, wait_until
from testbed.servers.base import run, shipped

TEST_SPAM = f"From: a@example.net\nSubject: Test\n\n{GTUBE}\n".encode()
KEY = "abcdefghijklmnopqrstuvwxyz"
OPENDKIM = "{ inet:127.0.0.1:8891, default_action=accept }"
COURIER_STYLE = r"""
namespace inbox {
  prefix = INBOX.
  separator = .
  mailbox Junk {
    special_use = \Junk
  }
  mailbox "Bad mail" {
    auto = subscribe
    special_use = \Junk
  }
}
"""


def settings_of(machine):
    return tomllib.loads(machine.site.config.read_text())


def entry_of(machine):
    return f"{{ inet:127.0.0.1:{machine.port}, default_action=accept }}"


def test_it_connects_postfix_and_dovecot_once_and_undoing_leaves_all_as_it_was(machine):
    earlier = machine.site.folder / "earlier.sieve"
    earlier.write_text('require ["fileinto", "mailbox"];\nif exists "List-Id" { fileinto :create "INBOX.Lists"; }\n')
    dovecot = machine.add_dovecot(f"{COURIER_STYLE}plugin {{\n  sieve_before = {earlier}\n}}\n", ["alice", "bob"])
    with dovecot, machine.add_postfix(dovecot) as postfix:
        # As a dovecot.conf that was written by hand, it reads no file that it doesn't name.
        dovecot.config_file.write_text(dovecot.config_file.read_text().replace("conf.d/*", "conf.d/10-site"))
        before = machine.files()
        with machine.site.serve(machine.listen):
            assert f"+ smtpd_milters = {entry_of(machine)}" in machine.run("setup")
            after = machine.files()
            assert "nothing to change" in machine.run("setup")
            assert machine.files() == after

            assert postfix.send(TEST_SPAM).code == postfix.send(b"List-Id: <a>\n" + made_up.ham(1)).code == 250
            wait_until(lambda: dovecot.delivered("alice", "Bad mail") and dovecot.delivered("alice", "Lists"))
            settings = settings_of(machine)
            assert settings["site"] == {"domains": ["example.org"]}
            assert settings["learner"] == {"junk_folders": ["Bad mail"], "maildirs": [dovecot.maildir_glob]}
            assert "blocklists" not in settings["checks"]
            machine.run("setup", "--undo", "--yes")
        assert machine.files() == before
        assert postfix.send(made_up.ham(2)).code == 250
        wait_until(lambda: dovecot.delivered("alice"))


def test_undoing_keeps_what_the_admin_changed_since(machine):
    with machine.add_postfix(smtpd_milters=f"{OPENDKIM} inet:127.0.0.1:11332", non_smtpd_milters="$smtpd_milters"):
        removal = "take inet:127.0.0.1:11332 out of non_smtpd_milters and smtpd_milters, and run `postfix reload`"
        assert removal in machine.run("setup", "--dns-lists")
        assert machine.postconf("-h", "smtpd_milters") == f"{OPENDKIM}, {entry_of(machine)}, inet:127.0.0.1:11332"
        assert machine.postconf("-h", "non_smtpd_milters") == "$smtpd_milters"
        assert [it["zone"] for it in settings_of(machine)["checks"]["blocklists"]] == [
            "zen.spamhaus.org",
            "dbl.spamhaus.org",
        ]

        machine.postconf("-e", f"smtpd_milters={OPENDKIM} inet:localhost:{machine.port} unix:new/sock", "biff=no")
        config = machine.site.config
        config.write_text(config.read_text().replace('"example.org"', '"example.org", "example.com"') + "# Mine\n")
        machine.run("setup", "--undo")
        assert machine.postconf("-h", "smtpd_milters", "biff") == f"{OPENDKIM}, unix:new/sock\nno"
        assert settings_of(machine)["site"] == {"domains": ["example.com"]}
        assert (settings_of(machine)["checks"], "# Mine" in config.read_text()) == ({"enabled": False}, True)


def test_a_dry_run_shows_only_safe_domains_networks_and_aliases_and_changes_nothing(machine):
    folder = machine.site.folder
    (folder / "virtual").write_text("example.com anything\nbare.example.net anything\nfriend@gmail.com alice\n")
    (folder / "private").write_text("a b\n")
    (folder / "private").chmod(0o600)
    run("postmap", "-c", (postfix := machine.add_postfix()).folder / "etc", f"hash:{folder}/virtual")
    machine.postconf(
        "-e",
        "mydestination=$myhostname, localhost, localhost.example.info, mx, mx.localdomain, co.uk, [192.0.2.9]",
        "relay_domains=customer.example",
        f"virtual_alias_maps=hash:{folder}/virtual texthash:{folder}/private hash:{folder}/missing",
        "mynetworks=127.0.0.0/8 [::ffff:127.0.0.0]/104 [::1]/128 10.0.0.0/8 198.51.100.7 64.0.0.0/2",
        "recipient_delimiter=+-",
    )
    machine.postconf("-M", "spamassassin/unix=spamassassin unix - n n - - pipe user=nobody argv=/usr/bin/spamc")
    service = f"127.0.0.1:{postfix.port}/inet"
    machine.postconf("-P", f"{service}/content_filter=spamassassin", f"{service}/smtpd_milters=unix:clamav/sock")
    records = [(domain, "TXT", "v=spf1 mx -all") for domain in ("example.org", "example.com")]
    with postfix, Dnsmasq([*records, ("bare.example.net", "TXT", "no policy")]) as dns:
        machine.configure(dns.settings)
        before, text = machine.files(), machine.run("setup", "--dry-run", "--dns-lists", KEY)
        assert machine.files() == before
    for line in (
        'domains = ["example.com", "example.org"]',
        'gateways = ["198.51.100.7"]',
        f'aliases = ["{folder}/virtual"]',
        'delimiters = "+-"',
        f"-o smtpd_milters={{inet:127.0.0.1:{machine.port},default_action=accept}},unix:clamav/sock",
        "no SPF record for bare.example.net",
        f"postconf -PX {service}/content_filter",
        "KEY.zen.dq.spamhaus.net",
    ):
        assert line in text
    assert "networks =" not in text
    assert KEY not in text


def test_on_a_terminal_it_asks_first(machine):
    with machine.add_postfix():
        before, (keyboard, terminal) = machine.files(), pty.openpty()
        os.write(keyboard, b"\n")
        status, text = machine.attempt("setup", stdin=terminal)
        assert (status, "Make these changes?" in text, machine.files()) == (1, True, before)
        assert "26 letters and digits" in machine.attempt("setup", "--dns-lists", "yes")[1]


def test_a_change_that_fails_its_check_is_taken_back(machine):
    with machine.add_dovecot() as dovecot:
        dovecot.config_file.write_text(f"{dovecot.config_file.read_text()}mail_plugins = quota\n")
        machine.configure(f'learner.maildirs = ["{dovecot.maildir_glob}"]')
        before = machine.files()
        status, text = machine.attempt("setup")
        assert (status, "would lose quota" in text, "taken back" in text, machine.files()) == (1, True, True, before)


def test_the_other_version_s_file_is_found_before_dovecot_fails_on_it_and_is_replaced(machine):
    with machine.add_dovecot() as dovecot:
        machine.drop_in.write_text(shipped("dovecot-2.4.conf", {}))
        assert machine.doctor()["Dovecot"].endswith("run `hamwise setup`, which replaces 99-hamwise.conf")
        machine.run("setup")
        assert "sieve_before = " in run("doveconf", "-c", dovecot.config_file, "-n")
        machine.run("setup", "--undo")
        assert not machine.drop_in.exists()


def test_what_was_connected_by_hand_is_left_alone_while_it_works(machine):
    script = machine.site.folder / "junk.sieve"
    script.write_text(shipped("junk.sieve", {}))
    with machine.add_dovecot() as dovecot, machine.add_postfix(dovecot, smtpd_milters=entry_of(machine)):
        machine.drop_in.write_text(shipped("dovecot-2.3.conf", {"/etc/hamwise/junk.sieve": script}))
        machine.configure(f'site.domains = []\nlearner.maildirs = ["{dovecot.maildir_glob}"]')
        before = machine.files()
        assert "nothing to change" in machine.run("setup")
        assert "by a line that setup didn't write" in machine.run("setup", "--undo")
        assert machine.files() == before

        machine.drop_in.with_name("10-site.conf").write_text("namespace inbox {\n  prefix = INBOX.\n}\n")
        assert machine.doctor()["filing"] == "FAIL no rule files spam into INBOX.Junk; run `hamwise setup`"
        machine.run("setup")
        assert 'fileinto :create "INBOX.Junk"' in script.read_text()


def test_on_a_stock_debian_it_leaves_delivery_alone_and_names_the_steps(machine):
    machine.remove("sievec")
    dovecot = machine.add_dovecot("mail_location = mbox:~/mail:INBOX=/var/mail/%u\nmail_privileged_group = mail\n")
    stock = {"mydestination": "example.org", "virtual_mailbox_domains": "", "local_transport": "local"}
    with dovecot, machine.add_postfix(**stock):
        text = machine.run("setup")
        assert "apt install dovecot-lmtpd dovecot-sieve\n      hamwise deploy dovecot-2.3-lmtp.conf" in text
        assert "mbox storage only over IMAP" in text
        assert machine.postconf("-h", "smtpd_milters", "mailbox_transport", "mailbox_command") == entry_of(machine)
        assert not machine.drop_in.exists()
        machine.postconf("-e", "mailbox_command=/usr/lib/dovecot/dovecot-lda")
        assert machine.doctor()["Dovecot"].startswith("FAIL dovecot-lda may not write to /var/mail")


def test_it_connects_sendmail_behind_its_verifier_and_takes_that_back(machine):
    others = "".join(f"INPUT_MAIL_FILTER(`{it}', `S=local:/nonexistent/{it}')dnl\n" for it in ("opendkim", "spamass"))
    with machine.add_dovecot() as dovecot, machine.add_sendmail(dovecot, others) as sendmail:
        source, compiled = sendmail.folder / "sendmail.mc", sendmail.folder / "sendmail.cf"
        with machine.site.serve(machine.listen):
            assert machine.doctor()["MTA"].startswith("FAIL Sendmail doesn't pass mail")
            assert "SpamAssassin stays on" in machine.run("setup")
            assert "O InputMailFilters=opendkim, hamwise, spamass\n" in compiled.read_text()
            assert settings_of(machine)["site"] == {"domains": ["example.org"]}
            assert machine.doctor("--mailbox", "alice")["delivery"].startswith(
                "ok a test message went through Sendmail"
            )
        source.write_text(source.read_text() + "dnl Mine\n")
        machine.run("setup", "--undo")
        assert ("hamwise'" in source.read_text(), "Mine" in source.read_text()) == (False, True)
        assert "O InputMailFilters=opendkim, spamass\n" in compiled.read_text()

        compiled.write_text(edited := compiled.read_text() + "O MaxHopCount=30\n")
        status, text = machine.attempt("setup")
        assert (status, "isn't what" in text, compiled.read_text()) == (1, True, edited)
