"""float16, bfloat16 and `autocast` on CPU. The tolerance is below one rounding, so values must be the same bits."""

import pytest
from rules.harness import agree, convert

NET = (
    "net = same(nn.Sequential(nn.Conv2d(2, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 8), "
    "nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3)))\n"
)
DTYPES = ["torch.bfloat16", "torch.float16"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_network_in_a_narrow_dtype(dtype):
    agree(f"{NET}net.to({dtype})(x(2, 2, 6, 6).to({dtype})).detach()")


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_training_step_under_autocast(dtype):
    agree(
        f"{NET}with torch.autocast('cpu', dtype={dtype}):\n"
        "    scores = net(x(2, 2, 6, 6).detach())\n"
        "    loss = F.cross_entropy(scores, ints(3, 2)) + F.mse_loss(scores, scores * 2)\n"
        "    with torch.autocast('cpu', enabled=False):\n"
        "        full = net[7](x(1, 8))\n"
        "loss.backward()\n"
        "scores.detach(), loss.detach(), full.dtype, [p.grad.dtype for p in net.parameters()], net[7].bias.grad.round()"
    )


def test_dtypes_under_autocast():
    agree(
        "a, attention = x(2, 3, 4), nn.MultiheadAttention(4, 2)\n"
        "with torch.autocast('cpu'):\n"
        "    low = a @ x(4, 4)\n"
        "    found = [low, low @ x(4, 4), low + a, low * 2, low.softmax(1),\n"
        "        F.linear(a, x(2, 4)), attention(a, a, a)[0],\n"
        "        F.pad(low, (1, 1), 'reflect'), F.layer_norm(low, (4,), x(4)), nn.BatchNorm1d(3)(low), a.exp(),\n"
        "        F.scaled_dot_product_attention(a, a, a), nn.L1Loss()(low, low), a.double() @ x(4, 1).double()]\n"
        "    found += [torch.addmm(x(2), a[0], x(4, 2)), F.local_response_norm(low[None], 2),\n"
        "        F.local_response_norm(low, 2), nn.AdaptiveMaxPool3d(1)(low[None]), nn.LPPool3d(2, 1)(low[None]),\n"
        "        nn.MaxUnpool1d(2)(*F.max_pool1d(low, 2, return_indices=True))]\n"
        "[each.dtype for each in found]"
    )


def test_an_autocast_that_is_passed_around_reaches_a_direct_call_of_forward():
    agree(
        "import functools\nlow = functools.partial(torch.autocast, 'cpu')\nwith low():\n"
        "    found = nn.Linear(3, 2).forward(x(2, 3)).dtype, nn.Conv2d(1, 1, 1).forward(x(1, 1, 2, 2)).dtype\nfound"
    )


@pytest.mark.parametrize("block", ["torch.amp.autocast('cuda')", "torch.cuda.amp.autocast()"])
def test_an_autocast_for_an_accelerator_needs_no_mend(block):
    support = convert(f"block = {block}\nwith block:\n    a = nn.Linear(1, 1)(x(1))\na").support
    assert support.isdisjoint({"mend_narrow_layers", "mend_bfloat16"})


def test_one_batch_norm_takes_two_dtypes_before_a_backward_pass():
    agree("norm, a = nn.BatchNorm1d(3), x(4, 3)\nnorm(a), norm(a.half()).dtype, norm.running_var.round(decimals=2)")


def test_views_of_bfloat16_pass_gradients():
    agree("a = x(4, 4).bfloat16()\n(a[1:, 0] * 2).float(), a.t().narrow(0, 1, 2).float().detach()")


@pytest.mark.parametrize("view", ["a[1:, 0]", "a[:, ::2]", "a[None].expand(2, 7, 3)", "a.t()[1]"])
def test_a_view_of_bfloat16_does_not_round_the_gradient_of_its_twin_in_a_wider_dtype(view):
    for cast in ("bfloat16", "float", "double"):
        agree(f"a = x(7, 3).{cast}()\n{view}.float()")


@pytest.mark.parametrize(
    "result",
    [
        "F.normalize(a, dim=-1).sign()",
        "F.cosine_similarity(a, a.flip(0)).argmax()",
        "F.normalize(a * 0), F.cosine_similarity(a * 0, a)",
        "F.pairwise_distance(a, a.flip(0)).isfinite()",
        "F.scaled_dot_product_attention(a[None], a[None], a[None])",
        "F.binary_cross_entropy((a > 0).half(), (a > 9).half(), reduction='none')",
        "nn.BatchNorm1d(8).half()(a.requires_grad_())[0].sum().backward(), (a.grad != 0).all()",
    ],
)
def test_float16_does_not_overflow_on_the_way(result):
    agree(f"a = (x(4, 8).detach() * 900).half()\nfound = {result}\nfound")
