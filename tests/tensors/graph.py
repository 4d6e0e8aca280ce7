"""Run a sample's port both eagerly and under `ms.jit`."""

import ast
import importlib.util
import re
import sys

import mindspore as ms
import numpy as np
import pytest
from rules.harness import convert, load_support

_random = np.random.RandomState(0)
_INPUTS = {
    "x": lambda *shape: _random.standard_normal(shape).astype("float32"),
    "pos": lambda *shape: _random.uniform(0.1, 0.9, shape).astype("float32"),
    "ints": lambda high, *shape: _random.randint(0, high, shape),
    "mask": lambda *shape: _random.uniform(size=shape) > 0.5,
}
_INPUT = re.compile(r"(?<![\w.])(x|pos|ints|mask)\([\d, ]*\)")


def _arrays(result):
    if isinstance(result, (tuple, list)):
        return [array for item in result for array in _arrays(item)]
    return [np.asarray(result)]


def compiles_alike(expression, folder):
    """Assert that the port of an expression over `x(...)` and the like gives the same results when compiled."""
    sources = [match[0] for match in _INPUT.finditer(expression)]
    names = [f"input{number}" for number in range(len(sources))]
    remaining = iter(names)
    body = _INPUT.sub(lambda _: next(remaining), expression)
    converted = convert(f"def _run({', '.join(names)}):\n    return {body}\n_run({', '.join(sources)})")
    tree = ast.parse(converted.text.replace("from sample_inputs import", "#"))
    tree.body = [node for node in tree.body if isinstance(node, (ast.Import, ast.ImportFrom, ast.FunctionDef))]
    path = folder / f"port_{abs(hash(expression))}.py"
    path.write_text(ast.unparse(tree))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "ms_support", load_support(converted.support))
        spec.loader.exec_module(module)
        inputs = [ms.Tensor(np.asarray(eval(source, dict(_INPUTS)))) for source in sources]
        eager, compiled = _arrays(module._run(*inputs)), _arrays(ms.jit(module._run)(*inputs))
    assert [(array.shape, array.dtype) for array in compiled] == [(array.shape, array.dtype) for array in eager]
    for got, want in zip(compiled, eager):
        np.testing.assert_allclose(got, want, 1e-4, 1e-5)
