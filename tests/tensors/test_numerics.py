"""Values at which MindSpore's kernels give another result than PyTorch's.

Small results are shown as ratios or logarithms, so that the absolute tolerance hides nothing. Lists are repeated
because some kernels take another path from 16 elements on.
"""

import pytest
from rules.harness import agree, convert

TINY = "t = torch.tensor([1e-9, 1e-6, -1e-7] * 6)\n"
COUNTS = "t = torch.arange(20.0)\n"


@pytest.mark.parametrize(
    "snippet",
    [
        TINY + "[f / t for f in (torch.log1p(t), t.expm1(), torch.special.expm1(t), t.clone().log1p_(), t.tanh())]",
        TINY + "u = 1 + t * 100\n[f / (u - 1) for f in (u.log(), u.log2(), torch.log10(u))]",
        "t = pos(4) * 1e-7\nt.expm1().log() * 1e-7, t.log1p().log() * 1e-7",
        COUNTS + "(2**t).log2().long(), torch.log10(10 ** t[:9]).long(), torch.log2(torch.arange(1, 70)).ceil()",
        "torch.tensor([-20.0, -50, -86] * 6).exp().log()",
        "torch.logaddexp(torch.zeros(2), torch.tensor([-20.0, -30])).log()",
        "t = torch.tensor([0.99, 0.999, 0.9999999, -0.9999, 1, -1, 2])\nt.erfinv(), (pos(4) * 1e-3 + 0.998).erfinv()",
        "torch.distributions.Normal(0.0, 1.0).icdf(torch.tensor([1e-6, 1e-3, 0.9999]))",
        "torch.special.ndtri(torch.tensor([0, 1e-30, 1]))",
        "t = torch.tensor([1e-9, 1e-20, 0])\nt.nonzero(), torch.nonzero(t.double()), t.any(), t.count_nonzero()",
        "torch.full((80000,), 220 / 16000).cumsum(0)[-4:] % 1, torch.full((2**21,), 0.1).mean()",
        "(torch.ones(2).double() * 0.1 - 0.1) * 1e12, (torch.ones(1).double().clamp(max=0.1) - 0.1) * 1e12",
        "a = (x(3, 3) + 4 * torch.eye(3)).double()\ntorch.autograd.grad(torch.linalg.solve(a, a[0]).sum(), a)",
    ],
)
def test_small_results_and_tails_keep_their_digits(snippet):
    agree(snippet)


@pytest.mark.parametrize("large", ["2**24 + 1", "2**60 + 1"])
@pytest.mark.parametrize(
    "result",
    [
        "t.masked_fill(t > 0, n), t.clone().masked_fill_(t > 0, n), torch.where(t > 0, n, t), torch.where(t > 0, n, 0)",
        "torch.full_like(t, n), t.clone().fill_(n), t.index_fill(0, t[:1], n), t.scatter(0, t[:1], n), t.clamp(min=n)",
        "u = t + n\nu // 3, u % 7, u.fmod(7), torch.div(-u, 3, rounding_mode='trunc'), n % (t + 5), u.round(), ~u",
        "u = t + n\nu.sum(), u.sum_to_size(1), u.cumsum(0), u.diag().trace(), u.max(0), u.topk(2), u.sort(), u == n",
        "torch.arange(n, n + 3), torch.arange(opaque(n), n + 3), (t + 1) ** 39",
    ],
)
def test_integers_do_not_pass_through_floats(large, result):
    agree(f"t, n = torch.arange(3), {large}\n{result}")


@pytest.mark.parametrize("call", ["pow(torch.tensor([3]), 39)", "operator.mod(torch.tensor([2**60 + 1]), 7)"])
def test_an_operator_that_is_called_as_a_function(call):
    agree(f"import operator\n{call}")


def test_ranges_end_where_they_do_in_pytorch():
    agree(
        "[torch.linspace(0, 1, n)[-1] == 1 for n in (7, 42, 50)], torch.linspace(0, 999, 50).long(), "
        "torch.linspace(-1, 1, 99).acos(), torch.arange(0.1 * 3 * 10), torch.arange(3.1, dtype=torch.long), "
        "torch.arange(0.5, 4, 1.5, dtype=torch.int32), torch.logspace(4.3, 4, 2, 3.0, dtype=torch.long)"
    )


@pytest.mark.parametrize(
    "result",
    [
        "t.relu(), torch.relu(t), t.clone().relu_(), t.repeat(1, 11).relu()",
        "t.clamp(min=0), torch.clip(t, -1, 1)",
        "t.max(1), t.min(dim=0), t.argmax(), t.argmin(1)",
        "t.max(), t.amin(1), torch.maximum(t, x(3)), t.detach().aminmax(), t.detach().norm(p=math.inf)",
        "t.topk(2), t.topk(2, largest=False), t.topk(1, 0)[0]",
        "t.sort(), t.sort(descending=True), t.argsort(), t.kthvalue(2), t.detach().median(), t.cummax(1)",
        "t = t.detach()\nt.softmax(1), t.log_softmax(1), t.logsumexp(1), t.renorm(math.inf, 0, 0.5)",
        "torch.zeros(2, 3).scatter_reduce(0, ints(2, 2, 3), t.detach(), 'amax')",
        "t.nanmean(0), (t * torch.tensor([[math.nan], [1]])).nanmean(1), t.nansum(1)",
        "a = t.detach()[:, :2]\na.inverse(), a.det(), a.logdet()",
    ],
)
def test_nan_is_passed_on(result):
    agree(f"t = x(2, 3) + torch.tensor([[0, math.nan, 0], [0, 0, 0]])\n{result}")


def test_a_row_masked_whole_spoils_no_other():
    agree("keep = torch.ones(4, 3)\nkeep[1] = 0\ntorch.nan_to_num(F.softmax(x(4, 3).detach() + keep.log(), dim=-1))")


def test_a_softmax_over_one_element_spoils_no_later_gradient():
    shape = "1, " * 6  # a rank that no other test takes
    agree(f"y = x({shape}1)\ntorch.autograd.grad(y.softmax(-1).sum(), y), x({shape}4).softmax(-1)")


@pytest.mark.parametrize(
    "result",
    [
        "e.t() @ e, torch.mm(e.t(), e), torch.einsum('ni,nj->ij', e, e), torch.bmm(e.t()[None], e[None])",
        "torch.mv(e.t(), e[:, 0]), torch.addmm(x(3, 3), e.t(), e), torch.tensordot(e, e, ([0], [0]))",
        "e.sum(), e.mean(0), e.prod(0), e.norm(dim=0), e.logsumexp(0), (e > 0).any(), (e > 0).all(), (e > 0).sum()",
        "e.max(1), e.topk(2), e.argsort(0), e.softmax(0), e.cumsum(0), e.nonzero(), torch.maximum(e, e)",
        "e.chunk(2), torch.chunk(e, 3, 1), e.tensor_split(2), e.unflatten(1, (-1, 1)), torch.cat([e, x(1, 3)])",
    ],
)
def test_an_empty_tensor_that_the_code_does_not_show(result):
    agree(f"torch.full((3, 3), 7.0).sum()\ne = opaque(torch.ones(0, 3))\n{result}")


@pytest.mark.parametrize(
    "snippet",
    [
        "h = (x(4, 768).detach() * 10).half()\nh.norm(dim=1), h.std(1), (h * 20).var(1), (h.abs() * 20).mean()",
        "h = torch.ones(5000).half()\nh.sum(), h @ h, h.cumsum(0)[-1], torch.cov(h[:4].cumsum(0)).dtype",
        "h = torch.full((1, 2, 2), 200.0).half()\ntorch.baddbmm(h, h, h, beta=0, alpha=0.125), h.round(decimals=3)",
        "h, s = torch.tensor([1.0, 2, 300]).half(), torch.tensor(2.0)\n"
        "h * s, s / h, h / 1e5, 1e5 / h, h ** s, torch.where(h > 1, h, s), h.clamp(min=s), h * np.float64(2), "
        "h.sigmoid(), torch.stack([h, h.float()]), torch.randn_like(h).dtype",
    ],
)
def test_float16_neither_overflows_nor_widens(snippet):
    agree(snippet)


def test_booleans_and_bytes():
    agree(
        "m, u = mask(4), ints(200, 4).byte()\n"
        "torch.add(m, ~m), m.max(), m.sort()[0], m.prod(0, dtype=torch.bool), torch.where(m, m, ~m), "
        "torch.where(m, u, u + 100), ~u, u.any(), u.exp() > 9, m.index_add(0, ints(4, 4), m, alpha=False)"
    )


def test_a_norm_of_negative_order_at_zero():
    agree("(x(2, 3) * torch.tensor([[0.0, 1, 1], [1, 1, 1]])).norm(-1, 1)")


def mends_of(snippet):
    return {name for name in convert(snippet).support if name.startswith("mend_")}


def test_a_port_has_only_the_mends_that_it_can_meet():
    assert mends_of("x(2, 3).view(-1).unsqueeze(0) + 1") == set()
    assert mends_of("x(2, 3).topk(1)[0]") == {"mend_topk", "mend_empty_operands"}
    assert "mend_float16_activations" in mends_of("x(2).half().sigmoid()") - mends_of("x(2).sigmoid()")


@pytest.mark.parametrize(
    "quotient",
    [
        *("a / b", "a / 0", "a / -0.0", "-1 / b", "a / b.long()", "a.double() / b", "a.half() / b.half()"),
        *(
            "(a.bfloat16() / b.bfloat16()).float()",
            "a[:, None] / b",
            "a[0] / b[0]",
            "torch.div(a, b)",
            "a.div(other=b)",
        ),
        *("a.true_divide(b)", "a.div_(b)", "a /= b\na", "torch.div(a, b, rounding_mode=None)", "(a > 0) / b"),
    ],
)
def test_division_by_zero_keeps_nan_and_the_sign_of_the_zero(quotient):
    agree(
        'a = torch.tensor([float("nan"), 1, -1, 0, 1, -1, 3])\n'
        f"b = torch.tensor([0.0, 0.0, 0.0, 0.0, -0.0, -0.0, 2.0])\n{quotient}"
    )
