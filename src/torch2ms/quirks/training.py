"""Autograd, native optimizers and schedulers."""

from __future__ import annotations

from .model import EVERY_DEVICE, Quirk
from .modules import _BACKWARD

_GRADIENTS = ("Tensor.backward", "torch.autograd.backward", "torch.autograd.grad")

FUSED_KERNELS = Quirk(
    "fused-kernels-have-one-derivative",
    "Most fused kernels, such as those for normalization, pooling, padding, resizing and softmax, have no second "
    "derivative.",
    "slope = ms.grad(lambda x: ops.pad(x, (1, 1), 'reflect').square().sum())\n"
    "ms.grad(lambda x: slope(x).sum())(t([[1.0, 2.0]])).tolist() == [[4, 4]]",
    ("torch.autograd.grad", "Tensor.backward"),
    is_silent=False,
    devices=EVERY_DEVICE,
    form="`.unfused()` or `fused=False`, in a program that passes `create_graph`",
    remedy="Write the layer with elementary operations.",
)
SECOND_DERIVATIVES = Quirk(
    "second-derivatives-lose-terms",
    "On the autograd tape (MindSpore's record of eager operations), second derivatives through views, sums, means and "
    "matrix products lose terms.",
    _BACKWARD + "y = (p.tile((2,)).sum() ** 2).reshape(1)\n"
    "(slope,) = run_backward((y,), (t([1.0]),), True, True, (p,), allow_unreachable=True, accumulate_grad=False)\n"
    "backward(slope + p)\np._grad.item() == 9",
    _GRADIENTS,
    devices=EVERY_DEVICE,
    form="hooks that keep those terms, and TM607 where none can",
    remedy="Use `ms.grad` of `ms.grad`.",
)
FREED_GRAPH = Quirk(
    "backward-frees-the-whole-graph",
    "A backward pass frees all of its graph, so reusing a copy or view of a leaf tensor in the next step raises an "
    "error.",
    _BACKWARD + "start = p.reshape(1) * 1\nbackward(start + p)\nbackward(start + p)\np._grad.item() == 4",
    _GRADIENTS,
    is_silent=False,
    devices=EVERY_DEVICE,
    form="`retain_graph=True`, where the converter sees such a tensor",
    remedy="Pass `retain_graph=True`.",
)
OUTSIDE_THE_FUNCTION = Quirk(
    "value-and-grad-gives-zeros",
    "`ms.value_and_grad` gives zeros for a forward pass made outside its function, and for unused parameters.",
    "p = ms.Parameter(t([1.0]), 'p')\nms.value_and_grad(lambda x: x * 2, None, [p])(t([1.0]))[1][0] is None",
    ("Tensor.backward",),
    devices=EVERY_DEVICE,
    form="the autograd tape, unless each step is proven to be self-contained",
    remedy="Keep the whole forward pass inside the function, and give the optimizer only the parameters that it uses.",
)
NO_ROWS = Quirk(
    "no-rows-leave-gradients-unwritten",
    "The gradients of a layer that got an empty batch contain uninitialized memory.",
    "layer = nn.Dense(9, 9)\nslope = ms.grad(lambda x: layer(x), None, layer.weight)\n"
    "all(slope(ops.ones((1, 9))).asnumpy().all() and not slope(ops.ones((0, 9))).asnumpy().any() for _ in range(20))",
    _GRADIENTS,
    form="zeros, on the autograd tape",
    remedy="Skip the layer where `x.size == 0`.",
)
STALE_OPTIMIZER = Quirk(
    "optimizer-keeps-old-memory",
    "After `set_data`, a native optimizer that has already stepped keeps updating the parameter's old memory.",
    "p = ms.Parameter(t([0.0]), 'p')\nstep = nn.SGD([p], 1.0)\nstep((t([1.0]),))\np.set_data(t([5.0]))\n"
    "step((t([1.0]),))\np.item() == 4",
    ("torch.optim.SGD", "torch.optim.AdamW", "torch.optim.RMSprop"),
    ("nn.SGD", "nn.Momentum"),
    form="an optimizer of `ms_support`, in a program that replaces a parameter's data",
    remedy="Write weights with `parameter.copy_(value)`.",
)
UNDECAYED_NORMS = Quirk(
    "momentum-spares-norm-layers",
    "`nn.Momentum` leaves the parameters of norm layers out of the weight decay.",
    "weight, _ = nn.LayerNorm((1,)).trainable_params()\nnn.Momentum([weight], 1.0, 0.0, 0.5)((t([0.0]),))\n"
    "weight.item() == 0.5",
    ("torch.optim.SGD",),
    ("nn.Momentum",),
    devices=EVERY_DEVICE,
    form="`experimental.optim.SGD`, where there is a weight decay",
    remedy="Use `mindspore.experimental.optim.SGD`.",
)
COSINE_SCHEDULE = Quirk(
    "cosine-schedule-in-float32",
    "`CosineAnnealingLR` works in float32, so near the end of a long schedule the learning rate is NaN.",
    "from mindspore.experimental import optim\n"
    "optimizer = optim.SGD([ms.Parameter(t([0.0]), 'p')], 1.0)\n"
    "schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 20000)\nschedule.last_epoch += 19999\nschedule.step()\n"
    "bool(np.isfinite(float(schedule.get_last_lr()[0])))",
    ("torch.optim.lr_scheduler.CosineAnnealingLR",),
    devices=EVERY_DEVICE,
    form="`ms_support.CosineAnnealingLR`",
    remedy="Compute the learning rate in Python.",
)
SAVED_BY_NAME = Quirk(
    "save-checkpoint-drops-tensors",
    "`save_checkpoint(net)` omits buffers, and uses `Parameter.name` as the key, which is not unique in a sliced "
    "container.",
    "net = nn.Cell()\nnet.register_buffer('steps', t([1.0]))\n'steps' in net.parameters_dict()",
    ("Module.state_dict",),
    devices=EVERY_DEVICE,
    form="the state dict, whose keys are paths",
    remedy="Save `net.state_dict()`.",
)
