"""Debian's Chromium, driven by Playwright, and the console for it to visit."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from testbed.servers.base import free_port, require
from testbed.site import Service

HOST = "mail.example.org"  # the one name that the browser can resolve, to loopback


@contextmanager
def chromium():
    require("chromium", "apt-get install chromium")
    options = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--no-proxy-server",
        f"--host-resolver-rules=MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options) as browser,
    ):
        yield browser


class Console(Service):
    """`hamwise web`, running, with a new password."""

    def __init__(self, site):
        if "milter.listen" not in (settings := site.config.read_text()):  # the overview tries it
            site.config.write_text(f'milter.listen = "unix:{site.folder}/milter"\n{settings}')
        self.password, self.port = site.run("web", "--new-password").strip(), free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        command = site.command("web", "--listen", f"127.0.0.1:{self.port}")
        super().__init__(command, site.folder / "web.log", "listening on")

    def sign_in(self, page, url=""):
        page.goto(url or self.url)
        page.get_by_label("Password").fill(self.password)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("navigation", name="Pages").wait_for()
