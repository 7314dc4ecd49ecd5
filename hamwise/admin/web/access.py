"""Who may use the console: host names, signing in, and limits on attempts."""

import hmac
import ipaddress
import re
import secrets
import threading
import time
from collections import deque
from urllib.parse import urlsplit

from flask import Flask, abort, current_app, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from hamwise.admin.web.password import Password
from hamwise.log import log

MAX_ATTEMPTS = 5
ATTEMPT_SECONDS = 60
SESSION_SECONDS = 12 * 3600
DEVICE_COOKIE, DEVICE_SECONDS = "hamwise_device", 365 * 86_400


def here() -> str:
    """The page to come back to after a form."""
    if request.method == "POST":
        return request.args.get("back", "")
    return request.script_root + request.full_path.rstrip("?")


def go_back(target: str) -> ResponseReturnValue:
    """Only ever to a path on this host. Browsers take //name and /\\name for another host."""
    is_ours = re.fullmatch(r"/(?![/\\])[!-~]*", target)
    return redirect(target if is_ours else url_for("pages.overview"), 303)


class Attempts:
    """Recent tries at the password."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tries: deque[tuple[float, str]] = deque()

    def take(self, client: str) -> bool:
        """A try that is refused doesn't count, so the wait never grows."""
        with self._lock:
            while self._tries and self._tries[0][0] < time.monotonic() - ATTEMPT_SECONDS:
                self._tries.popleft()
            if is_allowed := sum(other == client for _, other in self._tries) < MAX_ATTEMPTS:
                self._tries.append((time.monotonic(), client))
            return is_allowed

    def clear(self, client: str) -> None:
        with self._lock:
            self._tries = deque(it for it in self._tries if it[1] != client)


class Access:
    """Guards every page of `app`. Sessions live in memory, so signing out ends one for good."""

    def __init__(self, app: Flask, password: Password, host_names: set[str]) -> None:
        self._password, self._host_names = password, host_names | {"localhost"}
        self._attempts = Attempts()
        self._sessions: dict[str, tuple[float, str]] = {}  # when each ends, and the hash of the password that began it
        app.before_request(self._check_host)
        app.before_request(self._require_session)
        app.add_url_rule("/login", "login", self._login, methods=["GET", "POST"])
        app.add_url_rule("/logout", "logout", self._logout, methods=["POST"])

    def _check_host(self) -> ResponseReturnValue | None:
        """A stranger's page can point its own name at this machine, but can't pass for an address."""
        name = ""
        try:
            if (name := urlsplit(f"//{request.host}").hostname or "") not in self._host_names:
                ipaddress.ip_address(name)
        except ValueError:
            text = "The console doesn't answer to this host name. If it is yours, set web.url, and restart the console."
            return text, 400, {"Content-Type": "text/plain"}
        return None

    def _require_session(self) -> ResponseReturnValue | None:
        end, its_hash = self._sessions.get(session.get("id", ""), (0, ""))
        if end > time.time() and its_hash == self._password.hash():
            return None
        session.pop("id", None)
        return None if request.endpoint in ("login", "style") else redirect(url_for("login", next=here() or None), 303)

    def _device_cookie(self, name: str) -> str:
        return f"{name}.{hmac.new(self._password.hash().encode(), name.encode(), 'sha256').hexdigest()}"

    def _client(self) -> str:
        """Whose attempts these are. Anyone can write X-Forwarded-For, so all who come through a proxy count as one.

        A browser that has signed in before counts by itself, so that strangers can't lock it out.
        """
        cookie = request.cookies.get(DEVICE_COOKIE, "")
        is_known = hmac.compare_digest(cookie.encode(), self._device_cookie(cookie.partition(".")[0]).encode())
        return cookie if is_known else request.remote_addr or ""

    def _login(self) -> ResponseReturnValue:
        its_hash, client = self._password.hash(), self._client()
        if request.method != "POST":
            return render_template("login.html", has_password=bool(its_hash))
        if not self._attempts.take(client):
            abort(429, "There were too many wrong passwords. Wait a minute, and try again.")
        if not self._password.matches(request.form.get("password", "")):
            log(f"a wrong password for the console from {request.remote_addr}")
            return render_template("login.html", has_password=bool(its_hash), is_wrong=True), 403
        self._attempts.clear(client)
        session.clear()
        session["id"] = secrets.token_urlsafe()
        self._sessions[session["id"]] = time.time() + SESSION_SECONDS, its_hash
        response = current_app.make_response(go_back(request.args.get("next", "")))
        response.set_cookie(
            DEVICE_COOKIE,
            self._device_cookie(secrets.token_hex(8)),
            DEVICE_SECONDS,
            path=url_for("login"),
            secure=current_app.config["SESSION_COOKIE_SECURE"],
            httponly=True,
            samesite="Strict",
        )
        return response

    def _logout(self) -> ResponseReturnValue:
        self._sessions.pop(session["id"], None)
        session.clear()
        return redirect(url_for("login"), 303)
