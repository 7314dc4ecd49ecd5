"""OpenDKIM as a milter that signs mail."""

import signal

from .base import HOSTNAME, Server, require


class OpenDKIM(Server):
    """Signs what Postfix hands it for `domain`, with a private key in PEM. It looks nothing up."""

    _stop_signal = signal.SIGKILL  # libmilter takes five seconds to stop

    def __init__(self, domain, selector, key, forms="relaxed/relaxed"):
        require("/usr/sbin/opendkim", "apt-get install opendkim")
        super().__init__()
        self.milter_socket = f"inet:{self.port}@127.0.0.1"
        settings = {
            "Socket": self.milter_socket,
            "Mode": "s",
            "Domain": domain,
            "Selector": selector,
            "KeyFile": self._write("key", key.decode()),
            "RequireSafeKeys": "no",
            "Canonicalization": forms,
            "OversignHeaders": "From",
            "AuthservID": HOSTNAME,
            "Nameservers": "127.0.0.1",
            "Background": "no",
        }
        config = self._write("opendkim.conf", "".join(f"{name} {value}\n" for name, value in settings.items()))
        self._command = ["opendkim", "-f", "-x", config]
