"""Export a MindSpore model to MindIR or ONNX.

The model is put in evaluation mode. The file is replayed against the live model before it is kept, and the samples
and a manifest are saved beside it. If anything fails, no file is left.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from . import output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="FILE.py:EXPR", help="builds the MindSpore model")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="a checkpoint of either framework")
    parser.add_argument(
        "--input",
        action="append",
        required=True,
        metavar="SHAPE",
        help="one for each argument: 2x3x16x16, 2x4096:int64:257, or a .npy or .npz file",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a .mindir or .onnx file")
    parser.add_argument("--dynamic-batch", action="store_true", help="let the first axis have any size")
    output.add_format(parser)


def run(arguments: argparse.Namespace) -> int:
    from dataclasses import asdict

    from ..export import export_model
    from ..report.terminal import printable

    result = export_model(
        arguments.model,
        arguments.output,
        arguments.input,
        weights=arguments.weights,
        dynamic_batch=arguments.dynamic_batch,
    )
    if arguments.format == "json":
        output.print_json(asdict(result))
        return 0
    print(printable(f"Wrote {result.output}. Replayed, it is within {result.difference:.1e} of the live model."))
    print(printable(f"Beside it: {result.manifest.name}, {result.samples.name}"))
    if result.left_out:
        print(printable(f"Omitted from its outputs, because they are not tensors: {', '.join(result.left_out)}"))
    if not result.has_weights:
        print("No --weights were given, so it holds the values that the model was built with.")
    return 0
