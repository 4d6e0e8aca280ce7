"""What a port reads like: native where that is right, and flagged where nothing is."""

import pytest
from rules.harness import agree, convert, port_of

HEAD = "a, b, c, n = x(2, 3, 4), x(2, 3, 4), x(4, 5), opaque(2)\n"


def line_of(code):
    return port_of(HEAD + code).split("\n", 1)[1]


@pytest.mark.parametrize(
    "code",
    [
        "a.view(n, -1).unsqueeze(0).squeeze(0).permute(1, 0).contiguous()",
        "a.sum(dim=1, keepdim=True).mean((0, 1)).exp().clamp(min=0)",
        "a.max(dim=1)[0].argmax(dim=-1)",
        "a.masked_fill(b > 0, 0).softmax(-1).flatten(1)",
        "(a > 0).long().float().type_as(b)",
        "a.long() * b * np.sqrt(n) + a[b > 0].sum() + (~b.int()).any()",
        "a.topk(n)[0].split(n, 1)",
    ],
)
def test_a_call_that_behaves_the_same_stays(code):
    assert line_of(code) == code


@pytest.mark.parametrize(
    ("code", "port"),
    [
        ("a.size(0), a.size()", "a.shape[0], a.shape"),
        ("torch.cat([a, b], dim=n)", "ops.cat([a, b], axis=n)"),
        ("torch.zeros(n, 3, device=a.device)", "ops.zeros((n, 3))"),
        ("torch.Tensor(2, n)", "ops.zeros((2, n))"),
        ("torch.FloatTensor([1, 2])", "ms.Tensor([1, 2], ms.float32)"),
        ("torch.full((n,), 0.5)", "ops.full((n,), 0.5, dtype=ms.float32)"),
        ("a.to(b.device).to('cpu')", "a"),
        ("a.to(b.device, torch.float16)", "a.to(ms.float16)"),
        ("a.type(torch.cuda.FloatTensor)", "a.float()"),
        ("a.repeat(1, n, 1)", "a.tile((1, n, 1))"),
        ("a.transpose(1, 2)", "a.swapaxes(1, 2)"),
        ("a.expand(n, -1, -1, -1)", "a.broadcast_to((n, -1, -1, -1))"),
        ("a.var(-1, keepdim=True)", "a.var(-1, ddof=1, keepdims=True)"),
        ("torch.max(a, b)", "ops.maximum(a, b)"),
        ("torch.exp(torch.arange(n))", "ops.exp(ms_support.arange(n))"),
        ("a.addmm(1, -2, b, c)", "a + ops.mm(b, c) * -2"),
        ("torch.einsum('bid,bjd->bij', a, b)", "ops.matmul(a, b.swapaxes(1, 2))"),
        ("torch.einsum('bid,dk->bik', a, c)", "ops.matmul(a, c)"),
        ("torch.randn_like(a)", "ops.randn_like(a, dtype=a.dtype)"),
    ],
)
def test_everyday_calls_are_native(code, port):
    assert line_of(code).replace("(-2)", "-2") == port


@pytest.mark.parametrize(
    ("code", "diagnostic"),
    [
        ("torch.linalg.matrix_rank(c, atol=n)", "TM103"),
        ("a.argmax(keepdim=True)", "TM103"),
        ("torch.add(a > 0, b > 0, alpha=2)", "TM103"),
        ("(a > 0).add(b > 0, alpha=n)", "TM103"),
        ("torch.set_default_dtype(torch.float64)", "TM103"),
        ("a.to_sparse().coalesce().indices()", "TM103"),
        ("a.to_sparse()._values()", "TM102"),
        ("(lambda saved: saved._indices())(*a.saved_tensors)", "TM102"),
        ("torch.rfft(a, 1)", "TM102"),
        ("torch.special.zeta(a, b)", "TM102"),
    ],
)
def test_what_has_no_equal_is_flagged_with_a_remedy(code, diagnostic):
    assert any(found.code == diagnostic and found.remedy for found in convert(HEAD + code).diagnostics)


def test_a_tuple_that_may_be_a_shape_or_data_is_refused():
    with pytest.raises(Exception, match="TM103.*may be a shape or data"):
        agree("torch.Tensor(opaque(x(2, 3).shape))")


@pytest.mark.parametrize(
    "call",
    ["max(1)", "min(axis=0)", "repeat(2, 1)", "transpose(0, 1)", "std(1)", "var()", "argsort()", "nonzero()", "any()"],
)
def test_an_array_of_unknown_origin_keeps_its_own_method(call):
    agree(f"opaque(np.arange(6).reshape(2, 3)).{call}")
