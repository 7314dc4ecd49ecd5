"""What the checks found: as findings for the classifier and the policy, and as an Authentication-Results field."""

import msgspec

from hamwise.checks.dmarc import POLICIES, Alignment
from hamwise.message.auth_results import OUR_NAME
from hamwise.message.domains import is_within
from hamwise.message.envelope import OWN_DOMAIN_FORGED, VOUCHED
from hamwise.message.origin import clean_host


class Outcome(msgspec.Struct):
    """A result is empty if its check didn't run."""

    spf: str = ""
    spf_identity: str = ""  # as in "smtp.mailfrom=example.org"
    dkim: list[tuple[str, str, str]] = []  # result, domain, selector
    arc: str = ""
    dmarc: list[Alignment] = []  # for each domain in From
    listings: list[str] = []
    has_one_author: bool = True
    is_vouched: bool = False  # a relay that the site trusts saw the author's domain pass

    def is_proved(self) -> bool:
        return self.has_one_author and any(it.is_proved for it in self.dmarc)

    def _worst_dmarc(self) -> Alignment:
        worst = max(self.dmarc, key=lambda it: (it.result == "fail", POLICIES.index(it.policy), not it.is_proved))
        return worst._replace(result="permerror") if worst.result == "pass" and not self.has_one_author else worst

    def findings(self, own_domains: list[str]) -> tuple[str, ...]:
        """A temporary error gives none. Nor does a failure, where a trusted relay shows that it happened on the way."""
        signed = {result for result, _, _ in self.dkim} or {"none"}
        dkim = next(it for it in ("pass", "temperror", "fail", "policy", "permerror", "none") if it in signed)
        results = {"spf": self.spf, "dkim": dkim, "arc": self.arc}
        if self.dmarc:
            worst = self._worst_dmarc()
            results["dmarc"] = f"fail {worst.policy}" if worst.result == "fail" else worst.result
        is_excused = self.is_vouched and not self.is_proved()
        found = [
            f"{method}={result}"
            for method, result in results.items()
            if result not in ("", "temperror") and (result == "pass" or not is_excused)
        ]
        if self.is_proved():
            found.append(f"proved {clean_host(self.dmarc[0].author)}")
        elif is_excused:
            found.append(VOUCHED)
        elif any(it.is_proved is False and is_within(it.author, own_domains) for it in self.dmarc):
            found.append(OWN_DOMAIN_FORGED)
        return (*found, *(f"listed {name}" for name in dict.fromkeys(self.listings)))

    def field(self) -> str:
        """The value of our Authentication-Results field (RFC 8601)."""
        results = [f"spf={self.spf} {self.spf_identity}"] if self.spf else []
        for result, domain, selector in self.dkim:
            results.append(f"dkim={result}" + f" header.d={domain} header.s={selector}" * bool(domain and selector))
        results += ["dkim=none"] * (not self.dkim) + [f"arc={self.arc}"] * bool(self.arc)
        if self.dmarc:
            worst = self._worst_dmarc()
            result, author = f"dmarc={worst.result}", clean_host(worst.author)
            results.append(
                result + f" (p={worst.policy})" * (worst.result == "fail") + f" header.from={author}" * bool(author)
            )
        return ";\n\t".join([OUR_NAME, *results])
