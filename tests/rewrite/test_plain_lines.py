"""Lines that a reviewer would send back. Each plain form, and each case that must not get it, runs on both sides."""

from textwrap import dedent

import pytest
from rules.harness import agree, port_of

_GPU = "gpu = torch.cuda.is_available()\n"
_NORMS = """\
net = same(nn.Sequential(nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2), nn.GroupNorm(1, 2), nn.PReLU(), nn.LayerNorm(3)))
others = [nn.Embedding(3, 2), nn.BatchNorm1d(2), nn.BatchNorm3d(2), nn.BatchNorm2d(2, affine=False)]
others = same(nn.ModuleList(others))
"""
#: A snippet, a text that its port has, and one that it lacks.
CASES = {
    "detached twice": (
        "a = x(3)\na * torch.autograd.Variable((a * 4).detach().long())",
        "a * ops.stop_gradient(a * 4).long()",
        "stop_gradient(ops",
    ),
    "a history between two cuts": (
        "a = x(3)\na * (a.detach() * a).detach(), a * torch.zeros(3).fill_(a.sum()).detach()",
        "ops.stop_gradient(ops.stop_gradient(a) * a)",
        "a * ms_support",
    ),
    "a new tensor": (
        "Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.FloatTensor\n"
        "V = x(3)\nV * torch.autograd.Variable(Tensor(np.ones(3))), torch.autograd.Variable(torch.ones(3) * 2)",
        "Tensor = ms_support.FloatTensor\n",
        "stop_gradient",
    ),
    "a constructor that is given a tensor": (
        "a = x(3)\na * torch.FloatTensor(a).detach(), a * torch.cat([a]).detach()",
        "ops.stop_gradient(ops.cat([a]))",
        "a * ms_support",
    ),
    "a new leaf": (
        "w = torch.autograd.Variable(torch.ones(3), requires_grad=True)\n(w * w).sum().backward()\nw.grad, w.is_leaf",
        "ms_support.requires_grad_(ops.ones(3))",
        "stop_gradient",
    ),
    "a variable stays apart from its twin": (
        "a = torch.ones(3)\nb = torch.autograd.Variable(a)\nb.requires_grad_()\na.requires_grad, b.requires_grad",
        "ops.stop_gradient(a)",
        "b = a",
    ),
    "only values are read": (
        "a = x(2, 3) * 2\nb = x(2).detach() * 1\nb.detach().cpu().numpy()[0] = 7\n"
        "a.detach().cpu().numpy(), a.t().detach().tolist(), a.sum().detach().item(), b",
        "a.numpy(), a.t().tolist(), a.sum().item()",
        "stop_gradient(a",
    ),
    "equal choices": (
        _GPU + "a = x(2)\nb = a.cuda() if gpu else a\na = a.cuda() if gpu else a\na, b",
        "b = a\n",
        "a = a",
    ),
    "a choice whose test has an effect": (
        "seen = []\na = x(2)\nb = a.cuda() if seen.append(1) else a\nif seen.pop() == 2:\n    a = a.cuda()\nb, seen",
        "if seen.append(1) else",
        "a = a",
    ),
    "an empty first branch": (
        _GPU + "a = x(2)\nif gpu:\n    a = a.cuda()  # moved\nelse:\n    a = a * 2\na",
        "# moved\nif not gpu:\n    a = a * 2",
        "pass",
    ),
    "an empty last branch": (
        _GPU + "a = x(2)\nif a.dim() == 1:\n    a = a * 2\nelif gpu:\n    a = a.cuda()\nelse:\n    a = a.cpu()\na",
        "    a = a * 2\na",
        "pass",
    ),
    "equal branches": (
        _GPU + "if gpu:\n    a = torch.ones(2).cuda()\n    b = a + 1\nelse:\n    a = torch.ones(2)\n    b = a + 1\nb",
        "a = ops.ones(2)\nb = a + 1\nb",
        "else",
    ),
    "a lone inner if": (
        "a = x(2)\nif a.dim() == 1 or a is None:\n    if len(a) > 5:\n        a = a * 2\n    a = a.cpu()\na",
        " or a is None) and len(a) > 5:\n    a = a * 2",
        "\n    if",
    ),
    "no accelerator": (
        "a = x(2)\nnot torch.cuda.is_available(), not a.is_cuda, not a.is_cpu, not a.is_mps",
        '== "CPU", a.device == "CPU", a.device != "CPU", True',
        "not ",
    ),
    "constants in a condition": (
        "a = x(2)\n1 if a.is_cpu or a.is_mps else 2, 0 or a.is_mps, a.is_mps and a.sum()",
        '1 if a.device == "CPU" else 2, 0 or False, False',
        "sum",
    ),
    "a pair that moves": (
        "a, b = x(2), x(2)\na, b = a * 2, b.to('cpu')\na, b = b.cpu(), a.cpu()\na, b",
        "a = a * 2\na, b = b, a",
        "2, b",
    ),
    "an unread device": (
        """\
        def f(t, log):
            n, device, m = len(t), t.device, 2
            first = next(iter(log)).device
            kept = log.pop().device
            where = f"{device}"
            return torch.ones(n * m, device=where).to(first).to(kept)
        log = [x(1), x(1)]
        f(x(2), log), len(log)""",
        "    n, m = len(t), 2\n",
        "where",
    ),
    "a device that is still read": (
        "def f(t):\n    device = t.device\n    return torch.ones(2, device=device), lambda: device is None\n"
        "f(x(2))[1]()",
        "device = t.device",
        "device=device",
    ),
    "weights of any layer": (
        _NORMS + "found = []\nfor m in [*net, *others]:\n    if m.weight is not None:\n        m.weight.data.mul_(2)\n"
        "    found.append(m.weight)\nfor m in [net[1], others[2]]:\n    m.running_var.data.fill_(3)\n"
        "    found += [m.bias, m.running_mean * m.running_var]\nfound, net(x(2, 2, 3, 3)), list(net.state_dict())",
        "m.running_mean * m.running_var",
        "attribute",
    ),
    "pruning": (
        "old, new = same(nn.Conv2d(3, 2, 1)), opaque(nn.Conv2d(2, 2, 1))\nnn.BatchNorm2d(2)\n"
        "new.weight.data = old.weight.data[:, 1:].clone()\nnew.bias.data = old.bias.data.clone()\n"
        "new.weight.data.mul_(2)\nnew(x(1, 2, 2, 2)).detach(), old.weight",
        "new.weight.data = ops.deepcopy(old.weight.data[:, 1:])",
        "attribute",
    ),
    "all layers": (
        "net = same(nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.Linear(2, 2))))\nfor m in net.modules():\n"
        "    if isinstance(m, nn.Linear):\n        nn.init.ones_(m.bias)\nnet(x(1, 2))",
        "for _, m in net.cells_and_names():",
        "dict(",
    ),
    "children without their names": (
        "class A(nn.Module):\n    def forward(self, t):\n        for name, child in self.named_children():\n"
        "            t = child(t)\n        return t\na = A()\na.act = nn.Tanh()\na(x(2))",
        "for child in self.name_cells().values():",
        "items",
    ),
    "a chain of writes": (
        "m = same(nn.Linear(2, 2))\ng = x(2).detach()\n"
        "m.bias.data.mul_(2).addcmul_(g, g, value=2).abs_().sqrt_().add_(1)\nm(x(1, 2))",
        "\nm.bias.data.copy_(m.bias.data.abs())\n",
        "lambda",
    ),
    "writes with gradients": (
        "a = pos(2, 3) * 1\nrow = a[0]\nrow.add_(1).log_().neg_()\nfor i in range(2):\n"
        "    a[i].index_add_(0, torch.tensor([i]), x(1))\nb = F.relu(a, inplace=opaque(False))\na, b, b is a",
        "row.add_(1)\nms_support.apply_in_place(row, ms.Tensor.log)\n",
        "lambda",
    ),
    "a write that is more than one call": (
        "a = x(2, 3) * 1\nfor slope in (0.5, 0.25):\n    a[0].normal_(slope, 0).normal_(slope, 0).sum()\n"
        "    (a[:1] if slope else a).fill_(slope).neg_()\n    a[1:].t().mul_(1).normal_(slope, 0)\n"
        "    a[1].unsqueeze_(0)\na",
        "ms_support.reshape_in_place(a[1], ms.Tensor.unsqueeze, 0)",
        "lambda t:",
    ),
    "a write without gradients": (
        "a = torch.zeros(2, 3)\nwith torch.no_grad():\n    a[0].index_add_(0, torch.tensor([1, 1]), x(2))\na",
        "a[0].copy_(ms_support.index_add(a[0], ",
        "in_place",
    ),
    "a default that writes": (
        "def run(t, act=nn.LeakyReLU(0.5, inplace=True)):\n    act(t)\n    return t\nrun(x(5) * 1)",
        "act=ms_support.build_in_place(nn.LeakyReLU, 0.5)",
        "make_in_place",
    ),
    "a test that goes with its branches": (
        "def f(t):\n    gpu = t.is_cuda\n    if gpu:\n        b = t.cuda() * 2\n    else:\n        b = t * 2\n"
        "    return b\nf(x(2))",
        "def f(t):\n    b = t * 2\n    return b",
        "gpu",
    ),
    "the class of a parameter": (
        "[(type(t) is nn.Parameter, type(t) != nn.Parameter) for t in (nn.Parameter(torch.ones(2)), torch.ones(2))]",
        'class_name(type(t)) == "Parameter"',
        "constructor_and_type",
    ),
    "several settings": (
        "conv = same(nn.Conv2d(1, 1, 3))\nconv.dilation, conv.padding = (2, 2), (2, 2)\nfor m in [conv]:\n"
        "    m.stride, m.padding = m.dilation, m.stride\nconv(x(1, 1, 7, 7))",
        'ms_support.set_torch_attribute(conv, "dilation", (2, 2))\n',
        "lambda",
    ),
    "registered members": (
        "class A(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.register_parameter('bias', None)\n        self.add_module('fc', nn.Linear(2, 2))\n"
        "        self.register_parameter('w', nn.Parameter(torch.ones(2)))\na = same(A())\n"
        "a.bias, a.fc(x(1, 2)) * a.w, list(a.state_dict())",
        "self.bias = None\n        self.fc = nn.Dense(2, 2)",
        "setattr",
    ),
    "literals": (
        "x(2).repeat([2]), x(2).repeat([2, 1]), len(nn.ModuleList(nn.Tanh() for _ in range(2)))",
        "x(2).tile((2,)), x(2).tile((2, 1)), len(nn.CellList([nn.Tanh() for _ in range(2)]))",
        "tuple",
    ),
    "the last line of a constructor goes": (
        "class A(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.layers = nn.ModuleList()\n"
        "        self.layers.append(nn.Linear(2, 2))\n        self.to('cpu')\nlist(A().state_dict())",
        "self.update_parameters_name()",
        "cpu",
    ),
}


@pytest.mark.parametrize(("snippet", "has", "lacks"), CASES.values(), ids=CASES)
def test_plain_form(snippet, has, lacks):
    port = port_of(dedent(snippet))
    assert has.replace("'", '"') in port.replace("'", '"') and lacks not in port, port
    agree(dedent(snippet))


_TRAINING = """\
from torch.autograd import Variable
net, encoder = same(nn.Linear(2, 1)), same(nn.Linear(2, 2))
features = x(4, 2).detach()
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset({rows}, x(4, 1).detach()), batch_size=2)
optimizer = torch.optim.SGD({parameters}, lr=0.1)
def train():
    for data, target in loader:
        if torch.cuda.is_available():
            data, target = data.cuda(), target.cuda()
        {line}
        optimizer.zero_grad()
        loss = F.mse_loss(net(data), target)  # the loss
        loss.backward()
        optimizer.step()
train()
net.weight.detach(), encoder.weight.detach()"""


def test_a_step_on_old_style_batches():
    line = "data, target = Variable(data), Variable(target)"
    snippet = _TRAINING.format(rows="features", parameters="net.parameters()", line=line)
    port = port_of(snippet)
    assert "(data, target):\n        return " in port and "  # the loss\n" in port, port
    assert "    for data, target in loader:\n        _, grads = grad_fn(data, target)\n" in port, port
    agree(snippet)


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        ("encoder(features)", "data = Variable(data)"),
        ("features", "data = encoder(data)\n        data = Variable(data)"),
        ("features", "twin = Variable(data)\n        twin += encoder(data).sum()"),
    ],
)
def test_a_batch_that_has_a_history_or_another_use_is_still_cut(rows, line):
    snippet = _TRAINING.format(rows=rows, parameters="[*net.parameters(), *encoder.parameters()]", line=line)
    assert "= ops.stop_gradient(data)" in port_of(snippet)
    agree(snippet)


def test_a_mask_is_cut_only_where_it_would_keep_a_graph():
    snippet = """\
net = same(nn.Linear(2, 3))
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
def train(t, labels):
    right = count = 0
    for _ in range(2):
        out = net(t)
        safe = torch.where(out < 0, torch.ones_like(out), out)
        guess = out.argmax(1)
        count += guess.eq(labels).sum().item()
        right += (out.argmax(1) == labels).sum()
        optimizer.zero_grad()
        safe.sum().backward()
        optimizer.step()
    return right, count
train(x(4, 2).detach(), ints(3, 4)), net.weight.detach()"""
    cut = [line.split()[0] for line in port_of(snippet).split("\n")[:-1] if "stop_gradient" in line]
    assert cut == ["right"]
    agree(snippet)
