"""Show how an API is converted, or what a diagnostic code means."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", metavar="NAME", help="such as torch.nn.Conv2d, F.softmax, Tensor.view, Dropout or TM501"
    )


def run(arguments: argparse.Namespace) -> int:
    from ..explain import explain

    print(explain(arguments.name))
    return 0
