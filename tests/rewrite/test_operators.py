"""Indexing, operators and text formats give PyTorch's results."""

import pytest
from rules.harness import agree

SETUP = "a, b = x(2, 3, 4, 5) * 1, x(2, 3, 4, 5)\ni, m = torch.tensor([1, 0]), mask(2, 3, 4, 5)\n"


@pytest.mark.parametrize(
    "expression",
    [
        "a[:, ::2]",
        "a[..., ::2, ::2]",
        "a[..., ::2, 0]",
        "a[0, :, i]",
        "a[:, np.array([0, 2])]",
        "a[range(2), i]",
        "a[m[:, :, 0, 0], :]",
        "a[:, torch.zeros(3).bool()]",
        "a[m.numpy()]",
        "a[np.int64(1)]",
        "a[:, np.int64(1) : np.int64(3)]",
        "a[:, ::2] = b[:, ::2]\na",
        "a[m[:, :, 0, 0], :] = 1\na",
        "a[0, :, i] += b[0, :, :2]\na",
        "a[a > 100].sum(), a[a > 100].mean().isnan()",
        "('{total' + ':.1f}').format(**{'total': a.sum()})",
        "hasattr(b, 'grad'), getattr(b, 'requires_grad', False), getattr(opaque(3), 'grad', 1)",
        "pattern, total = '{0:>5.2}', 0\ntotal += a.mean()\npattern.format(total / 2)",
        "np.sqrt(4) * a",
        "a.detach() + np.ones(5, 'float32')",
        "i == np.int64(1)",
        "~i, ~m",
        "i << 2, (i + 8) >> 1",
        "(torch.ones(1).double() * 0.1).item() == 0.1",
        "a + torch.tensor(0.5, dtype=torch.float64)",
        "f'{a.sum():.2f} {i.sum():3d} {m.sum()}'",
        "'{:.2f} {n:d}'.format(a.mean(), n=i.sum())",
        'f"""{a.size(0)}\n{a.size(1):>{a.size(0)}} {a.sum(dim=0).size(0)}""" f\'{a.type(torch.int64).size(-1)}\'',
    ],
)
def test_expression(expression):
    agree(SETUP + expression)
