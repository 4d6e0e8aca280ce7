"""Plant one-line faults at random in ports, and count those that `verify` finds and locates.

The programs are the examples, and one with text decoding and code that starts in later epochs. A fault is found if the
verdict is `differs`, and located if its line is among the at most five that the answer shows. A fault that makes the
port crash or hang is left out. So is one that `verify` calls equal, if the port run by itself then prints the same and
saves the same weights as before. If it does not, the fault is missed, and its line must be listed as not covered.
"""

from __future__ import annotations

import argparse
import ast
import functools
import random
import re
import shutil
import statistics
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from verify.forked import Forked, run_plainly  # noqa: E402

from torch2ms.report.outcomes.verification import Lines  # noqa: E402
from torch2ms.verify import job, process  # noqa: E402

PROGRAMS = {
    "examples/mnist": ["train.py", "--epochs", "1", "--batch-size", "400"],
    **{
        f"examples/{name}": ["train.py", "--steps", "4"]
        for name in ("malconv", "arcface", "retinaface", "stereo_depth")
    },
    "benchmarks/speller": ["train.py"],
}
#: The functions that compute metrics and decode outputs.
AFTER_THE_MODEL = ("evaluate", "accuracy", "recall", "decode", "suppress", "error_rate", "extent")
COUNTED = ("located", "found elsewhere", "not covered", "called equal")
SWAPS = {
    "relu": "tanh", "ReLU": "Tanh", "sigmoid": "tanh", "tanh": "sigmoid", "softmax": "log_softmax", "sum": "mean",
    "mean": "sum", "max": "min", "min": "max", "cos": "sin", "sin": "cos", "exp": "abs", "log": "abs", "sqrt": "abs",
    "argmax": "argmin", "maximum": "minimum", "minimum": "maximum", "MaxPool2d": "AvgPool2d", "zeros": "ones",
}  # fmt: skip
OPERATORS = {ast.Add: "-", ast.Sub: "+", ast.Mult: "/", ast.Div: "*", ast.Gt: "<", ast.Lt: ">"}


@dataclass(frozen=True)
class Fault:
    program: str
    kind: str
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


def computing_nodes(node: ast.AST, kind: str = "model and training") -> Iterator[tuple[ast.AST, str]]:
    """Each with its kind of code. Not what parses options, sets a seed, tells the time, or names files."""
    text = ast.unparse(node) if isinstance(node, ast.Expr | ast.Assign | ast.Raise) else ""
    words = ("raise ", "Path(", "args.output", "seed(", "time.time", "makedirs")
    if any(word in text for word in words) or getattr(node, "name", "") == "parse_arguments":
        return
    if text.startswith("print(") or getattr(node, "name", "") in AFTER_THE_MODEL:
        kind = "metrics and decoding"
    elif isinstance(node, ast.If) and ast.unparse(node.test).startswith(("epoch", "average")):
        kind = "later epochs"
    is_logging = isinstance(node, ast.If) and ast.unparse(node.body).startswith("print(")
    if not text.startswith("print("):
        yield node, kind
    for child in node.body if is_logging else ast.iter_child_nodes(node):
        yield from computing_nodes(child, kind)


def faults_of(program: str, port: Path) -> Iterator[Fault]:
    for file in sorted(port.glob("*.py")):
        source = file.read_text()
        lines = source.encode().split(b"\n")
        for node, kind in computing_nodes(ast.parse(source)):
            for target, new in edits(node, source):
                if target.lineno == target.end_lineno:
                    old = lines[target.lineno - 1]
                    text = old[: target.col_offset].decode() + new + old[target.end_col_offset :].decode()
                    yield Fault(program, kind, file.name, target.lineno, text)


def plain_result(port: Path, command: list[str]) -> tuple[int, bytes, list[bytes]]:
    status = run_plainly(port, command, log := port.with_suffix(".log"))
    saved = [file.read_bytes() for file in sorted(port.glob("runs/*"))]
    shutil.rmtree(port / "runs", ignore_errors=True)
    return status, re.sub(rb"took .*", b"", log.read_bytes()), saved


def holds(places: Iterable[Lines], fault: Fault) -> bool:
    return any(lines.path == fault.path and lines.line <= fault.line <= lines.end for lines in places)


def try_out(fault: Fault, port: Path, baseline: Callable[[], object]) -> tuple[str, int, str]:
    """The outcome, the number of lines that are shown, and the answer in short."""
    source = (port / fault.path).read_text()
    lines = source.split("\n")
    lines[fault.line - 1] = fault.text
    (port / fault.path).write_text("\n".join(lines))
    result = job.verify(port.with_suffix(".recording"), port, timeout=20)
    changed = plain_result(port, PROGRAMS[fault.program]) if result.verdict == "equal" else None
    (port / fault.path).write_text(source)
    if result.failure:
        return "crashes", 0, ""
    if result.first is None:
        is_listed = holds(result.coverage.missed, fault)
        return "changes nothing" if changed == baseline() else "not covered" if is_listed else "called equal", 0, ""
    shown = [lines for lines in (result.first.port, *result.first.related) if lines]
    size = len({(lines.path, number) for lines in shown for number in range(lines.line, lines.end + 1)})
    answer = f"{result.first.stage} {result.first.name} {' '.join(map(str, shown))}"
    outcome = "located" if holds(shown, fault) and size <= 5 else "found elsewhere"
    return outcome, size, answer + " (first)" * holds(shown[:1], fault)


def main() -> None:
    from torch2ms.convert.job import convert

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    process.start = Forked
    tally, sizes, faults, firsts = defaultdict(Counter), [], [], 0
    with tempfile.TemporaryDirectory() as scratch:
        ports = {program: Path(scratch, Path(program).name) for program in PROGRAMS}
        baseline = functools.cache(lambda program: plain_result(ports[program], PROGRAMS[program]))
        for program, port in ports.items():
            convert(ROOT / program, port)
            job.record(ROOT / program, port.with_suffix(".recording"), PROGRAMS[program], steps=3)
            if (result := job.verify(port.with_suffix(".recording"), port)).verdict != "equal":
                sys.exit(f"the port of {program} is not equal as it is: {result.first or result.failure}")
            if baseline(program) != plain_result(port, PROGRAMS[program]):
                sys.exit(f"the port of {program} gives other results each time, so a fault's effect cannot be told")
            faults += faults_of(program, port)
        random.Random(arguments.seed).shuffle(faults)
        for fault in faults:
            outcome, size, answer = try_out(fault, ports[fault.program], functools.partial(baseline, fault.program))
            tally[fault.kind][outcome] += 1
            sizes += [size] if size else []
            firsts += answer.endswith("(first)")
            place = f"{fault.program}/{fault.path}:{fault.line}"
            print(f"{outcome:16}{place}: {fault.text.strip()}  -> {answer}", flush=True)
            total = sum(tally.values(), Counter())
            if sum(total[name] for name in COUNTED) == arguments.count:
                break
    for kind, outcomes in tally.items():
        print(f"{kind}: {dict(outcomes)}")
    print(f"Of {arguments.count}: {len(sizes)} found, {total['located']} located, {firsts} by the first line shown.")
    print(f"{total['not covered']} missed and listed as not covered, {total['called equal']} missed and not listed.")
    print(f"A median of {statistics.median(sizes):g} lines is shown.")


if __name__ == "__main__":
    main()
