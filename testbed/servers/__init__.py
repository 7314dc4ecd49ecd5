"""Real servers for tests: private instances on loopback, configured with the files in deploy/.

Each is a context manager. They need root, and a missing program is a failure, never a skip.
"""

from .base import free_port, wait_until
from .dnsmasq import Dnsmasq
from .dovecot import Dovecot
from .opendkim import OpenDKIM
from .postfix import Postfix
from .postgresql import PostgreSQL
from .sendmail import Sendmail

__all__ = ["Dnsmasq", "Dovecot", "OpenDKIM", "Postfix", "PostgreSQL", "Sendmail", "free_port", "wait_until"]
