"""Optimizers and learning-rate schedules. `rewrite/training.py` puts MindSpore's own in their place where equal."""

from __future__ import annotations

from ...analysis.values import FOREIGN, NONE, UNKNOWN, layer
from ..model import RUNTIME, Rule

_TRAIN = """net = same(nn.Linear(3, 2))
data = x(4, 3).detach()
optimizer = torch.optim.{}
for step in range(7):
    optimizer.zero_grad()
    (net(data * step) - 1).square().mean().backward()
    optimizer.step()
states = [sorted(state.items()) for state in optimizer.state_dict()["state"].values()]
net.weight.detach(), net.weight.grad, states"""

_SCHEDULE = """from torch.optim import lr_scheduler
optimizer = torch.optim.SGD([{{"params": [torch.ones(1)], "lr": 4.0}}, {{"params": [torch.ones(1)]}}], 1.0, 0.5)
schedule = lr_scheduler.{}
seen = []
for epoch in range(11):
    seen += [*schedule.get_last_lr(), optimizer.param_groups[1]["momentum"]]
    schedule.step({})
[float(value) for value in seen]"""

_CLOSURE = """net = same(nn.Linear(3, 2))
data = x(8, 3).detach()
optimizer = torch.optim.LBFGS(net.parameters(), {})
def closure():
    optimizer.zero_grad()
    loss = (net(data).tanh() - 0.5).square().mean()
    loss.backward()
    return loss
[optimizer.step(closure).item() for _ in range(2)], net.weight.detach()"""

_SUBCLASS = """from torch.optim.optimizer import Optimizer, required
class Signed(Optimizer):
    def __init__(self, params, lr=required):
        super().__init__(params, dict(lr=lr))

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is None:
                    continue
                state = self.state[p]
                if not state:
                    state["mean"] = torch.zeros_like(p)
                state["mean"].mul_(0.5).add_(p.grad, alpha=0.5)
                p.add_(state["mean"].sign(), alpha=-group["lr"])
""" + _TRAIN.replace("torch.optim.{}", "Signed(net.parameters(), lr=0.1)")

_OWN_SCHEDULE = """class Warm(torch.optim.lr_scheduler._LRScheduler):
    def get_lr(self):
        return [base * min(1, (self.last_epoch + 1) / 4) for base in self.base_lrs]
""" + _SCHEDULE.replace("lr_scheduler.{}", "{}").format("Warm(optimizer)", "")

_AVERAGED = """from torch.optim import swa_utils
net = same(nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)))
average = swa_utils.AveragedModel(net, {})
for step in range(3):
    net(x(4, 3))
    net[0].bias.data.add_(step)
    average.update_parameters(net)
[value for name, value in average.state_dict().items() if "batches" not in name]"""


def _optimizer(name: str, signature: str, *options: str, trap: str = "") -> Rule:
    samples = tuple(_TRAIN.format(f"{name}(net.parameters(), {given})") for given in ("", *options))
    return Rule(
        f"torch.optim.{name}", f"params, {signature}, **options", RUNTIME, runtime=name, trap=trap, samples=samples
    )


def _schedule(name: str, signature: str, *options: str, steps: tuple[str, ...] = ("",)) -> Rule:
    samples = tuple(_SCHEDULE.format(f"{name}(optimizer, {given})", step) for given in options for step in steps)
    signature = f"optimizer, {signature}, verbose=False"
    return Rule(f"torch.optim.lr_scheduler.{name}", signature, RUNTIME, runtime=name, samples=samples)


_EITHER = ("", "epoch + 2")
_PARTS = "[lr_scheduler.LinearLR(optimizer, 0.1, total_iters=3), lr_scheduler.CosineAnnealingLR(optimizer, 6)]"

RULES = [
    Rule("torch.optim.Optimizer", "params, defaults", RUNTIME, runtime="Optimizer", samples=(_SUBCLASS,)),
    Rule(
        "torch.optim.optimizer.required",
        form="ms_support.REQUIRED_OPTION",
        returns=UNKNOWN,
        aliases=("torch.optim.sgd.required",),
        samples=(_SUBCLASS,),
    ),
    Rule(
        "torch.optim.optimizer.ParamsT",
        form="object",
        returns=FOREIGN,
        samples=(
            "from torch.optim.optimizer import ParamsT\ndef size(params: ParamsT):\n    return len(params)\nsize([1])",
        ),
    ),
    _optimizer(
        "SGD",
        "lr=1e-3, momentum=0, dampening=0, weight_decay=0, nesterov=False",
        "0.01, 0.9",
        "lr=0.01, momentum=0.9, nesterov=True, weight_decay=0.1",
        "0.01, 0.9, 0.5, maximize=True",
        trap="`nn.Momentum` leaves parameters named gamma or beta out of the weight decay.",
    ),
    _optimizer(
        "Adam",
        "lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, amsgrad=False",
        "0.1, (0.5, 0.9), 1e-1, 0.1",
        "lr=0.1, betas=(0.5, 0.5), amsgrad=True, weight_decay=0.1",
        trap="MindSpore's Adam adds `eps` before the bias correction, so small gradients give different updates.",
    ),
    _optimizer(
        "AdamW",
        "lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=1e-2, amsgrad=False",
        "0.1, weight_decay=0.5",
        "0.1, weight_decay=0.5, maximize=True",
        trap="`nn.AdamWeightDecay` has no bias correction.",
    ),
    _optimizer(
        "RMSprop",
        "lr=1e-2, alpha=0.99, eps=1e-8, weight_decay=0, momentum=0, centered=False",
        "0.01, 0.9, 0.1, 0.1, momentum=0.5, centered=True",
        trap="`nn.RMSProp` adds `eps` inside the square root.",
    ),
    _optimizer(
        "Adagrad",
        "lr=1e-2, lr_decay=0, weight_decay=0, initial_accumulator_value=0, eps=1e-10",
        "0.1, 0.2, 0.1, 0.3",
        trap="`nn.Adagrad` initializes its accumulators to 0.1.",
    ),
    _optimizer("Adadelta", "lr=1.0, rho=0.9, eps=1e-6, weight_decay=0", "0.5, rho=0.5, eps=0.01, weight_decay=0.1"),
    _optimizer("Adamax", "lr=2e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0", "0.1, (0.5, 0.6), 0.1, 0.1"),
    _optimizer(
        "NAdam",
        "lr=2e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0, momentum_decay=4e-3",
        "0.1, weight_decay=0.1, momentum_decay=0.5, decoupled_weight_decay=True",
    ),
    _optimizer("RAdam", "lr=1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0", "0.02, (0.5, 0.9), weight_decay=0.1"),
    _optimizer("Rprop", "lr=1e-2, etas=(0.5, 1.2), step_sizes=(1e-6, 50)", "0.3, step_sizes=(0.1, 0.4)"),
    _optimizer("ASGD", "lr=1e-2, lambd=1e-4, alpha=0.75, t0=1e6, weight_decay=0", "0.02, 0.5, t0=2, weight_decay=0.1"),
    Rule(
        "torch.optim.LBFGS",
        "params, lr=1, max_iter=20, max_eval=None, tolerance_grad=1e-7, tolerance_change=1e-9, history_size=100, "
        "line_search_fn=None",
        RUNTIME,
        runtime="LBFGS",
        samples=(_CLOSURE.format("0.1, max_iter=3"), _CLOSURE.format("max_iter=3, line_search_fn='strong_wolfe'")),
    ),
    Rule("torch.optim.SparseAdam", remedy="Gradients are dense in the port. Use Adam, which also moves unused rows."),
    Rule(
        "torch.optim.Adafactor",
        remedy="`nn.AdaFactor` is the nearest; its defaults and its scaling of the learning rate differ.",
    ),
    Rule("torch.optim.Muon", remedy="Copy an implementation into the project; subclasses of Optimizer convert."),
    Rule(
        "torch.optim.swa_utils.AveragedModel",
        "model, device=None, avg_fn=None, multi_avg_fn=None, use_buffers=False",
        RUNTIME,
        runtime="AveragedModel",
        returns=layer("torch.optim.swa_utils.AveragedModel"),
        samples=(_AVERAGED.format(""), _AVERAGED.format("avg_fn=lambda mean, value, count: mean + value * count")),
    ),
    *(
        Rule(
            f"torch.optim.swa_utils.get_ema_{name}",
            "decay=0.999",
            RUNTIME,
            runtime=f"get_ema_{name}",
            returns=FOREIGN,
            samples=(_AVERAGED.format(f"{name}=swa_utils.get_ema_{name}(0.7), use_buffers=True"),),
        )
        for name in ("avg_fn", "multi_avg_fn")
    ),
    Rule(
        "torch.optim.swa_utils.SWALR",
        "optimizer, swa_lr, anneal_epochs=10, anneal_strategy='cos', last_epoch=-1",
        RUNTIME,
        runtime="SWALR",
        samples=tuple(
            _SCHEDULE.replace("lr_scheduler.{}", "{}").format(f"torch.optim.swa_utils.SWALR(optimizer, {given})", "")
            for given in ("0.5", "[0.1, 2], 4, 'linear'", "swa_lr=0.5, anneal_epochs=0")
        ),
    ),
    Rule(
        "torch.optim.swa_utils.update_bn",
        "loader, model, device=None",
        RUNTIME,
        runtime="update_bn",
        returns=NONE,
        samples=(
            "net = same(nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))).eval()\n"
            "torch.optim.swa_utils.update_bn([(x(4, 3), 0), x(5, 3)], net)\nnet(x(2, 3)), net[1].momentum",
        ),
    ),
    Rule("torch.optim.swa_utils.*", remedy="Pass `AveragedModel` an `avg_fn` of your own."),
    Rule(
        "torch.optim.lr_scheduler.LRScheduler",
        "optimizer, last_epoch=-1, verbose=False",
        RUNTIME,
        runtime="LRScheduler",
        aliases=("torch.optim.lr_scheduler._LRScheduler",),
        samples=(_OWN_SCHEDULE,),
    ),
    _schedule("LambdaLR", "lr_lambda, last_epoch=-1", "lambda e: 1 / (e + 2)", "[lambda e: e, lambda e: 2]"),
    _schedule("MultiplicativeLR", "lr_lambda, last_epoch=-1", "lr_lambda=lambda e: 0.9"),
    _schedule("StepLR", "step_size, gamma=0.1, last_epoch=-1", "4", "step_size=2, gamma=0.7", steps=_EITHER),
    _schedule("MultiStepLR", "milestones, gamma=0.1, last_epoch=-1", "[0, 2, 5, 5], 0.5", steps=_EITHER),
    _schedule("ExponentialLR", "gamma, last_epoch=-1", "0.9", steps=_EITHER),
    _schedule("ConstantLR", "factor=1 / 3, total_iters=5, last_epoch=-1", "", steps=_EITHER),
    _schedule(
        "LinearLR", "start_factor=1 / 3, end_factor=1.0, total_iters=5, last_epoch=-1", "", "1, 0", steps=_EITHER
    ),
    _schedule("PolynomialLR", "total_iters=5, power=1.0, last_epoch=-1", "7, 2.0", steps=_EITHER),
    _schedule("CosineAnnealingLR", "T_max, eta_min=0.0, last_epoch=-1", "3, eta_min=0.1", "20", steps=_EITHER),
    _schedule(
        "CosineAnnealingWarmRestarts",
        "T_0, T_mult=1, eta_min=0.0, last_epoch=-1",
        "3",
        "2, 2, 0.1",
        steps=("", "epoch * 0.7"),
    ),
    _schedule(
        "CyclicLR",
        "base_lr, max_lr, step_size_up=2000, step_size_down=None, mode='triangular', gamma=1.0, scale_fn=None, "
        "scale_mode='cycle', cycle_momentum=True, base_momentum=0.8, max_momentum=0.9, last_epoch=-1",
        "0.1, 1.0, 2",
        "0.1, [1.0, 2.0], 2, 3, 'triangular2'",
        "0.1, 1.0, 2, mode='exp_range', gamma=0.9",
    ),
    _schedule(
        "OneCycleLR",
        "max_lr, total_steps=None, epochs=None, steps_per_epoch=None, pct_start=0.3, anneal_strategy='cos', "
        "cycle_momentum=True, base_momentum=0.85, max_momentum=0.95, div_factor=25.0, final_div_factor=1e4, "
        "three_phase=False, last_epoch=-1",
        "1.0, 12",
        "[1.0, 2.0], epochs=3, steps_per_epoch=4, anneal_strategy='linear', three_phase=True",
    ),
    _schedule(
        "ReduceLROnPlateau",
        "mode='min', factor=0.1, patience=10, threshold=1e-4, threshold_mode='rel', cooldown=0, min_lr=0, eps=1e-8",
        "patience=1, cooldown=1, min_lr=0.05",
        "'max', 0.5, 0, 1.5, 'abs'",
        steps=("torch.tensor(abs(epoch - 3.0))",),
    ),
    _schedule("SequentialLR", "schedulers, milestones, last_epoch=-1", f"{_PARTS}, [3]"),
    Rule(
        "torch.optim.lr_scheduler.ChainedScheduler",
        "schedulers, optimizer=None",
        RUNTIME,
        runtime="ChainedScheduler",
        samples=(_SCHEDULE.format(f"ChainedScheduler({_PARTS})", ""),),
    ),
]
