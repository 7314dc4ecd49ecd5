"""The README's first command: the real milter and learner, on made-up mail."""

import tempfile
import time

from testbed import made_up
from testbed.harness import CLIENT, Harness
from testbed.lessons import read
from testbed.servers import wait_until
from testbed.site import Site, header_of
from testbed.zones import ZoneServer, sender_records, signed

SUPPLIER, SHOP = "supplier.example", "shop.example"
RECORDS = sender_records(SUPPLIER, "192.0.2.0/24") + sender_records(SHOP, "192.0.2.0/24")  # served on loopback


def show(file):
    message = read(file.read_bytes())
    header = header_of(message.header(b"x-hamwise"))
    folder = "Junk" if ".Junk" in file.parts else "Inbox"
    print(f"   {header['verdict']:7}{header['probability']}  -> {folder:6} {message.subject}")
    return file


def reason(milter):
    print("   because", milter.log().splitlines()[-1].partition(" because ")[2] or "of its score")


def main(folder, dns):
    site = Site(folder)
    site.configure(dns.settings)
    mailbox = site.maildir("alice@example.org")
    for seed in range(40):
        mailbox.put(made_up.spam(seed), ".Junk", "", days_old=7)
        mailbox.put(made_up.ham(seed), "", "S", days_old=7)

    print("1. The learner starts on a mailbox that has a Junk folder and some read mail.")
    with site.watch("--maildir", site.maildirs) as learner:
        wait_until(lambda: "learned" in learner.log(), 30)
        status = site.status()
        print(f"   It learned {status['spam']} spam and {status['ham']} ham.")
        with site.serve() as milter, Harness(milter.address, site.maildir) as mta:
            print("\n2. New mail comes in by SMTP and passes the milter.")
            for seed in range(100, 104):
                show(mta.send(made_up.ham(seed)))
                show(mta.send(made_up.spam(seed)))

            print("\n3. A spam that reads like a colleague's mail is missed.")
            missed = show(mta.send(made_up.sly_spam(1)))

            print("\n4. Its reader moves it to Junk.")
            mailbox.move(missed, ".Junk")
            wait_until(lambda: "learned spam" in learner.log(), 30)
            time.sleep(1)  # within which the milter takes up a lesson
            print("   " + learner.log().splitlines()[-1])

            print("\n5. The next of its kind is caught.")
            show(mta.send(made_up.sly_spam(2)))
            reason(milter)

            print("\n6. A supplier signs its mail, and its domain tells receivers to trust no other.")
            text = "Thanks for the meeting. Let me know whether the figures look right to you."
            invoice = made_up.mail(text, "Re: budget review", f"accounts@{SUPPLIER}")
            show(mta.send(signed(invoice, SUPPLIER), sender=f"accounts@{SUPPLIER}"))

            print("\n7. The same words under the same name come from a forger.")
            mta.client = "203.0.113.66"
            show(mta.send(invoice, sender=f"accounts@{SUPPLIER}"))
            reason(milter)

            print("\n8. A shop's offer reads like spam.")
            mta.client, seller = CLIENT, f"sales@{SHOP}"
            offer = read(made_up.spam(0)).content.text
            show(mta.send(signed(made_up.mail(offer, "Claim your free gift card", seller), SHOP), sender=seller))

            print("\n9. Alice writes to the shop, and the same words in its reply are let through.")
            mta.submit(made_up.mail("Is there a gift card for me?", "My gift card", "alice@example.org"), seller)
            wait_until(lambda: site.store().models.summary().last_correspondent, 30)
            time.sleep(1)
            show(mta.send(signed(made_up.mail(offer, "Re: My gift card", seller), SHOP), sender=seller))
            reason(milter)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="hamwise-demo-") as scratch, ZoneServer(RECORDS) as server:
        main(scratch, server)
