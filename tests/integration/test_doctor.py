"""What `hamwise doctor` says of real mail servers."""

from hamwise.admin.doctor.delivery import message_for
from hamwise.learner.meaning import TEST_DOMAIN
from testbed import made_up, zones
from testbed.servers import Dnsmasq, OpenDKIM, wait_until
from testbed.servers.base import HOSTNAME


def test_it_names_the_fix_for_each_fault_of_the_servers(machine):
    with machine.add_dovecot() as dovecot, machine.add_postfix(dovecot), machine.site.serve(machine.listen):
        machine.configure('milter.verifier = "mx.example.org"')
        found = machine.doctor("--mailbox", "alice")
        assert found["MTA"] == f"FAIL Postfix doesn't pass mail from outside to {machine.listen}; run `hamwise setup`"
        assert found["filing"] == "FAIL no rule files spam into Junk; run `hamwise setup`"
        assert found["verifier"].startswith("FAIL no milter or gateway comes before Hamwise")
        assert found["delivery"].startswith("note no test message was sent")

        machine.postconf("-e", f"smtpd_milters=inet:127.0.0.1:{machine.port}", "smtpd_proxy_filter=127.0.0.1:10025")
        (script := machine.site.folder / "old.sieve").write_text('if header :is "X-Spam-Flag" "YES" {\n  discard;\n}')
        machine.drop_in.write_text(f"plugin {{\n  sieve_before = {script}\n}}\n")
        dovecot.stop()
        found = machine.doctor()
        assert found["filing"].startswith(f"FAIL {script} discards tagged mail")
        assert found["MTA"].startswith("FAIL smtpd_proxy_filter keeps all content from milters; make that filter")
        assert found["Dovecot"] == "FAIL Dovecot isn't running; run `systemctl start dovecot`"


def test_it_asks_the_verifier_for_its_name(machine):
    opendkim = OpenDKIM("example.org", "mail", zones.key_pair("rsa")[0])
    config = opendkim.folder / "opendkim.conf"
    config.write_text(config.read_text().replace("Mode s", "Mode sv"))
    milters = f"inet:127.0.0.1:{opendkim.port} inet:127.0.0.1:{machine.port}"
    with opendkim, machine.add_postfix(smtpd_milters=milters):
        machine.configure('milter.verifier = "example.org"')
        assert machine.doctor()["verifier"].endswith(f"they come from {HOSTNAME}; correct milter.verifier")
        machine.configure(f'milter.verifier = "{HOSTNAME}"')
        assert machine.doctor()["verifier"].startswith("ok")


def test_a_gateway_s_verifier_is_known_by_the_mail_that_it_passed(machine):
    maildir = machine.site.maildir("alice")
    for seed in range(20):
        maildir.put(b"X-Hamwise: verdict=ham\nAuthentication-Results: in.example.org; spf=pass\n" + made_up.ham(seed))
    machine.configure(f'milter.verifier = "mx.example.org"\nlearner.maildirs = ["{machine.site.maildirs}"]')
    assert machine.doctor()["verifier"].endswith("they come from in.example.org; correct milter.verifier")


def test_its_test_message_reaches_junk_teaches_nothing_and_goes_nowhere_else(machine):
    dovecot = machine.add_dovecot(users=["alice", "bob", "carl"])
    aliases = "inline:{ bob@example.org=bob@example.net }"
    with dovecot, machine.add_postfix(dovecot, virtual_alias_maps=aliases) as postfix:
        machine.configure('site.networks = ["127.0.0.0/8"]\nlearner.grace_days = 0')
        machine.run("setup")
        dovecot.doveadm("sieve", "put", "-u", "carl@example.org", "-a", "away", input=b'redirect "c@example.net";')
        dovecot.doveadm("mailbox", "status", "-u", "alice@example.org", "messages", "Junk")
        with machine.site.watch(), machine.site.serve(machine.listen):
            assert "sends it to bob@example.net" in machine.doctor("--mailbox", "bob@example.org")["delivery"]
            assert "a rule of theirs forwards mail" in machine.doctor("--mailbox", "carl")["delivery"]
            assert "connect from" not in postfix.log()

            text = machine.run("doctor", "--mailbox", "alice@example.org")
            assert "went through Postfix into Junk of alice@example.org" in text
            assert dovecot.delivered("alice", "Junk") == dovecot.delivered("alice") == []

            # As if doctor had been killed before it could remove the message.
            assert postfix.send(message_for("alice@example.org", f"<1@{TEST_DOMAIN}>").encode(), "").code == 250
            wait_until(lambda: dovecot.delivered("alice", "Junk"))
        machine.site.run("watch", "--once")
        assert machine.site.json("history") == []


def test_it_says_when_another_filter_rewrote_its_test_message(machine):
    spamassassin = "{ unix:spamass/sock, default_action=accept }"
    rewriting = {"smtpd_milters": spamassassin, "milter_header_checks": "regexp:{{/^X-Hamwise:/ IGNORE}}"}
    with machine.add_dovecot() as dovecot, machine.add_postfix(dovecot, **rewriting):
        machine.run("setup")
        with machine.site.serve(machine.listen):
            found = machine.doctor("--mailbox", "alice")["delivery"]
    assert found.startswith("note the test message reached Junk as SpamAssassin rewrote it")


def test_it_says_when_dns_or_a_dns_list_is_of_no_use(machine):
    with Dnsmasq([]) as dns:
        machine.configure(dns.settings + 'checks.blocklists = [{ zone = "bl.example", kind = "client" }]')
        assert "bl.example is set aside" in machine.doctor()["DNS"]
    assert machine.doctor()["DNS"].startswith("note no answer, so forgeries pass")
