import importlib
import pkgutil
import re
from re import _constants, _parser

import hamwise


def possessive_bodies(node):
    if isinstance(node, tuple) and node and node[0] is _constants.POSSESSIVE_REPEAT:
        yield node[1][2]
    if isinstance(node, tuple | list | _parser.SubPattern):
        for inner in node:
            yield from possessive_bodies(inner)


def test_no_pattern_needs_the_possessive_groups_that_debian_12s_python_gets_wrong():
    names = [it.name for it in pkgutil.walk_packages(hamwise.__path__, "hamwise.") if "__main__" not in it.name]
    found = [value for name in names for value in vars(importlib.import_module(name)).values()]
    found += [inner for value in found if isinstance(value, dict) for inner in value.values()]
    patterns = [value for value in found if isinstance(value, re.Pattern)]
    assert len(patterns) > 50
    for pattern in patterns:
        for body in possessive_bodies(_parser.parse(pattern.pattern, pattern.flags)):
            assert len(body) == 1, pattern
            assert body[0][0] is _constants.ATOMIC_GROUP or body.getwidth() == (1, 1), pattern
