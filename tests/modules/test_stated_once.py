"""MindSpore's private API, and its names for PyTorch's parameters, each have one home in the source."""

import ast
import importlib
from pathlib import Path

import mindspore as ms
import torch
from mindspore import nn

import torch2ms
from torch2ms.support.layer_names import PARAMETER_NAMES
from torch2ms.support.training import tape

SOURCE = Path(torch2ms.__file__).parent


def is_private(name):
    return name.startswith("_") and not name.startswith("__") and name != "_"


def private_names():
    tensor = tape.requires_grad_(ms.ops.ones(1))
    modules = map(importlib.import_module, ["mindspore.common.seed", "mindspore.common.initializer"])
    owners = [ms, ms.train.serialization, *modules, nn.SequentialCell(), tensor, ms.Parameter(tensor), ms.ops.Add()]
    owners += [nn.Cell, (tensor * 2)._grad_node]
    names = {name for owner in owners for name in (*dir(owner), *getattr(owner, "__dict__", ()))}
    return {name for name in names if is_private(name) and not name.startswith("_port_")}  # those are the mends' own


def uses_of(private, text):
    """A file's own members, and the names of PyTorch's members, may be spelled alike."""
    nodes = list(ast.walk(ast.parse(text)))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    pytorchs = dir(torch.nn.Module())
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in private:
            if node.attr not in own or ast.unparse(node.value) not in ("self", "super()"):
                yield node.attr
        elif isinstance(node, ast.Constant) and node.value in private and node.value not in pytorchs:
            yield node.value
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            paths = [f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names]
            yield from (path for path in paths if path.startswith("mindspore.") and "._" in path)


def test_only_internals_names_private_api():
    private = private_names()
    sample = "from mindspore._c_expression import x\ncell._cells, getattr(p, '_grad'), ms._no_grad, self._mine"
    assert sorted(uses_of(private, sample)) == ["_cells", "_grad", "_no_grad", "mindspore._c_expression.x"]
    lists_names_to_avoid = "layer_names.py"
    files = [file for file in SOURCE.glob("support/**/*.py") if file.name not in ("internals.py", lists_names_to_avoid)]
    assert [(file.name, use) for file in files for use in uses_of(private, file.read_text())] == []


def test_only_the_table_names_the_renamed_parameters():
    names = {name for layer in ("BatchNorm2d", "Embedding") for name in PARAMETER_NAMES[layer]} - {"beta"}
    found = set()
    for file in SOURCE.rglob("*.py"):
        text = file.read_text()
        has_another_gamma = "training" in file.parts or "special" in file.name  # of a schedule, and the function
        wanted = {name for name in names - ({"gamma"} if has_another_gamma else set()) if name in text}
        nodes = ast.walk(ast.parse(text)) if wanted else ()
        found |= {file.name for node in nodes if getattr(node, "attr", getattr(node, "value", None)) in wanted}
    assert found == {"layer_names.py"}
