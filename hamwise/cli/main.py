"""The `hamwise` command. Each subcommand's module is imported only when it runs, which keeps the quick ones quick."""

import gc
import importlib
import os
import sys
from typing import NoReturn

from hamwise.cli.arguments import build_parser
from hamwise.errors import HamwiseError, describe
from hamwise.log import log


def main() -> NoReturn:
    # We parallelise by forking. BLAS's threads would only slow the start, and make forks unsafe.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    arguments = build_parser().parse_args()
    module, function = arguments.run.split(":")
    try:
        gc.disable()  # imports make no garbage worth looking for
        command = getattr(importlib.import_module(f"hamwise.cli.{module}"), function)
        gc.freeze()
        gc.set_threshold(20_000)  # a message leaves no cycles behind
        gc.enable()
        status = command(arguments) or 0
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except (HamwiseError, OSError) as error:
        log(describe(error))
        status = 1
    except KeyboardInterrupt:
        status = 130
    gc.freeze()  # or the interpreter would search everything for cycles as it exits
    sys.exit(status)
