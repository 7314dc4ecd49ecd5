import re

import pytest
from flask.testing import FlaskClient
from selectolax.lexbor import LexborHTMLParser

from hamwise.admin.web import password
from hamwise.admin.web.app import create_app
from hamwise.admin.web.backend import Backend
from hamwise.settings import load_settings


class Client(FlaskClient):
    def token(self):
        return re.search('name="csrf_token" value="(.*?)"', self.get("/login").text)[1]

    def send(self, path, headers=None, **fields):
        return self.post(path, data={"csrf_token": self.token(), **fields}, headers=headers)

    def sign_in(self, path="/login", **options):
        return self.send(path, password=self.application.password, **options)

    def read(self, path, selector="main"):
        """The text of each element that matches."""
        page = self.get(path) if isinstance(path, str) else path
        return [" ".join(node.text().split()) for node in LexborHTMLParser(page.text).css(selector)]

    def act(self, action, **fields):
        """Gives what the console says of it."""
        assert self.send(f"/actions/{action}", **fields).status_code == 303
        return self.read("/check", ".notice")[0]


@pytest.fixture
def stranger(monkeypatch):
    """Makes a site's console, in this process, and gives a client of it."""
    hashing = password.generate_password_hash
    monkeypatch.setattr(password, "generate_password_hash", lambda text: hashing(text, "pbkdf2:sha256:1"))  # for speed

    def make(site):
        settings = load_settings(site.config)
        settings.milter.listen = f"unix:{site.folder}/milter"  # the overview tries it
        app = create_app(Backend(settings))
        app.password, app.test_client_class = password.Password(site.state).renew(), Client
        return app.test_client()

    return make


@pytest.fixture
def admin(stranger):
    def make(site):
        client = stranger(site)
        assert client.sign_in().status_code == 303
        return client

    return make
