"""The helpers that a step calls leave its tensors on the device."""

import mindspore as ms
import pytest
from portable.devices import on_ascend, trips
from rules.harness import agree

_STEPS = """net = same(nn.Linear(3, 2))
optimizer = torch.optim.{}
for _ in range(2):
    optimizer.zero_grad()
    net(x(4, 3).detach()).square().sum().backward()
    {}
    optimizer.step()
net.weight.detach(), len(optimizer.state)"""
_OPTIMIZERS = ("Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta", "Adamax", "NAdam", "RAdam")
_CLIPS = ("norm_(net.parameters(), 0.1)", "norm_(net.parameters(), 1e3, math.inf)", "value_(net.parameters(), 0.1)")

CASES = {
    "reading by index": "a, i = x(4, 5), ints(4, 3)\n"
    "a[i], a[i, i], a[:, i], a[a > 0], a[i, np.array([0, 1, 4])], a[np.int64(1), i], a[i, : np.int64(2)]",
    "writing by index": "a, i = x(4, 5).detach(), torch.tensor([0, 2])\n"
    "a[i] = 1.0\na[a < 0] = 2.0\na[i, np.array([1, 3])] = 3.0\na",
    "writing through views": "a = x(3, 4).detach()\n"
    "for row in a:\n    row.sqrt_().nan_to_num_()\n"
    "a[:, 1].neg_()\na.t()[2].lerp_(torch.ones(3), 0.5)\nleft, right = a.chunk(2, 1)\nnn.init.constant_(right[0], 7)\n"
    "F.relu(a.view(-1)[4:8], inplace=True)\na",
    "scattering": "a, i = x(3, 4), ints(4, 3, 2)\n"
    "(a.scatter_add(1, i, x(3, 2)), a.scatter_reduce(1, i, x(3, 2), 'mean'), a.index_fill(1, i[0], 1.0),\n"
    "a.index_put((torch.tensor([0, 2]), i[0]), x(2)), a.index_add(1, i[0], x(3, 2)), a.gather(1, i))",
    "layers and losses": "words = same(nn.Embedding(5, 4, padding_idx=0))(ints(5, 2, 3))\n"
    "mixed = same(nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True))(words)\n"
    "scores = same(nn.BatchNorm1d(3))(F.scaled_dot_product_attention(mixed, mixed, mixed, is_causal=True))\n"
    "F.cross_entropy(F.normalize(scores).flatten(0, 1), ints(4, 6), ignore_index=1, label_smoothing=0.1)",
    "recomputing": "from torch.utils.checkpoint import checkpoint\nnet = same(nn.Linear(3, 2))\n"
    "checkpoint(net, x(2, 3), use_reentrant=False)",
    **{name: _STEPS.format(f"{name}(net.parameters(), lr=0.1)", "pass") for name in _OPTIMIZERS},
    **{
        f"clip_grad_{clip}": _STEPS.format("SGD(net.parameters(), 0.1, 0.9)", f"nn.utils.clip_grad_{clip}")
        for clip in _CLIPS
    },
}
#: The CPU's kernels for these are faulty or missing.
OFF_THE_CPU = {
    "finding": "a = x(3, 4)\n"
    "torch.where(a > 0), a.argwhere(), torch.bucketize(a, torch.tensor([-1.0, 0, 1]), right=True)",
}


@pytest.mark.parametrize("snippet", (CASES | OFF_THE_CPU).values(), ids=CASES | OFF_THE_CPU)
def test_none_on_another_device(snippet):
    with on_ascend(snippet):
        assert trips(snippet) == []


@pytest.mark.parametrize("snippet", CASES.values(), ids=CASES)
def test_only_mends_make_one_on_cpu(snippet):
    """`_split_index` is the part of the mend of indexing that helpers share."""
    mends = ("mends.", "subscripts._split_index")
    assert [trip for trip in trips(snippet) if not any(helper.startswith(mends) for helper in trip[1])] == []


def test_a_trip_is_seen():
    assert [name for name, _ in trips("torch.unique(ints(3, 5))")] == ["asnumpy"]


def test_writes_through_views_need_no_link_to_the_parent(monkeypatch):
    """MindSpore sets that link only where it indexes on CPU."""
    monkeypatch.setattr(ms.Tensor, "parent_tensor_", property(lambda _: pytest.fail("read"), lambda *_: None), False)
    with on_ascend(CASES["writing through views"]):
        agree(CASES["writing through views"])


@pytest.mark.parametrize(
    ("dtype", "first", "limit"),
    [("half", 3, 1), ("double", 3, 0.1), ("float", "math.nan", 1), ("float", "math.inf", 1), ("float", 3, "math.inf")],
)
def test_clipping_without_a_read(dtype, first, limit):
    agree(
        f"p = nn.Parameter(torch.ones(2).{dtype}())\np.grad = torch.tensor([{first}, 4.0]).{dtype}()\n"
        f"nn.utils.clip_grad_norm_([p], {limit}), p.grad"
    )


def test_a_count_of_steps_that_the_program_changes():
    change = "for state in optimizer.state.values(): state['step'] += 5"
    agree(_STEPS.format("Adam(net.parameters(), lr=0.1)", change))
    agree(_STEPS.format("Adam(net.parameters(), lr=0.1)", change.replace("+= 5", "= torch.tensor(9.0)")))
