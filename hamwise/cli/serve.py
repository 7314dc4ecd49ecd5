"""`serve`."""

from argparse import Namespace

from hamwise.cli.common import settings_from
from hamwise.milter.supervisor import Supervisor


def serve(arguments: Namespace) -> None:
    Supervisor(lambda: settings_from(arguments)).run()
