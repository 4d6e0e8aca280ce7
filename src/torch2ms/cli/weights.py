"""Convert a checkpoint between PyTorch and MindSpore, bit for bit.

Reads .pth, .pt, .bin, .safetensors, an index of shards, or .ckpt, and writes the format that the output's suffix
names. Nothing in a pickle is run, and neither framework is needed unless --model is given.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from . import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="the checkpoint to read")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="the checkpoint to write")
    parser.add_argument(
        "--model", metavar="FILE.py:EXPR", help="build this MindSpore model, and take the names from it"
    )
    parser.add_argument("--key", metavar="NAME", help="the entry to take from a checkpoint that holds several models")
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    from dataclasses import asdict

    from ..report.terminal import counted, printable
    from ..weights import convert_weights

    result = convert_weights(arguments.source, arguments.output, model=arguments.model, key=arguments.key)
    if arguments.format == "json":
        output.print_json(asdict(result))
        return 0 if result.ok else 1
    for found, following in zip(result.diagnostics, [*result.diagnostics[1:], None]):
        print(printable(f"{found.path}: {found.code} {found.message}"))
        if following is None or following.remedy != found.remedy:
            print(f"    {found.remedy}")
    print(printable(f"Wrote {result.output}: {counted(result.tensors, 'tensor')}, {result.renamed:,} renamed."))
    return 0 if result.ok else 1
