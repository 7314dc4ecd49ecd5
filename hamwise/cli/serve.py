"""`serve`."""

from argparse import Namespace

from hamwise.cli.common import settings_from
from hamwise.milter.supervisor import Supervisor
from hamwise.settings import Settings


def serve(arguments: Namespace) -> None:
    def load() -> Settings:
        settings = settings_from(arguments)
        settings.milter.listen = arguments.listen or settings.milter.listen
        settings.milter.workers = arguments.workers or settings.milter.workers
        return settings

    Supervisor(load).run()
