"""Find money amounts and contact points in normalised text, each in one canonical spelling."""

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import islice

from hamwise.message.links import host_of, real_target

MAX_OF_A_KIND = 50

Entity = tuple[str, str]  # kind and value

# Each starts with a literal or a small set, which the regex engine finds many times faster than a choice of words.
_URL = re.compile(r"://(?:(?<=http://)|(?<=https://)|(?<=ftp://))([!#-;=?-~À-ԯ]{3,400}+)")
_WWW = re.compile(r"www\.(?<![/a-z0-9.]www\.)[a-z0-9À-ԯ-]++\.[!#-;=?-~À-ԯ]{2,200}+")
_ADDRESS_END = re.compile(r"@(?:[a-z0-9-]{1,63}+\.)+[a-z]{2,24}+")
_ADDRESS_START_REVERSED = re.compile(r"[a-z0-9._+=-]{1,64}+")
_LONG_NUMBER = re.compile(r"[0-9](?>[0-9]|[-. ](?=[0-9])|\) ?(?=[0-9])){8,200}+")
_FRACTION = r"(?>[,.][0-9]{2,3}+){0,4}+(?:\.[0-9])?"
_MONEY_BEFORE = {
    sign: re.compile(f"{re.escape(sign)} ?([0-9]{{1,12}}+{_FRACTION})") for sign in ("$", "€", "£", "¥", "usd", "rmb")
}
_MONEY_AFTER = re.compile(
    rf"([0-9](?<![0-9.,].)[0-9]{{0,11}}+{_FRACTION})"
    r" ?([万亿千]?(?:美元|元|块)|万|€|(?:usd|eur|rmb|dollars|euros|yuan)\b)"
)
_PHONE = re.compile(
    r"(?<![0-9.])(?:(?:86[- ]?)?1[3-9]\d[- ]?\d{4}[- ]?\d{4}"  # Chinese mobile
    r"|(?:1[-. ]?)?[2-9]\d\d(?:[-. ]|\) ?)\d{3}[-. ]\d{4}|1?[48]00\d{7}"  # North American, and Chinese free calls
    r"|0[1-9]\d{0,3}(?:[- ]|\) ?)?\d{3,4}[- ]?\d{3,4})(?![0-9])"  # with a trunk prefix
)
_CARD = re.compile(r"[3-6]\d{14,18}|[3-6]\d{3}(?:[- ]\d{4}){3}(?:[- ]?\d{1,3})?")
_QQ = re.compile(r"(?:qq|扣扣|企鹅)[ :号码群是为]{0,5}+([1-9][0-9]{4,11})(?![0-9])")
_WECHAT = re.compile(
    r"(?:(?:微信|薇信|威信|v信|加v|加微)[ :号是为]{0,5}+|(?<![a-z])(?:wechat|weixin|vx|wx)(?: id)? ?[:号][ :]{0,3}+"
    r"|(?:wechat|weixin)(?: id)? (?=[a-z_-]*+[0-9]))([a-z][a-z0-9_-]{5,19}|1[0-9]{10})"
)


def canonical_phone(number: str) -> str:
    """The last ten digits, so that a number matches with and without its country code or trunk prefix."""
    return "".join(filter(str.isdigit, number))[-10:]


def find_urls(text: str) -> list[Entity]:
    urls = (_URL.findall(text) if "/" in text else []) + (_WWW.findall(text) if "www." in text else [])
    return [("url", _real_host(url)) for url in urls[:MAX_OF_A_KIND]]


def _real_host(url: str) -> str:
    return host_of(real_target(f"http://{url}") if "safelinks." in url or "urldefense." in url else url)


def _money(unit: str, amount: str) -> Entity:
    return "money", unit + amount.replace(",", "").removesuffix(".00")


def _find_numbers(text: str) -> list[Entity]:
    found = []
    for match in islice(_LONG_NUMBER.finditer(text), 4 * MAX_OF_A_KIND):
        number = match[0]
        if _CARD.fullmatch(number):
            found.append(("card", number.replace(" ", "").replace("-", "")))
        elif text[match.start() - 1] == "+" and len(number) < 21:
            found.append(("phone", canonical_phone(number)))
        else:  # a run may hold several numbers, or one beside a date or a postcode
            found += [("phone", canonical_phone(phone)) for phone in _PHONE.findall(number)]
    return found


def _find_amounts_after(sign: str, text: str) -> list[Entity]:
    return [_money(sign, amount) for amount in _MONEY_BEFORE[sign].findall(text)[:MAX_OF_A_KIND]]


def _find_amounts_with_units(text: str) -> list[Entity]:
    return [_money(unit, amount) for amount, unit in _MONEY_AFTER.findall(text)[:MAX_OF_A_KIND]]


def _find_addresses(text: str) -> list[Entity]:
    found = []
    for match in islice(_ADDRESS_END.finditer(text), MAX_OF_A_KIND):
        if name := _ADDRESS_START_REVERSED.match(text[max(0, match.start() - 64) : match.start()][::-1]):
            found.append(("address", name[0][::-1] + match[0]))
    return found


# Each search, after a pattern in RE2's syntax that everything it finds contains.
_SEARCHES: list[tuple[str, Callable[[str], list[Entity]]]] = [
    (r"[0-9][-. )0-9]{8}", _find_numbers),
    *[(f"{re.escape(sign)} ?[0-9]", partial(_find_amounts_after, sign)) for sign in _MONEY_BEFORE],
    (r"[0-9] ?(?:[万亿千美元块€]|usd|eur|rmb|dollars|yuan)", _find_amounts_with_units),
    (r"://|www\.", find_urls),
    (r"@", _find_addresses),
    (r"qq|扣扣|企鹅", lambda text: [("qq", number) for number in _QQ.findall(text)]),
    (r"[微薇威v]信|加[v微]|wechat|weixin|[vw]x", lambda text: [("wechat", name) for name in _WECHAT.findall(text)]),
]


@cache
def _searches_worth_making() -> Callable[[str], list[int] | None]:
    """RE2 looks for all of the patterns in one pass, which takes less time than any one search."""
    import re2

    patterns = re2.Set.SearchSet()
    for pattern, _ in _SEARCHES:
        patterns.Add(pattern)
    patterns.Compile()
    return patterns.Match  # type: ignore[no-any-return]


def find_entities(text: str) -> list[Entity]:
    found = []
    for number in sorted(_searches_worth_making()(text) or ()):
        found += _SEARCHES[number][1](text)
    return found
