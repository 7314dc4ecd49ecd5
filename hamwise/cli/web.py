"""`web`."""

import shlex
import signal
import sys
from argparse import Namespace

from hamwise.admin.web.app import listen
from hamwise.admin.web.backend import Backend
from hamwise.admin.web.password import Password
from hamwise.cli.common import settings_from
from hamwise.errors import HamwiseError, describe
from hamwise.log import log
from hamwise.notify import notify_ready

_LOOPBACK = "http://127.", "http://[::1]:", "http://localhost:"


def web(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    settings.web.listen = arguments.web_listen or settings.web.listen
    password = Password(settings.state_folder())
    if arguments.new_password:
        print(password.renew())
        return
    backend = Backend(settings)
    url, serve = listen(backend)

    def reload(*_: object) -> None:
        try:
            backend.use(settings_from(arguments))
            log("settings reloaded")
        except (HamwiseError, OSError) as error:
            log(f"keeping the old settings: {describe(error)}")

    signal.signal(signal.SIGHUP, reload)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # the server then lets running requests finish
    if not password.hash() and sys.stdout.isatty():  # anything else may be a log
        print(f"The password is {password.renew()}\nKeep it, as it is shown only once.")
    elif not password.hash():
        places = [f"--{name}={getattr(arguments, name)}" for name in ("config", "state") if getattr(arguments, name)]
        log(f"there is no password yet; get one with `{shlex.join(['hamwise', *places, 'web', '--new-password'])}`")
    if not (settings.web.url.startswith("https:") or url.startswith(_LOOPBACK)):
        log("the password and users' mail will cross the network unencrypted; use loopback, behind an HTTPS proxy")
    log(f"listening on {url}")
    notify_ready()
    serve()
