"""Made-up senders: their DNS records and keys, and a small server for them that can be made slow or silent."""

import base64
import functools
import ipaddress
import socket
import threading

import dkim
import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdatatype
import dns.rdtypes.ANY.TXT
import dns.rrset
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

SELECTOR = "mail"
SILENT = "silent"  # in place of a record: questions that have no other answer at this name get none at all


@functools.cache
def key_pair(kind):
    """The private key as dkimpy takes it, and the public one's record."""
    form = serialization
    if kind == "ed25519":
        key = ed25519.Ed25519PrivateKey.generate()
        private, public = base64.b64encode(key.private_bytes_raw()), key.public_key().public_bytes_raw()
    else:
        key = rsa.generate_private_key(65537, 2048)
        private = key.private_bytes(form.Encoding.PEM, form.PrivateFormat.TraditionalOpenSSL, form.NoEncryption())
        public = key.public_key().public_bytes(form.Encoding.DER, form.PublicFormat.SubjectPublicKeyInfo)
    return private, f"v=DKIM1; k={kind}; p={base64.b64encode(public).decode()}"


def signed(raw, domain, selector=SELECTOR, kind="rsa", key=None, forms="relaxed/relaxed", **options):
    options = {"signature_algorithm": f"{kind}-sha256".encode(), "canonicalize": forms.encode().split(b"/")} | options
    return dkim.sign(raw, selector.encode(), domain.encode(), key or key_pair(kind)[0], linesep=b"\n", **options) + raw


def sender_records(domain, network, policy="p=reject"):
    """Each record is a name, a type and a value."""
    return [
        (domain, "TXT", f"v=spf1 include:_spf.{domain} -all"),
        (f"_spf.{domain}", "TXT", f"v=spf1 ip{ipaddress.ip_network(network).version}:{network} -all"),
        (f"{SELECTOR}._domainkey.{domain}", "TXT", key_pair("rsa")[1]),
        *([(f"_dmarc.{domain}", "TXT", f"v=DMARC1; {policy}")] if policy else []),
    ]


def _rdata(kind, value):
    if kind != "TXT":
        return dns.rdata.from_text("IN", kind, value, origin=dns.name.root, relativize=False)
    text = value.encode("latin-1")
    return dns.rdtypes.ANY.TXT.TXT("IN", "TXT", [text[at : at + 255] for at in range(0, len(text) or 1, 255)])


class ZoneServer:
    """On loopback, over UDP. It asks nobody else: what it doesn't hold doesn't exist."""

    def __init__(self, records=(), ttl=3600, port=0):
        self.delay, self.is_silent, self.ttl = 0, False, ttl
        self.questions = []  # the names, in the order in which they were asked for
        self._records = {}
        self.add(records)
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", port))
        self.port = self._socket.getsockname()[1]
        self.settings = f'checks.nameservers = ["127.0.0.1:{self.port}"]\n'
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def add(self, records):
        for name, kind, value in records:
            self._records.setdefault(name.lower().rstrip("."), []).append((kind, value))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while (packet := self._socket.recvfrom(4096))[0]:
            if reply := self._reply(dns.message.from_wire(packet[0])):
                arguments = reply.to_wire(max_size=65_000, want_shuffle=False), packet[1]
                if self.delay:
                    threading.Timer(self.delay, self._send, arguments).start()
                else:
                    self._send(*arguments)

    def _send(self, reply, client):
        if self._socket.fileno() >= 0:
            self._socket.sendto(reply, client)

    def _reply(self, query):
        reply, name = dns.message.make_response(query, recursion_available=True), query.question[0].name
        kind = dns.rdatatype.to_text(query.question[0].rdtype)
        self.questions.append(name.to_text(True))
        for _ in range(10):
            records = self._records.get(b".".join(name.labels[:-1]).decode("latin-1").lower(), [])
            found = "CNAME" if any(other == "CNAME" for other, _ in records) else kind
            values = [_rdata(found, value) for other, value in records if other == found]
            if self.is_silent or (not values and any(other == SILENT for other, _ in records)):
                return None
            if values:
                reply.answer.append(dns.rrset.from_rdata_list(name, self.ttl, values))
            if found != "CNAME":
                reply.set_rcode(dns.rcode.NOERROR if records else dns.rcode.NXDOMAIN)
                return reply
            name = values[0].target
        reply.answer.clear()
        reply.set_rcode(dns.rcode.SERVFAIL)
        return reply
