"""Sendmail with deploy/sendmail.mc, run from the tree that scripts/unpack-sendmail makes."""

import contextlib
import json
from pathlib import Path

from .base import DOMAIN, HOSTNAME, MAIL_OWNER, REPOSITORY, require, run, shipped, wait_until
from .mta import MTA

TREE = REPOSITORY / ".cache/sendmail"
PROGRAM = TREE / "usr/libexec/sendmail/sendmail"

# The local mailer alters mail as the stock one does (flags P and 9), but knows no accounts (w) or aliases (A).
# Mail for other domains is discarded, and there is no smtp mailer to take it anywhere.
CONFIG = """\
include(`{tree}/usr/share/sendmail/cf/m4/cf.m4')
OSTYPE(`unknown')
define(`confDOMAIN_NAME', `{hostname}')
define(`confDEF_USER_ID', `{owner.pw_uid}:{owner.pw_gid}')
define(`confPID_FILE', `{folder}/pid')
define(`QUEUE_DIR', `{folder}/queue')
define(`ALIAS_FILE', `')
define(`STATUS_FILE', `')
define(`confFORWARD_PATH', `')
define(`confSERVICE_SWITCH_FILE', `{folder}/service.switch')
define(`confDONT_PROBE_INTERFACES', `True')
define(`confTO_IDENT', `0')
define(`SMART_HOST', `nowhere:localhost')
define(`confQUEUE_LA', `1000')
define(`confREFUSE_LA', `1000')
define(`confMAX_HEADERS_LENGTH', `1000000')
define(`LOCAL_MAILER_FLAGS', `Pn9')
define(`LOCAL_MAILER_PATH', `/bin/sh')
define(`LOCAL_MAILER_ARGS', `sh {folder}/deliver $u')
MODIFY_MAILER_FLAGS(`LOCAL', `-w')
MODIFY_MAILER_FLAGS(`LOCAL', `-A')
FEATURE(`nocanonify')
FEATURE(`accept_unresolvable_domains')
FEATURE(`no_default_msa')
DAEMON_OPTIONS(`Name=MTA, Addr=127.0.0.1, Port={port}, Listen=128')
LOCAL_DOMAIN(`{domain}')
{milter}
MAILER(`local')
MAILER_DEFINITIONS
Mnowhere, P=/bin/sh, F=n8, A=sh -c /bin/cat>/dev/null $u
"""

DELIVER = """\
set -e
PATH=/usr/bin:/bin
maildir="{mail}/${{1%%+*}}"
mkdir -p "$maildir/tmp" "$maildir/new" "$maildir/cur"
file=$(mktemp "$maildir/tmp/XXXXXXXXXX")
cat > "$file"
mv "$file" "$maildir/new/"
"""


class Sendmail(MTA):
    """Accepts any recipient at example.org. Sendmail logs only to syslog, so log() is its SMTP transcript."""

    def __init__(self, milter_socket):
        require(PROGRAM, "scripts/unpack-sendmail")
        require("m4", "apt-get install m4")
        wrapper = next(Path("/usr/lib").glob("*/libnss_wrapper.so"), None)
        if wrapper is None:
            raise RuntimeError("libnss_wrapper.so is missing; run: apt-get install libnss-wrapper")
        super().__init__()
        self.milter_socket = milter_socket
        self.queue = self._mkdir("queue", 0o700)
        self._write("deliver", DELIVER.format(mail=self._mail))
        self._write("service.switch", "hosts files\n")
        source = CONFIG.format(
            tree=TREE,
            folder=self.folder,
            port=self.port,
            hostname=HOSTNAME,
            domain=DOMAIN,
            owner=MAIL_OWNER,
            milter=shipped("sendmail.mc", {"inet:8894@127.0.0.1": milter_socket}),
        )
        config = self._write("sendmail.cf", run("m4", "-D_NO_MAKEINFO_", input=source.encode()))
        # Before it reads any setting, Sendmail asks DNS for the machine's full name, and sleeps
        # for a minute if there is none. nss_wrapper answers that, and all host look-ups, from a file.
        self._options["env"] |= {
            "LD_PRELOAD": str(wrapper),
            "NSS_WRAPPER_HOSTNAME": HOSTNAME,
            "NSS_WRAPPER_HOSTS": str(self._write("hosts", f"127.0.0.1 localhost\n127.0.1.1 {HOSTNAME}\n")),
        }
        names = "LD_PRELOAD", "NSS_WRAPPER_HOSTNAME", "NSS_WRAPPER_HOSTS"
        variables = [f"{name}={value}" for name, value in self._options["env"].items() if name in names]
        self.release_settings = f"release.sendmail = {json.dumps(['env', *variables, str(PROGRAM), '-C', str(config)])}"
        self._command = [PROGRAM, "-bD", "-C", config, "-X", self._log_file]

    def stop(self):
        super().stop()
        # Deliveries leave the process group, and would write into the folder after its removal.
        with contextlib.suppress(TimeoutError):
            wait_until(self.queue_is_empty)

    def held(self):
        """The control files of quarantined mail."""
        return sorted(self.queue.glob("hf*"))

    def queue_is_empty(self):
        """Whether all mail, other than held mail, has been dealt with."""
        return not any(self.queue.glob("qf*"))
