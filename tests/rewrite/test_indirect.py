"""Methods and operators of tensors that no call shows."""

import pytest
from rules.harness import agree, convert


@pytest.mark.parametrize(
    "write",
    [
        "getattr(a, 'mul_')(3)",
        "for name in ('exp_', 'log_', 'sigmoid_'):\n    getattr(opaque(a), name)()",
        "scale = opaque(a).mul_\nscale(3)",
        "a.__iadd__(1)",
        "a[0].__setitem__(0, 5)",
        "import operator\noperator.methodcaller('add_', 1)(a)",
        "from operator import imul\nlist(map(imul, [a], [2]))",
        "import operator\noperator.setitem(a[1], 0, 4)",
        "exec('a += 1', {'a': a})",
    ],
)
def test_a_write_reaches_the_other_names(write):
    agree(f"a = torch.ones(2, 2)\nflat = a.view(-1)\n{write}\nflat")


@pytest.mark.parametrize(
    "snippet",
    [
        "a = x(2, 3)\n[getattr(a, name)(1) for name in ('max', 'std', 'size', 'sum')]",
        "getattr(torch.tensor([1.0, float('nan')]), 'max')()",
        "import operator\noperator.invert(torch.tensor([1])), operator.mul(np.float64(2), x(2))",
        "m = nn.Linear(2, 2)\nrow = m.weight.data[0]\nnn.init.zeros_(m.weight)\nrow",
    ],
)
def test_the_result_is_pytorchs(snippet):
    agree(snippet)


def test_a_lookup_on_other_things_stays():
    assert "getattr(opaque(1), 'size', 3)" in convert("getattr(opaque(1), 'size', 3)").text
