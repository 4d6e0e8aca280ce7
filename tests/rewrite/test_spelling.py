"""Comments and the names of variables change no code, and files that PyTorch never meets stay as they are."""

import ast
import io
import random
import sysconfig
import tokenize
from pathlib import Path

import pytest
from rules.harness import without_fault

from torch2ms import rules
from torch2ms.rewrite import Source, convert_sources

ROOT = Path(__file__).parents[2]
PROJECTS = [
    *(folder for folder in sorted((ROOT / "examples").iterdir()) if folder.is_dir()),
    *sorted((ROOT / "tests/verify/programs").glob("*/original")),
]
#: Text that would matter if it were code.
COMMENTS = (
    "-inf boxes create_graph=True retain_graph nan float('inf') .half() autocast requires_grad = False",
    'it\'s """ torch.einsum(x) nn.GELU(, sys.path.append importlib.import_module(name) spectral_norm',
    "import numpy; x.grad, state_dict() .weight.data += 1 ''' )] mask, hessian np.random.seed(0) \\",
)
HEAD = "import copy, math, numpy as np, torch, torchvision, einops\nfrom torch import nn\nF = nn.functional\n"
STEP = """
net = nn.Linear(2, 1)
optimizer = torch.optim.SGD(
    net.parameters(),
    lr=0.1,
)
for _ in range(3):
    optimizer.zero_grad()
    loss = net(
        torch.ones(1, 2)
    ).sum()
    loss.backward()
    nn.utils.clip_grad_norm_(
        net.parameters(),
        1.0,
    )
    optimizer.step()
"""


def with_comments(text, draws):
    """The text without its own comments, and with one of ours after each line if there are `draws`."""
    lines = text.split("\n")
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(text).readline))):
        row, column = token.start[0] - 1, token.start[1]
        if token.type == tokenize.COMMENT:
            lines[row] = lines[row][:column] + lines[row][token.end[1] :]
        elif token.type in (tokenize.NL, tokenize.NEWLINE) and token.string and draws:
            lines[row] += f"  # {draws.choice(COMMENTS)}"
    return "\n".join(lines)


def outcome(files):
    """All of a port but its layout: the code, the helpers, and what its owner is told."""
    results = map(without_fault, convert_sources([Source(name, text) for name, text in files.items()]))
    return {
        result.path: (
            ast.unparse(ast.parse(result.text)),
            result.support,
            [(found.code, found.line) for found in result.diagnostics],
            set(result.differences),
        )
        for result in results
    }


def assert_comments_change_nothing(files):
    expected = outcome(files)
    for draws in (None, random.Random(0)):
        assert outcome({name: with_comments(text, draws) for name, text in files.items()}) == expected


def read(project):
    return {file.relative_to(project).as_posix(): file.read_text("utf-8") for file in project.rglob("*.py")}


@pytest.mark.parametrize("project", PROJECTS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_comments_change_no_code_of_a_project(project):
    assert_comments_change_nothing(read(project))


def test_comments_change_no_code_of_the_rules_samples():
    samples = [sample for family in rules.families().values() for rule in family for sample in rule.samples]
    for sample in (STEP, *random.Random(0).sample(samples, 200)):
        assert_comments_change_nothing({"sample.py": f"{HEAD}{sample}\n"})


def test_comments_in_a_rewritten_optimizer_and_clip_are_kept():
    text = STEP.replace("lr=0.1,", "lr=0.1,  # slow").replace("1.0,", "1.0,  # tight")
    (converted,) = convert_sources([Source("train.py", HEAD + text)])
    assert "# slow\noptimizer = nn.SGD(net.get_parameters(), learning_rate=0.1)" in converted.text
    assert "# tight\n    grads = ms_support.clip_by_total_norm(grads, 1.0)" in converted.text


class Respelling(ast.NodeTransformer):
    def __init__(self, names):
        self.names = names

    def visit_Name(self, node):
        return ast.Name(self.names.get(node.id, node.id), node.ctx)


@pytest.mark.parametrize("project", PROJECTS, ids=lambda path: path.relative_to(ROOT).as_posix())
def test_the_names_of_variables_change_no_helper_and_no_diagnostic(project):
    trees = {name: ast.parse(text) for name, text in read(project).items()}
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    fixed = {getattr(node, field, None) for node in nodes for field in ("arg", "name", "asname", "attr")}
    words = ("boxes", "mask", "inf", "create_graph", "half", "text", "count")
    names = {name: f"{words[number % len(words)]}_{number}" for number, name in enumerate(sorted(stored - fixed))}
    assert names
    expected = outcome({name: ast.unparse(tree) for name, tree in trees.items()})
    found = outcome({name: ast.unparse(Respelling(names).visit(tree)) for name, tree in trees.items()})
    assert {name: port[1:] for name, port in found.items()} == {name: port[1:] for name, port in expected.items()}


def test_files_that_pytorch_never_meets_stay_byte_for_byte():
    library = Path(sysconfig.get_path("stdlib"))
    files = {f"vendor/{name}.py": (library / f"{name}.py").read_text("utf-8") for name in ("wave", "fractions", "gzip")}
    files["tool.py"] = "def scale(data, model):\n    data[0] *= 2\n    model.eval()\n    return data.view(-1).size(0)\n"
    program = "import importlib, torch, wave\nimportlib.import_module('json')\nprint(torch.ones(2).size(0))\n"
    sources = [Source(name, text) for name, text in {**files, "train.py": program}.items()]
    changed = [result.path for result in convert_sources(sources) if result.text != files.get(result.path)]
    assert changed == ["train.py"]


def test_a_file_that_pytorch_code_imports_is_converted():
    files = {"helpers.py": "def rows(x):\n    return x.size(0)\n"}
    files["train.py"] = "import torch\nfrom helpers import rows\nprint(rows(torch.ones(2)))\n"
    assert "return x.shape[0]" in outcome(files)["helpers.py"][0]
