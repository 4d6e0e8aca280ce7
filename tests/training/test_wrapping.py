"""What libraries do to optimizers, schedules and modes: wrap them, subclass them and pass them around."""

import pytest
from rules.harness import agree, convert

from torch2ms.support.absent import FlopCounterMode

HEAD = """\
import inspect
from torch.optim import Optimizer, lr_scheduler
net, rows = same(nn.Linear(3, 2)), x(4, 3).detach()
def closure():
    loss = net(rows).square().mean()
    loss.backward()
    return loss
def saved(optimizer):
    return optimizer.state_dict()["state"], [sorted(group.items()) for group in optimizer.state_dict()["param_groups"]]
"""
PROGRAMS = {
    "a subclass that only forwards": """\
class Wrapped(Optimizer):
    def __init__(self, inner):
        self.inner = inner
        inner.load_state_dict(inner.state_dict())
    state = property(lambda self: self.inner.state)
    param_groups = property(lambda self: self.inner.param_groups)
    defaults = property(lambda self: self.inner.defaults)
    def state_dict(self): return self.inner.state_dict()
    def zero_grad(self): self.inner.zero_grad()
    def step(self, closure=None): return self.inner.step(closure)
optimizer = Wrapped(torch.optim.AdamW(net.parameters(), 0.1))
schedule = lr_scheduler.LambdaLR(optimizer, lambda step: 1 / (step + 1))
for _ in range(3):
    closure()
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
net.weight.detach(), saved(optimizer), sorted(schedule.state_dict().items())""",
    "a wrapper that takes on the class": """\
class Posing:
    def __init__(self, inner):
        self._inner = inner
        self.__class__ = type("Posing" + type(inner).__name__, (Posing, type(inner)), {})
    def __getattr__(self, name): return getattr(self._inner, name)
    def step(self, closure): return self._inner.step(closure=closure)
optimizer, losses = Posing(torch.optim.Adam(net.parameters(), 0.1)), []
for _ in range(2):
    optimizer.zero_grad()
    with torch.no_grad():
        losses.append(optimizer.step(closure).item())
losses, type(optimizer).__name__, isinstance(optimizer, Optimizer), saved(optimizer)""",
    "a class and its options as values": """\
kind, options = opaque((torch.optim.AdamW, {"lr": 0.1, "fused": True, "foreach": None}))
optimizer = kind([{"params": [net.weight]}, {"params": [net.bias], "weight_decay": 0.0}], **options)
optimizer.step(closure)
net.weight.detach(), optimizer.defaults, list(inspect.signature(kind).parameters), kind.__name__""",
    "schedules are told apart and restored": """\
optimizer = torch.optim.SGD(net.parameters(), 0.1)
schedules = lr_scheduler.StepLR(optimizer, 1), lr_scheduler.ReduceLROnPlateau(optimizer)
kinds = opaque((lr_scheduler.LRScheduler, lr_scheduler.ReduceLROnPlateau, lr_scheduler.LambdaLR))
schedules[0]._step_count += 1
[[isinstance(one, kind) for kind in kinds] for one in schedules], [sorted(s.state_dict()) for s in schedules]""",
    "a scaler steps through a patched method": """\
optimizer, scaler, calls = torch.optim.SGD(net.parameters(), 0.1), torch.amp.GradScaler("cpu", 4.0), []
real = optimizer.step
optimizer.step = lambda *args: calls.append(args) or real(*args)
scaler.scale(net(rows).sum()).backward()
scaler.step(optimizer, None)
scaler.update()
calls, net.weight.detach()""",
    "modes as values": """\
seen = []
for kind in opaque((torch.no_grad, torch.inference_mode, torch.enable_grad)):
    with kind():
        seen.append(torch.is_grad_enabled())
    seen += [kind()(torch.is_grad_enabled)(), kind(lambda: torch.is_grad_enabled())(), isinstance(kind(), kind)]
seen""",
    "a subclass of a mode": """\
seen = []
class Noted(torch.no_grad):
    def __enter__(self):
        super().__enter__()
        seen.append(torch.is_grad_enabled())
@Noted
def twice(a): return a * 2
with Noted():
    a = net(rows)
seen, a.requires_grad, twice(net.bias).requires_grad, torch.is_grad_enabled()""",
    "autocast is read back": """\
mode = opaque(torch.autocast)("cpu", dtype=torch.float16)
mode.device, mode.fast_dtype, mode._enabled, isinstance(mode, torch.autocast)""",
    "random states are copied and saved": """\
import io, pickle
generator, file = torch.Generator().manual_seed(3), io.BytesIO()
twins = copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))
torch.save({"cpu": torch.random.get_rng_state()}, file)
first = torch.rand(3)
file.seek(0)
torch.random.set_rng_state(torch.load(file, weights_only=True)["cpu"])
torch.equal(first, torch.rand(3)), [list(torch.utils.data.RandomSampler(range(9), generator=g)) for g in twins]""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_library(name):
    agree(HEAD + PROGRAMS[name])


def test_counting_operations_is_refused():
    converted = convert("with torch.utils.flop_counter.FlopCounterMode():\n    a = x(2)\na")
    assert [found.code for found in converted.diagnostics] == ["TM103"]
    with pytest.warns(UserWarning, match="FLOPs"), FlopCounterMode() as counter:
        assert counter.get_flop_counts() == {}
