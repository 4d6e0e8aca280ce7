"""Plant one-line faults at random in ports of the examples, and count those that `verify` locates.

A fault is located if the verdict is `differs` and its line is among the lines that the answer points at. A fault that
makes the port crash or hang is left out. So is one that `verify` calls equal, if the port run by itself then prints
the same and saves the same weights as before; if it does not, the fault counts as missed.
"""

from __future__ import annotations

import argparse
import ast
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from verify.forked import Forked  # noqa: E402

from torch2ms.verify import job, process  # noqa: E402

EXAMPLES = {
    "mnist": ["train.py", "--epochs", "1", "--batch-size", "400"],
    **{name: ["train.py", "--steps", "4"] for name in ("malconv", "arcface", "retinaface", "stereo_depth")},
}
SWAPS = {
    "relu": "tanh", "ReLU": "Tanh", "sigmoid": "tanh", "tanh": "sigmoid", "softmax": "log_softmax", "sum": "mean",
    "mean": "sum", "max": "min", "min": "max", "cos": "sin", "sin": "cos", "exp": "abs", "log": "abs", "sqrt": "abs",
    "argmax": "argmin", "maximum": "minimum", "minimum": "maximum", "MaxPool2d": "AvgPool2d", "zeros": "ones",
}  # fmt: skip
OPERATORS = {ast.Add: "-", ast.Sub: "+", ast.Mult: "/", ast.Div: "*", ast.Gt: "<", ast.Lt: ">"}


@dataclass(frozen=True)
class Fault:
    example: str
    path: str
    line: int
    text: str


def edits(node: ast.AST, source: str) -> Iterator[tuple[ast.AST, str]]:
    """The ways to get one node wrong: each is a node and the text that replaces it."""

    def text(part: ast.AST) -> str:
        return f"({ast.get_source_segment(source, part)})"

    if isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield node, str(not node.value)
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        yield node, repr(node.value + 1 if isinstance(node.value, int) else node.value * 0.5 or 0.1)
    elif isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
        yield node, f"({text(node.left)} {OPERATORS[type(node.op)]} {text(node.right)})"
        yield node, text(node.left)
    elif isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in OPERATORS:
        yield node, f"{text(node.left)} {OPERATORS[type(node.ops[0])]} {text(node.comparators[0])}"
    elif isinstance(node, ast.Attribute) and node.attr in SWAPS:
        yield node, f"{ast.get_source_segment(source, node.value)}.{SWAPS[node.attr]}"
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield node, "pass"
    elif isinstance(node, ast.Call):
        for dropped in node.keywords:
            yield node, ast.unparse(ast.Call(node.func, node.args, [k for k in node.keywords if k is not dropped]))
        if len(node.args) == 1 and not node.keywords and isinstance(node.func, ast.Attribute):
            yield node, text(node.args[0])


def computing_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Not the code that parses options, sets a seed, prints, or names and writes files."""
    text = ast.unparse(node) if isinstance(node, ast.Expr | ast.Assign | ast.Raise) else ""
    is_paperwork = text.startswith(("print(", "raise ")) or any(
        word in text for word in ("Path(", "args.output", "seed")
    )
    if not is_paperwork and getattr(node, "name", "") != "parse_arguments":
        yield node
        for child in ast.iter_child_nodes(node):
            yield from computing_nodes(child)


def faults_of(example: str, port: Path) -> Iterator[Fault]:
    for file in sorted(port.glob("*.py")):
        source = file.read_text()
        lines = source.encode().split(b"\n")
        for node in computing_nodes(ast.parse(source)):
            for target, new in edits(node, source):
                if target.lineno == target.end_lineno:
                    old = lines[target.lineno - 1]
                    text = old[: target.col_offset].decode() + new + old[target.end_col_offset :].decode()
                    yield Fault(example, file.name, target.lineno, text)


def plain_result(port: Path, command: list[str]) -> tuple[int, bytes, list[bytes]]:
    run = subprocess.run([sys.executable, *command], cwd=port, capture_output=True, check=False)
    saved = [file.read_bytes() for file in sorted(port.glob("runs/*"))]
    shutil.rmtree(port / "runs", ignore_errors=True)
    return run.returncode, run.stdout, saved


def main() -> None:
    from torch2ms.convert.job import convert

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    process.start = Forked
    tally, sizes, faults, baselines = Counter(), [], [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for example, command in EXAMPLES.items():
            port, recording = Path(scratch, example), Path(scratch, f"{example}.recording")
            convert(ROOT / "examples" / example, port)
            job.record(ROOT / "examples" / example, recording, command, steps=3)
            if (result := job.verify(recording, port)).verdict != "equal":
                sys.exit(f"the port of {example} is not equal as it is: {result.first or result.failure}")
            faults += faults_of(example, port)
        random.Random(arguments.seed).shuffle(faults)
        for fault in faults:
            port, command = Path(scratch, fault.example), EXAMPLES[fault.example]
            source = (port / fault.path).read_text()
            lines = source.split("\n")
            lines[fault.line - 1] = fault.text
            (port / fault.path).write_text("\n".join(lines))
            result = job.verify(Path(scratch, f"{fault.example}.recording"), port, timeout=20)
            changed = plain_result(port, command) if result.verdict == "equal" else None
            (port / fault.path).write_text(source)
            shown = [lines for lines in (result.first.port, *result.first.related) if lines] if result.first else []
            if result.failure:
                outcome = "crashes"
            elif changed is not None:
                baselines[fault.example] = baselines.get(fault.example) or plain_result(port, command)
                outcome = "changes nothing" if changed == baselines[fault.example] else "called equal"
            elif any(lines.path == fault.path and lines.line <= fault.line <= lines.end for lines in shown):
                outcome = "located"
                sizes.append(len({(lines.path, n) for lines in shown for n in range(lines.line, lines.end + 1)}))
            else:
                outcome = "found elsewhere"
            tally[outcome] += 1
            answer = f"{result.first.stage} {result.first.name} {' '.join(map(str, shown))}" if result.first else ""
            print(
                f"{outcome:16}{fault.example}/{fault.path}:{fault.line}: {fault.text.strip()}  -> {answer}", flush=True
            )
            if tally["located"] + tally["found elsewhere"] + tally["called equal"] == arguments.count:
                break
    print(dict(tally))
    print(f"{tally['located']} of {arguments.count} located; a median of {statistics.median(sizes)} lines is shown")


if __name__ == "__main__":
    main()
