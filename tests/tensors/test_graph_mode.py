"""In compiled code several of MindSpore's methods take NumPy's meaning, or an operator with no CPU kernel."""

import pytest
from tensors.graph import compiles_alike


@pytest.mark.parametrize(
    "expression",
    [
        "x(2, 3, 4).transpose(1, 2), x(3, 1).expand(2, -1, 4), x(2, 3).repeat(2, 1), x(2, 3).view(-1).clone()",
        "x(2, 3).max(1), x(2, 3).min(0, True), torch.max(x(2, 3), 1), x(2, 3).argmin(dim=1), x(2, 3).argmax(dim=1)",
        "x(2, 4).chunk(2, dim=1), x(2, 4).split(2, dim=1), x(2, 4).index_select(dim=1, index=ints(4, 3))",
        "x(2, 4).cumsum(dim=1), x(2, 4).sort(dim=1)[0], x(2, 4).sort(1), x(2, 4).topk(2), x(2, 4).cumprod(1)",
        "x(2, 20).sort(1), x(2, 20).argsort(descending=True), x(2, 20).topk(3, largest=False)",
        "x(2, 4).std(1), x(2, 4).var(1), x(2, 4).norm(dim=1), x(2, 4).logsumexp(1), x(2, 4).sum(dim=1, keepdim=True)",
        "torch.roll(x(2, 3), 1, 1), x(3, 4).scatter(1, ints(4, 3, 1), 1), torch.cat([x(2), ints(3, 2)])",
        "torch.einsum('bij,bij->bi', x(2, 3, 4), x(2, 3, 4)), torch.atan2(x(3), x(3)), torch.tensor(x(3))",
        "x(3, 4).index_fill(1, ints(4, 2), 1.0), x(3, 4).scatter_reduce(1, ints(4, 3, 2), x(3, 2), 'mean')",
    ],
)
def test_port_compiles(expression, tmp_path):
    compiles_alike(expression, tmp_path)
