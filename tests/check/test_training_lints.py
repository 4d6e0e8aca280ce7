"""The lints that follow gradients, names, modes and devices through a program."""

import pytest
from check.linting import assert_marked, write

from torch2ms.api import convert
from torch2ms.check.job import check

NET = """
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.Dense(2, 2)
        self.head = nn.Dense(2, 2)
    def construct(self, x):
        return self.head(self.body(x))
net = Net()
def forward(x):
    return net(x).sum()
"""
BY_LOOP = """
def split(params):
    decayed, plain = [], []
    for p in params:
        if p.ndim > 1:
            decayed.append(p)
        else:
            plain.append(p)
    return [{"params": decayed}, {"params": plain}%s]
groups = split(net.trainable_params())"""


def by_name(first, second):
    lists = (f'{{"params": [p for p in net.trainable_params() if {test} p.name]}}' for test in (first, second))
    return f"groups = [{', '.join(lists)}]"


def by_part(first, second):
    return f'groups = [{{"params": net.{first}.trainable_params()}}, {{"params": net.{second}.trainable_params()}}]'


@pytest.mark.parametrize(
    ("groups", "is_wrong"),
    [
        (BY_LOOP % "", True),
        (BY_LOOP % ', {"order_params": params}', False),
        (by_name('"bias" not in', '"bias" in'), True),
        (by_name('"head" in', '"head" not in'), True),
        (by_name('"head" not in', '"head" in'), False),
        (by_name('"body" in', '"body" not in'), False),
        (by_part("head", "body"), True),
        (by_part("body", "head"), False),
        ("groups = net.head.trainable_params() + net.body.trainable_params()", True),
        ('groups = [{"params": net.trainable_params(), "lr": 0.1}]', False),
        ('groups = [{"params": [p]} for p in net.trainable_params()]', False),
    ],
)
def test_order_of_gradients(tmp_path, groups, is_wrong):
    code = f"""{NET}{groups}
optimizer = nn.Adam(groups)
right = ms.value_and_grad(forward, None, optimizer.parameters)
listed = ms.value_and_grad(forward, None, net.trainable_params())  {"# <- TM520" * is_wrong}
only_logged = ms.grad(forward, None, net.trainable_params())
def step(x):
    optimizer(right(x)[1])
    print(only_logged(x))
    loss, grads = listed(x)
    grads = ops.clip_by_global_norm(grads)
    optimizer(grads)
"""
    write(tmp_path, code)
    assert_marked(tmp_path)


LISTS = """
class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc = nn.Dense(2, 2)
class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.down = nn.CellList()
        self.up = nn.CellList([])
        self.norms = nn.SequentialCell()
        self.filled = nn.CellList([Block()])
        for _ in range(2):
            self.down.append(Block())
            self.norms.append(nn.LayerNorm((2,)))
            self.filled.append(Block())
            self.up.append(Block())  %s
"""
SUPPORTED = """
import ms_support
net = nn.SequentialCell(nn.Dense(2, 2), nn.Dropout(p=0.5)%s)
teacher = nn.Dense(2, 2).set_train(False)
optimizer = ms_support.Adam(net.trainable_params())
for epoch in range(3):
    %s
    optimizer.step()  %s
    %s
"""
CASES = {
    "forward outside": NET
    + """
optimizer = nn.SGD(net.trainable_params())
def loss_of(logits, y):
    return ops.cross_entropy(logits, y)
grad_fn = ms.value_and_grad(loss_of, None, optimizer.parameters)
def passed(x, y):
    logits = net(x)  # <- TM521
    return grad_fn(logits * 2, y)
def captured(x):
    out = net(x)  # <- TM521
    return ms.value_and_grad(lambda: out.sum(), None, weights=net.trainable_params())()
""",
    "forward inside": NET
    + """
other, weights = Net(), net.trainable_params()
target = net(x)
ms.value_and_grad(lambda x, y: forward(x) - y, None, weights)(x, target)
ms.value_and_grad(forward, None, weights)(other(x))
ms.value_and_grad(nn.WithLossCell(net, loss), None, weights)(x, target)
ms.value_and_grad(lambda model, y: model(x) - y, None, weights)(net, target)
ms.value_and_grad(lambda y: net.head(y), None, weights)(target)
ms.grad(lambda logits: logits.sum())(target)
""",
    "lists alone": LISTS % "# <- TM522",
    "lists in a wrapper": LISTS % "# <- TM522" + "net = Net()\nnn.WithLossCell(net, loss)",
    "lists named anew": LISTS % "" + "        self.update_parameters_name()",
    "lists in a part": LISTS % "" + "part = Net()\nnn.SequentialCell([part])",
    "set_data": """
class Average(nn.Cell):
    def __init__(self):
        self.mean.set_data(zeros)
    def update(self, x):
        self.mean.set_data(x)  # <- TM523
    @ms.jit
    def construct(self, x):
        self.update(x)
""",
    "failing calls": """
import numpy as np
class Net(nn.Cell):
    def __init__(self):
        self.token = ms.Parameter(ops.zeros(2))
        self.copy = self.token.clone()
    def construct(self, x, other):
        x.repeat(2, 1)  # <- TM524
        other.repeat(1, 1, 2)  # <- TM524
        ops.einsum("ab->a", x)  # <- TM524
        ms.mint.stack([x])  # <- TM524
        x.var(dim=1)  # <- TM524
        x.detach()  # <- TM518
        x.var(axis=1), other.repeat(2), np.ones(2).repeat(2, 0), x.asnumpy().repeat(2), np.einsum("a->", other)
        if ms.get_context("device_target") == "Ascend":
            x.repeat(2, 1)
""",
    "another device": 'ms.set_device("Ascend")\nops.zeros(2).repeat(1, 1, 2)',
    "strides that are meant": """
class Net(nn.Cell):
    def __init__(self, length):
        self.pyramid = [nn.MaxPool2d(k, pad_mode="same") for k in (5, 9)]
        self.smooth = nn.AvgPool2d(3, pad_mode="pad", padding=1), nn.MaxPool2d((3, 1), pad_mode="SAME")
        self.padded = nn.SequentialCell([nn.ZeroPad2d(1), nn.MaxPool2d(3)])
        self.words = nn.MaxPool1d(length - 3 + 1)
        self.pool, self.flat = nn.AvgPool2d(7), nn.Flatten()
        self.head = nn.SequentialCell(nn.AvgPool2d(8), nn.Flatten(), nn.Dense(64, 2))
    def construct(self, x):
        _, _, height, width = x.shape
        y = self.pool(x)
        return self.flat(y), ops.avg_pool2d(x, (height, width)), ops.avg_pool2d(x, 4).view(1, -1)
""",
    "strides that are not": """
nn.MaxPool2d(2, pad_mode="same")  # <- TM505
nn.SequentialCell(nn.AvgPool2d(2), nn.Flatten())  # <- TM505
nn.SequentialCell(nn.AvgPool2d(4), nn.Conv2d(1, 1, 1))  # <- TM505
nn.SequentialCell(nn.MaxPool2d(4), nn.Flatten(), nn.Dense(16 * 7 * 7, 2))  # <- TM505
""",
    "support, never set": SUPPORTED % ("", "", "# <- TM513", ""),
    "support, set when built": SUPPORTED % (".set_train()", "", "", ""),
    "support, left off": SUPPORTED % (".set_train()", "", "# <- TM513", "net.set_train(False)"),
    "support, left off by its helper": SUPPORTED % (".set_train()", "", "# <- TM513", "ms_support.set_train(net, 0)"),
    "support, turned on again": SUPPORTED % (".set_train()", "ms_support.set_train(net)", "", "net.set_train(False)"),
}


@pytest.mark.parametrize("name", CASES)
def test_marked_lines_are_flagged_and_no_others(tmp_path, name):
    write(tmp_path, CASES[name])
    assert_marked(tmp_path)


def test_a_finding_from_the_register_has_its_remedy(tmp_path):
    write(tmp_path, "ops.zeros(2).repeat(2)")
    assert "tile" in check([tmp_path]).diagnostics[0].remedy


def test_a_port_that_writes_in_place_has_no_finding(tmp_path):
    source = """
        import torch
        net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
        with torch.no_grad():
            for p in net.parameters():
                p.mul_(0.5)
                p -= 0.1
        print(torch.einsum("ab->a", net(torch.ones(3, 2)).repeat(1, 2).roll(1, 0).clone()))
    """
    write(tmp_path / "source", source, header="")
    convert(tmp_path / "source", tmp_path / "port")
    assert check([tmp_path / "port"]).diagnostics == []
