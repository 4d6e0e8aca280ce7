"""Gradients of gradients through tensor operations: right, or refused with a code."""

import mindspore as ms
import pytest
from mindspore import ops
from rules.harness import agree

from torch2ms.support.training import tape

EXPRESSIONS = """
b.view(2, -1); b.flatten(1).unsqueeze(0).squeeze(0); b.transpose(0, 1); b.permute(2, 0, 1).reshape(-1); b[0]; b[:, :2]
b[:, [0, 2]]; b[b > 0.3]; b[:1].expand(3, 3, 4); b.repeat(2, 1, 1); torch.cat([b, b * b], 1); torch.stack([b, b * b], 2)
b.chunk(2, 2)[1]; b.flip(1); b.roll(1, 2); b.index_select(1, ints(3, 2))
b.sum(); b.mean(); b.sum(1); b.mean((0, 2)); b.mean(1, keepdim=True); b.cumsum(1); b.logsumexp(1)
b.max(1)[0]; b.max(); b.min(2, keepdim=True)[0]; b.topk(2)[0]; b.std(1); b.var(2)
b.norm(); b.norm(2, dim=1); b.norm(1, 2); b * b.sum(0); b / b[0, :, :1]; b - b[0, 0]; b ** b; b.exp().log().sqrt()
b.tanh() * b.sigmoid(); b.sin() * b.cos(); b.rsqrt(); (b - 0.3).abs(); (b - 0.3).relu(); b.clamp(0.1, 0.5); b.erf()
torch.where(b > 0.3, b, b * b); b.masked_fill(b > 0.3, 2); torch.maximum(b, b.flip(0))
b @ b.transpose(1, 2); b[0] @ b[1].t(); b @ b[0, 0]; torch.matmul(b, b[0].t()); b[0].mm(b[1].t()); b.bmm(b.mT)
torch.einsum('abc,adc->bd', b, b); torch.outer(b[0, 0], b[1, 1]); F.pad(b, (1, 1)); b.double()
b.index_add(1, ints(3, 3), b); b.scatter_add(2, ints(4, 2, 3, 4), b)
b.gather(1, ints(3, 2, 5, 4)); F.prelu(b - 0.3, b[0, 0, :3]); F.gelu(b, approximate="tanh")
F.gelu(b); F.softplus(b); F.silu(b); F.mse_loss(b, b.flip(0)); b[0].tril(); b.repeat_interleave(2, 1)
"""


@pytest.mark.parametrize("expression", [each.strip() for each in EXPRESSIONS.strip().replace("\n", ";").split(";")])
def test_second_derivative(expression):
    agree(f"a = pos(2, 3, 4)\nb = a * a\ntorch.autograd.grad((({expression}) ** 3).sum(), a, create_graph=True)[0]")


@pytest.mark.parametrize(
    "operation", [lambda a: ops.dense(a, a), lambda a: a.prod(1), lambda a: a.sort(1)[0], ops.amax]
)
def test_an_operation_beyond_repair_is_refused(operation):
    tape.start_tape()
    a = tape.requires_grad_(ms.Tensor([[1.0, 2.0], [3.0, 4.0]]))
    with pytest.raises(RuntimeError, match="TM607"):
        tape.autograd_grad(operation(a).sum(), a, create_graph=True)


def test_a_second_derivative_that_mindspore_lacks_has_a_code():
    tape.start_tape()
    a = tape.requires_grad_(ms.Tensor([[1.0, 2.0], [3.0, 4.0]]))
    with pytest.raises(RuntimeError, match="TM607 .* HSwish"):
        tape.backward(tape.autograd_grad((ops.hardswish(a) ** 2).sum(), a, create_graph=True)[0].sum())
