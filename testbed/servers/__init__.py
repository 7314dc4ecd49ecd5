"""Real servers for tests: private instances on loopback, configured with the files in deploy/.

Each is a context manager. They need root, and a missing program is a failure, never a skip.
"""

from .base import free_port, wait_until
from .dovecot import Dovecot
from .postfix import Postfix
from .postgresql import PostgreSQL
from .sendmail import Sendmail

__all__ = ["Dovecot", "Postfix", "PostgreSQL", "Sendmail", "free_port", "wait_until"]
