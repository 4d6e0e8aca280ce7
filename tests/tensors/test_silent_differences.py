"""Places where MindSpore's like-named call gives another result without an error."""

import pytest
from mindspore.common import initializer
from rules.harness import agree

NOTHING = "y = x(5, 2)\nm = y[:, 0] > 9\n"


@pytest.mark.parametrize(
    "total",
    [
        "(y[m] * x(2) + x()).sum(), (y[m] @ x(2, 3)).sum() + y.sum()",
        "loss = y[m].sum()\nloss += y.sum()\nloss.backward()\ny[m].sum().backward()\ny.grad",
        "y[m].sum(), y[m].mean(), y[m].prod(), y[m].sum(0), y[m].std()",
        "(y[m] > 0).sum(), (y[m] > 0).any(), (y[m] > 0).all(), y[m].norm()",
        "y[m.nonzero().squeeze(1)].abs().sum(), y[torch.where(m)].sum(1).mean()",
        "torch.masked_select(y, y > 9).pow(2).sum(), torch.cat([y[m], y[m]]).sum(), torch.ones_like(y[m]).sum()",
        "y[m].max(1)[0].sum(), y[m].softmax(1).sum(), y[m].sort(0)[0].sum(), torch.logsumexp(y[m], 0)",
        "def loss(values, chosen):\n    return values[chosen].square().sum()\nloss(y, m)",
    ],
)
def test_reductions_of_nothing(total):
    agree(NOTHING + total)


def test_scatter_after_one_of_another_rank():
    agree("[x(2, 3, 4, 4).scatter(1, ints(3, 2, 1, 4, 4), 1.0), x(3, 4).scatter(1, ints(4, 3, 1), x(3, 1))]")


@pytest.mark.parametrize("cast", ["long()", "int()", "bool()", "to(torch.int32)", "type(torch.LongTensor)"])
def test_a_cast_to_whole_numbers_stops_the_gradient(cast):
    agree(f"y = x(5) * 3\ny - y.{cast}.float()")


@pytest.mark.parametrize("made", ["torch.zeros_like(y)", "torch.ones_like(y)", "y.new_zeros(3)", "y.new(3).zero_()"])
def test_a_tensor_made_like_another_can_become_a_leaf(made):
    agree(f"y = x(3)\ndelta = {made}\ndelta.requires_grad = True\n((y + delta) ** 2).sum().backward()\ndelta.grad")


def test_a_parameter_made_like_another_gets_its_gradient():
    agree("y = x(3)\np = nn.Parameter(torch.ones_like(y))\n(p * y).sum().backward()\np.grad")


@pytest.mark.parametrize("copied", ["y.clone()", "torch.tensor(y)", "y.roll(0, 0)", "y.rot90(0)", "y.repeat(1, 1)"])
def test_a_copy_has_memory_of_its_own(copied):
    agree(f"y = ints(9, 2, 2)\nz = {copied}\nz[0] = -1\ny[1] = -2\ny, z")


def test_sizes_and_dtypes_that_only_the_run_knows():
    agree(
        "options = {'device': None, 'dtype': None}\n"
        "[torch.empty((2, 3), **options).fill_(1), torch.zeros(2, 3, **options), torch.arange(3, **options),\n"
        " torch.tensor(0, **options), torch.full((2,), 1.0, **options), torch.zeros_like(x(2), **options)]"
    )


def test_a_tensor_class_as_a_value():
    agree(
        "Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor\n"
        "ints(3, 2).type(Tensor), Tensor(2, 3).fill_(1), Tensor(np.ones(2)), Tensor([1, 2])"
    )


def test_seeding_leaves_a_seeded_numpy_alone(monkeypatch):
    monkeypatch.setattr(initializer, "_numpy_seed", initializer._numpy_seed)  # the port replaces it
    agree("np.random.seed(1)\ntorch.manual_seed(2)\nnp.random.rand(3)")


@pytest.mark.parametrize("call", ["a.matmul(b)", "torch.einsum('ij,jk->ik', a, b)", "a.softmax(1)", "a.mv(b[:, 0])"])
def test_second_derivatives(call):
    agree(f"a, b = x(2, 3), x(3, 2)\ntorch.autograd.grad({call}.pow(3).sum(), a, create_graph=True)")
