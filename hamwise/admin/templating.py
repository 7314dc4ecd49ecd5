"""Jinja as the console and the report both use it."""

from datetime import datetime
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hamwise.admin import wording
from hamwise.log import plain

_JOINERS = dict.fromkeys(map(ord, "\u200c\u200d\xad"))  # honest text has them too, and they reorder nothing


def _shown(value: Any) -> Any:
    """Every text that a template prints has its controls and direction marks spelled out. `|e` leaves them be."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return plain(" ".join(value.translate(_JOINERS).split()))
    return value


def _sentence(text: str) -> Markup:
    """From one of our messages, which start in lower case and quote `commands`."""
    first, *_ = text.split(" ")
    text = text[:1].upper() + text[1:] if first.isalpha() else text
    pieces = enumerate(_shown(text.removesuffix(".") + ".").split("`"))
    return Markup().join(Markup("<code>{}</code>").format(piece) if number % 2 else piece for number, piece in pieces)


OPTIONS: dict[str, Any] = {
    "loader": PackageLoader("hamwise.admin"),
    "autoescape": True,
    "finalize": _shown,
    "undefined": StrictUndefined,
    "trim_blocks": True,
    "lstrip_blocks": True,
}


def add_filters(environment: Environment) -> Environment:
    environment.filters.update(
        number="{:,.0f}".format,
        when=lambda seconds, form="%Y-%m-%d %H:%M": datetime.fromtimestamp(seconds).astimezone().strftime(form),
        sentence=_sentence,
    )
    environment.globals.update(wording=wording)
    return environment


def render(template: str, **values: object) -> str:
    return add_filters(Environment(**OPTIONS)).get_template(template).render(values)
