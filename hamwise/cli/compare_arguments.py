"""The arguments of `hamwise compare`."""

import argparse


def add_compare_arguments(parser: argparse.ArgumentParser) -> None:
    pass
