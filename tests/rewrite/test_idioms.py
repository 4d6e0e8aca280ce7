"""Whole idioms of real code, each of which meets more than one pass."""

import pytest
from rules.harness import agree

IDIOMS = [
    "same(nn.Sequential(nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4))).eval()(x(4, 4))",
    """\
class A(nn.Module):
    def __init__(self):
        self.size = 3
        super().__init__()
        self.weight = nn.Parameter(torch.ones(3))
        self.name = 'a'; self.dtype = torch.float32; self.device = 'cpu'; self.scope = 1; self.mode='x'
    def forward(self, t):
        return t * self.weight * self.size
same(A())(x(3))""",
    """\
def grow(state, t):
    state["h"] += t
    state["n"] += 1
h = x(2) * 1
state = {"h": h, "n": 0}
grow(state, x(2))
h, state["n"]""",
    """\
hs = [x(2) * 1, x(2) * 1]
first = hs[0]
hs[0] += 1
first""",
    """\
class M:
    def __init__(self, t): self.t = t
    def bump(self): self.t += 1
a = x(2) * 1
M(a).bump()
a""",
    """\
def ident(t): return t
a = x(2) * 1
b = ident(a)
b += 1
a""",
    """\
class Id(nn.Module):
    def forward(self, t): return t
a = x(2) * 1
b = Id()(a)
b *= 2
a""",
    """\
a = x(2, 3) * 1
b = a.float()
b[0] = 0
a""",
    """\
a = x(2, 3).detach()
b = a.numpy()
b[0] = 0
a""",
    """\
arr = np.zeros(3, 'float32')
t = torch.from_numpy(arr)
t += 1
t[0] = 5
arr""",
    """\
arr = np.zeros(3, 'float32')
t = torch.from_numpy(arr)
arr += 1
t""",
    """\
a = x(2, 3) * 1
u, v = a[0], a[1]
u *= 2
v[0] = 1
a""",
    """\
a = x(4, 4) * 1
boxes = a.clone()
boxes[:, :2] -= boxes[:, 2:] / 2
boxes[:, 2:] += boxes[:, :2]
boxes[:, 0::2].clamp_(0, 1)
boxes, a""",
    """\
a = x(3) * 1
old = a[0]
a[0] = 7
old""",
    """\
m = same(nn.Linear(2, 2))
best = m.state_dict()
with torch.no_grad():
    m.weight.add_(1)
best["weight"]""",
    """\
m = same(nn.Linear(2, 2))
before = m.weight.detach().clone()
kept = m.weight.data
m.weight.data += 1
before, kept""",
    """\
m = same(nn.Linear(2, 2))
ema = {k: v.clone() for k, v in m.state_dict().items()}
for k, v in m.state_dict().items():
    ema[k].mul_(0.5).add_(v, alpha=0.25)
    v *= 2
ema, m.weight""",
    """\
from typing import Optional, List, Tuple, Callable
from torch import Tensor
def f(a: Tensor, b: Optional[torch.Tensor] = None, c: "torch.Tensor" = None,
      n: Callable[..., nn.Module] = nn.ReLU) -> Tuple[Tensor, List[torch.Tensor]]:
    return n()(a), [a]
f(x(2))""",
    """\
import dataclasses
@dataclasses.dataclass
class C:
    dtype: torch.dtype = torch.float32
    device: torch.device = torch.device("cpu")
    act: type = nn.GELU
c = C()
c.act()(torch.ones(2, dtype=c.dtype, device=c.device))""",
    """\
r = x(3, 4).max(dim=1)
def best(t): return t.sort(descending=True)
r.values, r.indices, best(x(4)).indices, torch.topk(x(5), 2).values, opaque(x(3, 2)).min(1).values""",
    """\
a = x(2, 3)
s = a.size()
s[:1] + (2,), s.numel(), a.shape == torch.Size([2, 3]), a.view(*s[:-1], 3, 1).shape[1:].numel()""",
    """\
a = x(3, 4)
keep = a.sum(1) > 100
def loss(p): return (p ** 2).sum()
loss(a[keep]) + F.smooth_l1_loss(a[keep], a[keep] * 0, reduction='sum') + a.sum()""",
    """\
a = x(3, 4)
idx = (a[:, 0] > 100).nonzero().squeeze(1)
a[idx].sum() + a[torch.where(a[:, 0] > 100)[0]].sum() + a.masked_select(a > 100).sum()""",
    """\
def total(t, n): return t[:n].sum()
total(x(3).detach(), opaque(0)), x(3).detach()[3:].sum(), torch.zeros(0).sum(), torch.tensor([]).sum()""",
    """\
def total(t, valid): return t[valid].sum()
total(opaque(x(3).detach()), opaque(torch.zeros(3).bool()))""",
    """\
class N(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Dropout(0.5))
        self.body.eval()
    def forward(self, t):
        return self.body(t) * (2 if self.training else 1)
n = same(N())
n(x(3, 2)), n.training, n.body.training, n.body[0].training, nn.Sequential().training""",
    """\
net = nn.Sequential(nn.Linear(2, 2), nn.Dropout(0.5))
was = net.training
net.eval()
net.train(was)
net[1].training""",
    """\
a = x(2, 2)
numbers = '%.3f' % a.mean(), round(a.mean().item(), 2), math.exp(a.detach().sum())
numbers, max(a[0, 0], a[0, 1]), sorted(a[0].detach())[0]""",
    """\
d = {torch.float32: 1, torch.int64: 2}
a = x(2)
same_dtype = a.dtype == torch.float, a.dtype in (torch.half, torch.float32), a.dtype is torch.float32
d[a.dtype], same_dtype, a.dtype.is_floating_point""",
    """\
a = x(2)
a.requires_grad, a.device.type, str(a.device), a.device == torch.device('cpu'), a.is_cuda, a.type()""",
    """\
class Base(nn.Module):
    def __call__(self, t):
        return super().__call__(t) + 1
    def forward(self, t): return t * 2
    def extra_repr(self): return 'q'
    def __getattr__(self, name):
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name == 'magic': return 3
            raise
Base()(x(2)), Base().magic""",
    """\
class P(nn.Module):
    def forward(self, t, *rest, scale=1, **kw): return {"a": t * scale, "r": rest, "n": None, "s": "x"}
P()(x(2), 1, "b", scale=2, z=[1])""",
    """\
lin = same(nn.Linear(2, 2))
lin.forward = lambda t: t + 1
lin(x(1, 2))""",
    """\
import torch.nn.init as init
from torch.nn import functional
from torch.autograd import Variable
from torch.nn.parameter import Parameter
w = Parameter(torch.Tensor(2, 2)); init.constant_(w, 2)
functional.linear(Variable(x(1, 2)), w)""",
    """\
a = x(3) * 1
with torch.no_grad():
    a += 1
    b = a * 2
    b += 1
a * a, b""",
    """\
a = torch.zeros(2, 2)
b = a.new()
torch.cat([x(1, 2).detach()] * 2, out=a)
torch.index_select(a, 0, ints(2, 3), out=b)
a, b""",
    """\
a = x(4, 4).detach() * 1
half = a.chunk(2, -1)[0]
flat = half.flatten()
a.add_(1)
flat, half""",
    """\
a = x(3)
losses, by_name = [0 for _ in range(2)], {"train": [0]}
losses[1] += a.sum()
by_name["train"][0] += a.square().sum()
(losses[-1] / 2).backward()
by_name["train"][0].backward()
a.grad""",
    """\
class Model(nn.Module):
    def forward(self, t):
        return t * 2
class Other(Model):
    pass
packages, classes = opaque({"a": type("package", (), {"Model": Model})}), {"a": Model, "b": Other}
packages["a"].Model().float()(x(2)), classes["b"]().float()(x(2))""",
    """\
def restored(state, Model: nn.Module):
    model = Model(2, 1).to("cpu")
    model.load_state_dict(state)
    return model.eval()
restored(same(nn.Linear(2, 1)).state_dict(), nn.Linear)(torch.ones(1, 2)).detach()""",
    """\
class Naive(nn.Module):
    def forward(self, t):
        return t[:, -1:].repeat(4, axis=1)
opaque(Naive())(np.ones((2, 3)))""",
    """\
advantages, last = torch.zeros(3, 2), 0
value = x(2, 1).reshape(1, -1)
for t in range(3):
    advantages[t] = last = value + 0.9 * last
advantages[0, 0] = np.int64(2)
advantages[1, 0] = x(2).sum(0, keepdim=True)
advantages""",
    """\
env = opaque(type("Env", (), {"action_space": type("Discrete", (), {"n": np.int64(1)})}))
torch.randint(0, env.action_space.n, (2,))""",
    """\
class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        return t * 2
    @staticmethod
    def backward(ctx, g):
        return g * 3
Twice.apply(Twice.apply(x(3)))""",
    """\
net = same(nn.Linear(3, 2))
net(x(4, 3).detach()).sum().backward()
held = [p.grad for p in net.parameters()]
nn.utils.clip_grad_norm_(net.parameters(), 0.1)
clipped = [g.clone() for g in held]
net.zero_grad(set_to_none=False)
clipped, held""",
    """\
from collections import OrderedDict
def block(name):
    return [("{}/linear".format(name), nn.Linear(2, 2))]
net = same(nn.Sequential(OrderedDict(block("stem"))))
net(x(1, 2)), list(net.state_dict())""",
    """\
class Adapted(nn.Linear):
    def reset_parameters(self):
        nn.Linear.reset_parameters(self)
        nn.init.zeros_(self.bias)
    def train(self, mode=True):
        nn.Linear.train(self, mode)
        self.merged = not mode
        return self
net = nn.Sequential(Adapted(2, 2)).eval()
net[0].merged, net[0].training, net[0].bias.detach()""",
    """\
table = torch.zeros(2, 2)
scale, row = 2, x(2, 1).reshape(1, -1)
table[0] = scale * row
table""",
    """\
a = x(9) * 0.1 + torch.tensor([-4.6, -4.2, -2, -0.5, 0, 1, 3, 4.2, 4.6])
scores = torch.distributions.Normal(0, 1).log_prob(a) - torch.log(1 - torch.tanh(a).pow(2) + 1e-3)
scores, a.tanh()""",
    """\
def marked(boxes):
    targets = torch.zeros((len(boxes), 6))
    targets[:, 1:] = boxes
    opaque(targets)[:, 0] = 1
    targets[..., 2:] *= 416
    return targets.repeat(3, 1, 1), torch.ones(3, 1).repeat(1, len(boxes))
marked(torch.zeros(0, 5)), marked(x(2, 5))""",
    """\
w = x(3)
w.sum().backward()
setattr(w, "grad", None)
w.grad""",
    """\
Tensor = torch.cuda.FloatTensor if torch.cuda.is_available() else torch.Tensor
opaque(x(2).double()).type(Tensor), Tensor([1, 2])""",
    """\
class Meter:
    def update(self, value):
        self.value = value
meter = Meter()
meter.update(torch.tensor([50.0])[0])
"{meter.value:.3f} {0[0]:.1f}".format([meter.value], meter=meter)""",
    """\
picks = {"train": [np.int64(2), np.int64(0)]}
x(3, 2)[picks["train"]]""",
    """\
buffer, kept = np.zeros(4, "float32"), []
for number in range(3):
    buffer[:] = number
    kept.append(torch.from_numpy(buffer) * 2)
kept""",
    """\
torch.manual_seed(0)
a, b = torch.rand(4000, dtype=torch.cfloat), torch.randn(4000, dtype=torch.complex128)
a * 0, b * 0, abs(a.imag.mean().item() - 0.5) < 0.03, abs(b.real.var().item() - 0.5) < 0.05""",
]


@pytest.mark.parametrize("snippet", IDIOMS, ids=range(len(IDIOMS)))
def test_idiom(snippet):
    agree(snippet)
