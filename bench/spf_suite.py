"""The RFC 7208 test suite, through Hamwise's own resolver and cache, against a DNS server on loopback.

    python -m bench.spf_suite rfc7208-tests.yml

The suite comes with pyspf's source, and reading it needs PyYAML. Each case runs twice; the second time, the cache
answers. Only results are compared, because Hamwise shows no explanations.
"""

import argparse
import sys
from functools import partial

import yaml

from hamwise.checks.inquiry import SPF_QUERIES
from hamwise.checks.lookups import Lookups, run_to_end
from hamwise.checks.resolver import Resolver
from hamwise.checks.spf import check_spf
from testbed.zones import SILENT, ZoneServer


def records_in(zones):
    """The suite leaves it to its driver to copy SPF records to TXT, where a name says nothing of those."""
    for name, entries in zones.items():
        pairs = [(SILENT, "") if entry == "TIMEOUT" else next(iter(entry.items())) for entry in entries]
        copied = "TXT" if any(kind == "TXT" for kind, _ in pairs) else "SPF"
        for kind, value in pairs:
            if kind == copied and value != "NONE":
                yield name, "TXT", "".join(value)
            elif kind == "MX":
                yield name, kind, f"{value[0]} {value[1] or '.'}"
            elif kind != "TXT":
                yield name, kind, value


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=argparse.FileType("rb"))
    total = failed = 0
    for section in yaml.safe_load_all(parser.parse_args().suite):
        with ZoneServer(records_in(section["zonedata"])) as server:
            resolver = Resolver([("127.0.0.1", server.port)])
            for name, case in section["tests"].items():
                check = partial(check_spf, client=case["host"], sender=case["mailfrom"], helo=case["helo"])
                results = {run_to_end(check, Lookups(resolver, SPF_QUERIES)) for _ in range(2)}
                expected = case["result"] if isinstance(case["result"], list) else [case["result"]]
                total += 1
                if not results <= set(expected):
                    failed += 1
                    print(f"{name}: {' and '.join(results)}, not {' or '.join(expected)}")
    print(f"{total - failed} of {total} cases pass")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
