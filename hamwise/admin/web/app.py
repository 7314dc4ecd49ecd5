"""The console as a Flask application, and the server that runs it."""

import logging
import secrets
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

from flask import Flask, Response, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, CSRFProtect
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from hamwise.admin import templating
from hamwise.admin.web.access import Access, here
from hamwise.admin.web.actions import actions
from hamwise.admin.web.backend import Backend
from hamwise.admin.web.pages import pages
from hamwise.admin.web.password import Password
from hamwise.errors import HamwiseError, describe

MAX_FORM_BYTES = 256 << 10
MAX_PASTED_BYTES = 32 << 20

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_ADVICE = {
    404: "There is no such page. Mail leaves the record when it is old, or when its user is forgotten.",
    413: f"That is too large. A message may have {MAX_PASTED_BYTES >> 20} MB, and a form {MAX_FORM_BYTES >> 10} kB.",
    500: "The console has a fault. Its log names the cause: `journalctl -u hamwise-web`",
}


def _split(listen: str) -> tuple[str, str]:
    host, _, port = listen.rpartition(":")
    return host.strip("[]").lower() or "127.0.0.1", port


def _allow_a_pasted_message() -> None:
    if request.endpoint == "pages.check":
        request.max_content_length = request.max_form_memory_size = MAX_PASTED_BYTES


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _refused(error: HTTPException) -> ResponseReturnValue:
    code = error.code or 500
    advice = _ADVICE.get(code, error.description)
    if isinstance(error, CSRFError):
        advice = "This form is out of date, or came from another site, so nothing was done. Load its page again."
    return render_template("error.html", title=error.name, advice=advice), code


def _failed(error: Exception) -> ResponseReturnValue:
    return render_template("error.html", title="Hamwise can't read its data", advice=describe(error)), 503


def create_app(backend: Backend) -> Flask:
    settings = backend.store.settings
    url = urlsplit(settings.web.url)
    if settings.web.url and not (url.scheme in ("http", "https") and url.hostname):
        raise HamwiseError('web.url is no URL; write it as in "https://mail.example.org/hamwise/"')
    app = Flask(__name__, static_folder=None)
    app.config.update(
        SECRET_KEY=secrets.token_bytes(),
        SESSION_COOKIE_NAME="hamwise",
        SESSION_COOKIE_PATH=url.path.rstrip("/") or "/",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=url.scheme == "https",
        MAX_CONTENT_LENGTH=MAX_FORM_BYTES,
        WTF_CSRF_TIME_LIMIT=None,  # a token ends with its session
    )
    # Werkzeug's redirects for slashes would name the proxy's target, not the host that the browser sees.
    app.url_map.strict_slashes = app.url_map.merge_slashes = False
    app.jinja_options = templating.OPTIONS
    templating.add_filters(app.jinja_env).globals.update(here=here)
    app.extensions["hamwise"] = backend

    Access(app, Password(backend.store.folder), {_split(settings.web.listen)[0], url.hostname or "localhost"})
    app.before_request(_allow_a_pasted_message)  # only after Access, so that no stranger's large form is parsed
    CSRFProtect(app)
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, _refused)
    app.register_error_handler(HamwiseError, _failed)
    app.register_error_handler(OSError, _failed)
    app.add_url_rule("/style.css", "style", lambda: Response(render_template("style.css"), mimetype="text/css"))
    app.register_blueprint(pages)
    app.register_blueprint(actions)
    return app


def listen(backend: Backend) -> tuple[str, Callable[[], None]]:
    """Opens the socket. Gives the console's own URL, and a function that serves until the process is interrupted."""
    app, web = create_app(backend), backend.store.settings.web
    host, port = _split(web.listen)
    try:
        listener = socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, ValueError, OverflowError) as error:
        raise HamwiseError(f"can't serve the console on {web.listen}: {error}; write a free HOST:PORT") from None
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of each request that has to wait
    prefix = urlsplit(web.url).path.rstrip("/")
    server = create_server(
        app, sockets=[listener], url_prefix=prefix, ident="", max_request_body_size=2 * MAX_PASTED_BYTES
    )
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}{prefix}/", server.run
