"""dnsmasq, serving only the records that it is given. It has no server to ask, so nothing else exists."""

from .base import Server, require


def _line(name, kind, value):
    if kind == "TXT":
        return f"txt-record={name}," + ",".join(f'"{value[at : at + 200]}"' for at in range(0, len(value), 200))
    return {"A": f"host-record={name},{value}", "CNAME": f"cname={name},{value}"}[kind]


class Dnsmasq(Server):
    """`records` are as testbed.zones makes them."""

    def __init__(self, records):
        require("/usr/sbin/dnsmasq", "apt-get install dnsmasq-base")
        super().__init__()
        self.settings = f'checks.nameservers = ["127.0.0.1:{self.port}"]\n'
        fixed = f"port={self.port} listen-address=127.0.0.1 bind-interfaces no-resolv no-hosts local=/#/ local-ttl=60"
        lines = [*fixed.split(), "log-queries", *(_line(*record) for record in records)]
        self._command = ["dnsmasq", "--no-daemon", f"--conf-file={self._write('zones', chr(10).join(lines))}"]
