"""`release-service`. It runs as root, so it has a module of its own that imports little."""

import sys
from argparse import Namespace

from hamwise.admin.hold_queue import serve
from hamwise.settings import load_settings


def release_service(arguments: Namespace) -> None:
    serve(load_settings(arguments.config).release, sys.stdin.buffer, sys.stdout.buffer)
