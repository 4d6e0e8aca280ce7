"""Tensors and dtypes that are given to Python's and NumPy's functions."""

import pytest
from rules.harness import agree


@pytest.mark.parametrize(
    "snippet",
    [
        'f"{opaque(torch.ones(())):.3f}", "{:4d}".format(opaque(torch.tensor(2))), f"{opaque(0.5):.1%}"',
        "a = torch.zeros(3)\nb = copy.copy(a)\nb += 1\na, b is a",
        "a = torch.ones(2, 2)\nnp.exp(a), np.maximum(a, 2), np.isnan(a), np.asarray(a), np.sqrt(a.numpy())",
        'a = x(2)\n"float" in str(a.dtype), repr(a.long().dtype), str(torch.bool), str(torch.bfloat16)',
        "str(opaque(x(2)).dtype), str(opaque(np.ones(2)).dtype), repr(opaque(np.ones(2)).dtype)",
        "kind = x(2).half().dtype\nstr(kind).split('.')[-1]",
    ],
)
def test_they_give_what_pytorch_gives(snippet):
    agree(snippet)
