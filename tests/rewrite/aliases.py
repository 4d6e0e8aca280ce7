"""Programs that reach one tensor by two names, write through one of them, and read both."""

import copy
import random
import re
from textwrap import indent

import numpy as np
import torch

#: The tensor `a`, of 4 by 4. Odd seeds take one that has a gradient.
MAKERS = (
    "x(4, 4) * 1",
    "x(4, 4) / (pos(4, 4) + 1)",
    "x(4, 4) ** 2",
    "same(nn.Linear(3, 4))(x(4, 3))",
    "F.avg_pool2d(x(1, 1, 8, 8), 2)[0, 0]",
    "torch.cat([x(2, 4), x(2, 4)])",
    "x(4, 4).clone()",
    "x(4, 4) @ x(4, 4)",
)
PLAIN_MAKERS = (
    "torch.zeros(4, 4)",
    "torch.arange(16.0).view(4, 4)",
    "x(4, 4).detach() * 1",
    "torch.from_numpy(np.ones((4, 4), 'float32'))",
    "torch.arange(16).reshape(4, 4)",
    "torch.ones(4, 4).half()",
    "torch.ones(4, 4, dtype=torch.float64)",
    "torch.full((8, 4), 2.0)[2:6]",
)
#: Each binds B to the tensor of A. `#` stands for a number that keeps its other names apart.
SECOND_NAMES = (
    "B = A",
    "B = other# = A",
    "B, unused# = A, 0",
    "[B] = [A]",
    "if (B := A) is None:\n    pass",
    "B = None or A",
    "B = [] or A",
    "B = 1 and A",
    "B = A if len(A.shape) < 9 else A * 2",
    "def hand#(t):\n    return t\nB = hand#(A)",
    "def hand#(*, value):\n    return value\nB = hand#(value=A)",
    "def hand#(*args):\n    return args[-1]\nB = hand#(0, A)",
    "def hand#(**given):\n    return given['t']\nB = hand#(t=A)",
    "def hand#(n, t):\n    return t\nB = hand#(*(1, A))",
    "def hand#(t=A):\n    return t\nB = hand#()",
    "def hand#(t, n):\n    return hand#(t, n - 1) if n else t\nB = hand#(A, 2)",
    "B = (lambda t: t)(A)",
    "B = functools.partial(lambda t, n: t, A)(1)",
    "B = opaque(A)",
    "B = [A for _ in range(2)][1]",
    "B = [t for t in (A,)][0]",
    "B = {k: A for k in 'pq'}['q']",
    "kept# = []\nkept#.append(A)\nB = kept#[0]",
    "kept# = []\nkept# += [A]\nB = kept#.pop()",
    "kept# = {}\nkept#['t'] = A\nB = kept#.get('t')",
    "kept# = {}\nB = kept#.setdefault('t', A)",
    "kept# = collections.deque([A])\nB = kept#.popleft()",
    "kept# = collections.defaultdict(list)\nkept#[1].append(A)\nB = kept#[1][0]",
    "B = copy.copy([A])[0]",
    "B = max([A], key=id)",
    "B = next(iter((A,)))",
    "B = next(t for t in [A])",
    "B = list(map(lambda t: t, [A]))[0]",
    "def each#(t):\n    yield t\nfor B in each#(A):\n    pass",
    "for _, B in enumerate([A]):\n    pass",
    "for B, _ in zip([A], [1]):\n    pass",
    "def close#(t):\n    def get():\n        return t\n    return get\nB = close#(A)()",
    "def get#():\n    return A\nB = get#()",
    "@dataclasses.dataclass\nclass Box#:\n    t: torch.Tensor\nB = Box#(A).t",
    "B = collections.namedtuple('Pair', 'left right')(A, 0).left",
    "B = types.SimpleNamespace(t=A).t",
    "class Box#:\n    def put(self, t):\n        self.t = t\nbox# = Box#()\nbox#.put(A)\nB = getattr(box#, 't')",
    "class Box#:\n    t = None\nBox#.t = A\nB = Box#.t",
    "def keep#(t):\n    global KEPT#\n    KEPT# = t\nkeep#(A)\nB = KEPT#",
    "with contextlib.nullcontext(A) as B:\n    pass",
    "try:\n    raise ValueError(A)\nexcept ValueError as error:\n    B = error.args[0]",
    "B = nn.Identity()(A)",
    "B = nn.Dropout(0.5).eval()(A)",
    "B = nn.Dropout(0.0)(A)",
    "B = F.dropout(A, 0.5, training=False)",
    "B = nn.Sequential()(A)",
    "B = nn.Sequential(nn.Identity(), nn.Dropout().eval())(A)",
    "B = nn.Flatten(0)(A)",
    "class Through#(nn.Module):\n    def forward(self, t):\n        return t\nB = Through#()(A)",
    "class Keeps#(nn.Module):\n    def forward(self, t):\n        self.last = t\n        return t * 2\n"
    "layer# = Keeps#()\nlayer#(A)\nB = layer#.last",
    "seen# = []\nlayer# = nn.Tanh()\nlayer#.register_forward_pre_hook(lambda _, given: seen#.append(given[0]))\n"
    "layer#(A)\nB = seen#[0]",
)
VIEWS = (
    *(
        "A[0]",
        "A[1:3]",
        "A[:, 1]",
        "A[..., ::2]",
        "A[:, ::2, None]",
        "A[1, 2]",
        "A[None]",
        "A[torch.tensor(1)]",
        "A[:]",
    ),
    *("A.view(-1)", "A.reshape(2, -1)", "A.flatten()", "torch.flatten(A)", "A.ravel()", "A.view_as(A)"),
    *("A.t()", "A.T", "A.mT", "A.transpose(0, -1)", "torch.transpose(A, 0, 1)", "A.permute(1, 0)", "A.movedim(0, 1)"),
    *("A.unsqueeze(1)", "A.squeeze()", "A.narrow(0, 1, 2)", "torch.narrow(A, -1, 1, 1)", "A.select(-1, 1)"),
    *("A.chunk(2)[1]", "A.split(2, -1)[0]", "A.split([1, 3])[1]", "A.unbind()[1]", "list(A)[1]", "A.diagonal()"),
    *("A.unflatten(0, (2, 2))", "A.expand_as(A)", "A.contiguous()", "A.detach()", "A.data", "A.to('cpu')", "A.cpu()"),
    *("A.float()", "A.to(A.dtype)", "A.type_as(A)", "torch.as_tensor(A)", "torch.from_numpy(A.detach().numpy())"),
    # These are copies.
    *("A[[0, 1]]", "A[A > 0]", "A.clone()", "A.t().contiguous()", "A.t().reshape(-1)", "A.repeat(1, 1)", "A + 0"),
    *("copy.deepcopy(A.detach())", "A.flip(0)", "A.double()", "torch.cat([A])", "A.index_select(0, torch.tensor([1]))"),
)
#: A is written to, and V is a number or a tensor of one element.
WRITES = (
    *("A += V", "A -= V", "A *= V", "A /= 2", "A **= 2", "A %= 2", "A //= 2", "A += A", "A *= A.sum()"),
    *("A.add_(V)", "A.sub_(V, alpha=2)", "A.mul_(V).add_(1)", "A.div_(2)", "A.clamp_(min=0, max=1)", "A.neg_()"),
    *("A.zero_()", "A.fill_(3)", "A.copy_(A * 2)", "A.masked_fill_(A > 0, 2)", "A.relu_()", "A.sigmoid_()", "A.abs_()"),
    *("A.addcmul_(A + 1, A + 2)", "A.lerp_(A * 3, 0.5)", "A.gt_(0)", "A.floor_()", "A.data.mul_(2)", "A.data += 1"),
    *("A[0] = V", "A[...] = V", "A[..., -1] = V", "A[A > 0] = 2", "A[[0]] = V", "A[1:] += V", "A[0] *= V"),
    *("A[0].zero_()", "A[..., 0].clamp_(0, 1)", "A.view(-1)[1] = V", "A.t()[0] = V", "A[0], A[1] = A[1], A[0]"),
    *("A.index_fill_(0, torch.tensor([0]), 7)", "A.scatter_(0, torch.zeros_like(A).long()[:1], 5)", "A.unsqueeze_(0)"),
    *("F.relu(A, inplace=True)", "F.leaky_relu(A, 0.5, True)", "nn.ReLU(inplace=True)(A)", "torch.relu_(A)"),
    *("nn.Sequential(nn.Dropout(0.0), nn.ELU(inplace=True))(A)", "nn.init.constant_(A, 2)", "nn.init.zeros_(A)"),
    *("torch.add(A, 1, out=A)", "A.detach().numpy()[...] = 4", "operator.iadd(A, 1)"),
    "with torch.no_grad():\n    A += 1",
    "with torch.no_grad():\n    A.clamp_(0, 1)",
    "def change(t):\n    t += V\nchange(A)",
    "def change(t):\n    t[0] = V\nchange(t=A)",
    "def change(*ts):\n    for t in ts:\n        t.mul_(2)\nchange(A)",
    "held = {'t': A}\nheld['t'] += V",
    "held = types.SimpleNamespace(t=A)\nheld.t *= V",
    "for row in A:\n    row += 1",
    "def build(kind):\n    return kind(inplace=True)\nbuild(nn.ReLU)(A)",
    "for layer in nn.Sequential(nn.Identity(), nn.Hardtanh(inplace=True)).children():\n    layer(A)",
)
_IMPORTS = "import collections, contextlib, dataclasses, functools, operator, types\n"


def _draw(chance, with_gradient):
    lines = [f"a = {chance.choice(MAKERS if with_gradient else PLAIN_MAKERS)}", "w = x()"]
    names = ["a"]
    for number in range(chance.randint(1, 3)):
        step = chance.choice(SECOND_NAMES) if chance.random() < 0.6 else f"B = {chance.choice(VIEWS)}"
        lines.append(_filled(step, A=chance.choice(names[-2:]), B=f"b{number}").replace("#", str(number)))
        names.append(f"b{number}")
    if with_gradient and chance.random() < 0.3:  # an operation that MindSpore saves the tensor for, and PyTorch may not
        lines.append(f"before = {chance.choice(names)}{chance.choice(('.mean()', '[..., :1] * 2', ' + w', ' / 2'))}")
        names.append("before")
    value = "w" if with_gradient and chance.random() < 0.5 else "2"
    written = chance.choice([name for name in names if name != "before"])
    lines.append(_filled(chance.choice(WRITES), A=written, V=value))
    others = [name for name in names if name != written]
    result = ", ".join(f"{name} * 1" for name in [*chance.sample(others, chance.randint(1, len(others))), written][:3])
    if chance.random() < 0.7:
        body = indent("\n".join([*lines, f"return [{result}]"]), "    ")
        return f"{_IMPORTS}def main():\n{body}\nmain()"
    return _IMPORTS + "\n".join([*lines, f"[{result}]"])


def _filled(template, **names):
    return re.sub(r"\b[ABV]\b", lambda match: names[match[0]], template)


def _runs_in_pytorch(snippet):
    def leaf(*shape):
        return torch.rand(shape, requires_grad=True)

    names = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, "np": np, "copy": copy, "x": leaf, "pos": leaf}
    names |= {"same": lambda module: module, "opaque": lambda value: value}
    program, _, last = snippet.rpartition("\n")
    try:
        with torch.enable_grad():
            exec(program, names)
            if live := [result.sum() for result in eval(last, names) if result.requires_grad]:
                sum(live).backward()
    except (RuntimeError, IndexError, TypeError, ValueError):
        return False
    return True


def generate(seed):
    """A snippet for the harness that PyTorch runs."""
    chance = random.Random(seed)
    while not _runs_in_pytorch(snippet := _draw(chance, seed % 2)):
        pass
    return snippet
