"""Code that looks at classes and names, passes layers around, or binds arguments at run time."""

import pytest
from rules.harness import agree, convert, load_support

NET = "net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.InstanceNorm2d(2), nn.GroupNorm(1, 2), nn.ReLU6())\n"


@pytest.mark.parametrize(
    "snippet",
    [
        NET + "[type(m).__name__ for m in net.modules()]",
        NET + "[m.__class__.__name__.find('Linear') for m in net]",
        NET + "[type(m) == nn.Linear for m in net], [type(m) in (nn.BatchNorm1d, nn.ReLU6) for m in net]",
        NET + "[[isinstance(m, nn.GroupNorm), isinstance(m, (nn.InstanceNorm2d, nn.ReLU))] for m in net]",
        NET + "[hasattr(m, 'weight') and m.weight is not None for m in net]",
        NET + "[getattr(m, 'in_features', None) for m in net]",
        "getattr(nn, 'Tanh')()(x(3)), getattr(F, 'relu')(x(3))",
        "[getattr(nn, name)()(x(3)) for name in ('Sigmoid', 'LeakyReLU')], nn.__dict__['Tanh']()(x(2))",
        "name = 'relu'\nhasattr(nn, name), hasattr(F, name), hasattr(torch, 'no_such_thing'), hasattr(F, 'gelu')",
        "def block(norm=nn.BatchNorm2d, **options):\n"
        "    return nn.Sequential(nn.Conv2d(2, 2, 3, **options), norm(2))\n"
        "same(block(padding=(1, 0)))(x(2, 2, 4, 4)), same(block(nn.InstanceNorm2d))(x(2, 2, 4, 4))",
        "import functools\nmake = functools.partial(nn.LayerNorm, eps=0.1)\nsame(make(3))(x(2, 3))",
        "activation = F.softmax\narguments = (x(2, 3), 1)\nactivation(*arguments), torch.sum(*arguments)",
        "list(map(torch.tanh, [x(2), x(3)])), torch.Tensor.sum(x(2, 3), 0)",
        "class Scaled(nn.Linear):\n    def forward(self, t):\n        return super().forward(t) * self.in_features\n"
        "same(Scaled(2, 3))(x(1, 2))",
        "class Mixin:\n    def forward(self, t):\n        return t * self.training\n"
        "class Net(Mixin, nn.Module):\n    pass\nNet()(x(2)), Net().eval().forward(x(2))",
        "class Net(nn.Module):\n    def __init__(self):\n        nn.Module.__init__(self)\n"
        "        self.phase = 'test'\n"
        "        self.cells = nn.ModuleList([nn.Linear(2, 2)])\n    def forward(self, t):\n"
        "        return self.cells[0](t)\nnet = same(Net()).train()\nnet(x(1, 2)), net.phase, list(net.state_dict())",
        "class Frozen(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.norm = nn.BatchNorm1d(2)\n    def train(self, mode=True):\n        super().train(mode)\n"
        "        self.norm.eval()\n        return self\n    def forward(self, t):\n        return self.norm(t)\n"
        "same(nn.Sequential(Frozen())).train()(x(3, 2))",
        "class Greedy(nn.Module):\n    def train(self, good, bad):\n        return good - bad\n"
        "[layer.train(x(2), x(2)) for layer in opaque([Greedy()])], Greedy().training",
        "net = opaque(nn.Linear(2, 2))\nlisting = net.parameters\nlen(list(listing())), len(list(net.parameters()))",
        "import importlib\n[callable(importlib.import_module(m).SummaryWriter) for m in ['torch.utils.tensorboard']]",
        "def conv(pad, bias):\n    return nn.Conv2d(1, 1, 3, padding=pad, bias=bias)\n"
        "options = {'pad': (1, 0), 'bias': 1}\nsame(conv(**options))(x(1, 1, 4, 4))",
        "class Twin(nn.Module):\n    def run(self, t):\n        return t + 1\n    forward = run\nTwin()(x(2))",
    ],
)
def test_snippet(snippet):
    agree(snippet)


@pytest.mark.parametrize(
    "snippet",
    [
        "def peak(v):\n    return v.max(1)[0]\npeak(x(2, 3)), peak(np.eye(2))",
        "def twice(v):\n    return v.repeat(2)\ntwice(opaque(x(2))), twice(opaque(np.arange(2)))",
        "def parts(v, by):\n    return v.split(by)\nparts(opaque(x(4)), 2), parts(opaque('a,b'), ',')",
        "class Shelf:\n    def size(self, kind):\n        return len(kind)\n"
        "opaque(Shelf()).size('abc'), opaque(x(2, 3)).size(1)",
        "class Trainer:\n    def train(self):\n        return 'ran'\n    def eval(self):\n        return 'judged'\n"
        "opaque(Trainer()).train(), opaque(Trainer()).eval(), opaque(nn.Dropout()).eval().training",
        "class Filter:\n    def forward(self, t):\n        return t + 1\n"
        "opaque(Filter()).forward(1), opaque(nn.Tanh()).forward(x(2))",
    ],
)
def test_the_receiver_decides_at_run_time(snippet):
    agree(snippet)


def test_a_name_that_the_project_never_mentions_raises_its_code():
    converted = convert("getattr(nn, opaque('Soft' + 'plus'), None)")
    package = load_support(converted.support).torch_nn_by_name
    with pytest.raises(NotImplementedError, match="^TM107"):
        getattr(package, "Softplus", None)
