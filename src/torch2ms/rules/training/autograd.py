"""Gradients: `backward`, `.grad`, detaching, hooks and custom functions."""

from __future__ import annotations

import ast

from ...analysis.values import (
    BOOL,
    INT,
    NONE,
    PARAMETER,
    TENSOR,
    UNKNOWN,
    VIEW,
    Kind,
    Trait,
    Value,
    instance_of,
    sequence_of,
)  # fmt: skip
from ..model import NO_EFFECT, RUNTIME, SAME, Call, Rule

_GRADIENT = Value(Kind.TENSOR, Trait.VIEW)
_HANDLE = instance_of("torch.utils.hooks.RemovableHandle")
_LEAF = "a = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)\n"
NET = "net = same(nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)))\n"


def _requires_grad(call: Call) -> str:
    """Only a Parameter has the attribute. The filter of a comprehension is where everyday code reads it."""
    is_filter = isinstance(call.parent, ast.comprehension)
    return SAME if is_filter and call["self"].has(Trait.PARAMETER) else "ms_support.requires_grad({self})"


def _set_requires_grad(call: Call) -> str:
    if call["self"].is_a(Kind.TENSOR):
        return "{self}.requires_grad_({value})"
    return "ms_support.set_requires_grad({self}, {value})"


def _requires_grad_(call: Call) -> str:
    if call.is_statement and not call["self"].has(Trait.VIEW):
        return "{self}.requires_grad_({requires_grad?})"
    return "ms_support.requires_grad_({self}, {requires_grad?})"


def _variable(call: Call) -> str:
    call.consume("volatile")
    if call["requires_grad"].constant is False:
        return "ops.stop_gradient({data})"
    return "ms_support.requires_grad_(ops.stop_gradient({data}), {requires_grad})"


_DOUBLE = """
class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, value, scale):
        ctx.save_for_backward(value, scale)
        return value * scale

    @staticmethod
    {}
    def backward(ctx, gradient):
        value, scale = ctx.saved_tensors
        return 2 * gradient * scale, gradient * value, None

Double.apply(x(2, 3), x(2, 1))"""

_FUNCTIONAL = "Use `ms.{}`, and check the result with `torch2ms verify`."


def _backward(call: Call) -> str:
    keep = "True" if call.program.reuses_graphs and not call["retain_graph"].given else "{retain_graph?}"
    return (
        f"ms_support.backward({{self}}, gradient={{gradient?}}, retain_graph={keep}, "
        "create_graph={create_graph?}, inputs={inputs?})"
    )


RULES = [
    Rule(
        "Tensor.backward",
        "self, gradient=None, retain_graph=None, create_graph=False, inputs=None",
        _backward,
        returns=NONE,
        trap="`ms.value_and_grad` gives zeros for a forward pass made outside its function, and for unused parameters.",
        samples=(
            _LEAF + "b = torch.ones(3, requires_grad=True)\n(a + b).sum().backward()\na.grad.zero_()\n(a.grad, b.grad)",
            _LEAF + "y = a * a\ny.backward(torch.ones(3), retain_graph=True)\ny.sum().backward()\na.grad",
            _LEAF + "(a**3).sum().backward(create_graph=True)\ntorch.autograd.grad(a.grad.sum(), a)",
            _LEAF
            + "b = torch.ones(3, requires_grad=True)\n(a * b).sum().backward(inputs=[b])\n(a.grad is None, b.grad)",
        ),
    ),
    Rule(
        "torch.autograd.backward",
        "tensors, grad_tensors=None, retain_graph=None, create_graph=False, *, inputs=None",
        "ms_support.backward({tensors}, gradient={grad_tensors?}, retain_graph={retain_graph?}, "
        "create_graph={create_graph?}, inputs={inputs?})",
        returns=NONE,
        samples=(_LEAF + "torch.autograd.backward([a.sum(), a * a], [None, torch.ones(3)])\na.grad",),
    ),
    Rule(
        "torch.autograd.grad",
        "outputs, inputs, grad_outputs=None, retain_graph=None, create_graph=False, only_inputs=True, "
        "allow_unused=None, is_grads_batched=False, materialize_grads=False",
        RUNTIME,
        runtime="autograd_grad",
        returns=sequence_of(TENSOR),
        samples=(
            "a = x(3)\ntorch.autograd.grad(a.sin().sum(), a, create_graph=True)[0]",
            NET + "a = x(5, 3)\ny = net(a)\n"
            "torch.autograd.grad(outputs=y, inputs=a, grad_outputs=torch.ones_like(y), create_graph=True)[0]",
            _LEAF + "torch.autograd.grad(a.sum(), [a, x(2)], allow_unused=True)[1] is None",
            _LEAF + "torch.autograd.grad(a.sum(), [a, x(2)], materialize_grads=True)",
            _LEAF + "torch.autograd.grad(a * a, a, torch.eye(3), is_grads_batched=True)",
        ),
    ),
    Rule(
        "Tensor.grad",
        form="ms_support.grad({self})",
        store="ms_support.set_grad({self}, {value})",
        returns=_GRADIENT,
        aliases=("Tensor._grad",),
        samples=(
            _LEAF + "a.grad is None",
            _LEAF + "a.grad = torch.ones(3)\na.sum().backward()\na.grad.mul_(3)\na.grad.data.clamp_(0, 5)\na.grad",
            _LEAF + "a.sum().backward()\na.grad /= 4\na.grad[0] = 7.0\na.grad",
        ),
    ),
    Rule(
        "Tensor.requires_grad",
        form=_requires_grad,
        store=_set_requires_grad,
        returns=BOOL,
        trap="Only a Parameter has this attribute; setting it on another tensor does nothing.",
        samples=(
            "a = x(3)\n(a.requires_grad, (a > 0).requires_grad, a.detach().requires_grad)",
            "a = torch.ones(3)\na.requires_grad = True\n(a * a).sum().backward()\na.grad",
            NET + "net[0].weight.requires_grad = False\nlen([p for p in net.parameters() if p.requires_grad])",
        ),
    ),
    Rule(
        "Tensor.requires_grad_",
        "self, requires_grad=True",
        _requires_grad_,
        returns=PARAMETER,
        trap="MindSpore's method returns None.",
        samples=(
            "a = torch.ones_like(x(3), requires_grad=True)\n(a * a).sum().backward()\na.grad",
            "a = torch.ones(3).requires_grad_()\n(a * a).sum().backward()\na.grad",
            "a = torch.ones(3)\na.requires_grad_(requires_grad=True)\na.requires_grad_(False)\na.requires_grad",
        ),
    ),
    Rule(
        "Tensor.detach",
        "self",
        "ops.stop_gradient({self})",
        returns=VIEW,
        samples=("a = x(3)\na * a.detach()", "ints(5, 3).detach()"),
    ),
    Rule(
        "torch.detach", "input", "ops.stop_gradient({input})", returns=VIEW, samples=("a = x(3)\na * torch.detach(a)",)
    ),
    Rule(
        "Tensor.detach_",
        "self",
        "ms_support.detach_({self})",
        returns=VIEW,
        samples=("a = x(3)\nb = a * 2\nb.detach_()\na * b",),
    ),
    Rule(
        "Tensor.retain_grad",
        "self",
        "ms_support.retain_grad({self})",
        returns=NONE,
        samples=(_LEAF + "b = a * 2\nb.retain_grad()\n(b * b).sum().backward()\n(b.grad, a.grad)",),
    ),
    Rule(
        "Tensor.register_hook",
        "self, hook",
        "{self}.register_hook({hook})",
        returns=_HANDLE,
        samples=(
            "a = x(3) * 2\na.register_hook(lambda g: -3 * g)\na.sin()",
            _LEAF + "seen = []\nhandle = a.register_hook(seen.append)\na.sum().backward()\nhandle.remove()\n"
            "a.sum().backward()\nseen",
        ),
    ),
    Rule(
        "Tensor.register_post_accumulate_grad_hook",
        remedy="Do the work after `backward`, or use `register_hook` to see each gradient before it is added.",
    ),
    Rule(
        "Tensor.is_leaf",
        form="ms_support.is_leaf({self})",
        returns=BOOL,
        samples=(_LEAF + "(a.is_leaf, (a * 2).is_leaf, (a > 0).is_leaf)",),
    ),
    Rule(
        "Tensor._version",
        form="ms_support.version_of({self})",
        returns=INT,
        trap="It counts observed changes of value, not writes. Use it only to compare two readings.",
        samples=(
            "a = torch.ones(2, 2)\nold = a._version\nkept = a._version == old\na[0].mul_(2)\nkept, a._version > old",
            "def f():\n    a = torch.ones(2)\n    old = a._version\n    a += 1\n    return a._version > old\nf()",
        ),
    ),
    Rule(
        "Tensor.grad_fn",
        form="ms_support.grad_fn({self})",
        returns=UNKNOWN,
        samples=(_LEAF + "(a.grad_fn is None, (a * 2).grad_fn is None)",),
    ),
    Rule(
        "torch.autograd.Variable",
        "data, requires_grad=False, *, volatile=False",
        _variable,
        returns=VIEW,
        native="ms.Tensor",
        trap="`Variable(x)` detaches `x` from its gradient history.",
        samples=(
            "a = x(3)\na * torch.autograd.Variable(a)",
            "a = torch.autograd.Variable(torch.ones(3), requires_grad=True)\n(a * a).sum().backward()\na.grad",
            "isinstance(x(2), torch.autograd.Variable)",
        ),
    ),
    Rule(
        "torch.autograd.Function",
        "",
        RUNTIME,
        runtime="Function",
        trap="`Cell.bprop` raises an error on the autograd tape.",
        samples=(_DOUBLE.format(""),),
    ),
    Rule(
        "torch.autograd.function.once_differentiable",
        "fn",
        RUNTIME,
        runtime="no_grad",
        returns=UNKNOWN,
        samples=(_DOUBLE.format("@torch.autograd.function.once_differentiable"),),
    ),
    Rule(
        "Tensor.record_stream",
        "self, stream",
        NO_EFFECT,
        returns=NONE,
        ignores=("stream",),
        samples=("a = x(3)\nif a.is_cuda:\n    a.record_stream(None)\na",),
    ),
    Rule("torch.autograd.gradcheck", remedy="Compare the gradients with the original's by `torch2ms verify`."),
    Rule(
        "torch.autograd.functional.jacobian",
        "func, inputs, create_graph=False, strict=False, vectorize=False",
        RUNTIME,
        runtime="jacobian",
        returns=UNKNOWN,
        samples=(
            "torch.autograd.functional.jacobian(lambda a: a.sin().sum(1), x(2, 3))",
            "torch.autograd.functional.jacobian(lambda a, b: (a * b, a.exp()), (x(2), x(2)), create_graph=True)",
        ),
    ),
    Rule(
        "torch.autograd.functional.hessian",
        "func, inputs, create_graph=False, strict=False, vectorize=False",
        RUNTIME,
        runtime="hessian",
        returns=UNKNOWN,
        samples=(
            "torch.autograd.functional.hessian(lambda a: a.sin().sum() ** 2, x(2, 2))",
            "torch.autograd.functional.hessian(lambda a, b: (a * a * a + b).sum(), (x(2), x(2)))",
        ),
    ),
    Rule("torch.autograd.functional.*", remedy=_FUNCTIONAL.format("vjp`, `ms.jvp` or `ms.jacrev")),
    Rule("torch.autograd.forward_ad.*", remedy=_FUNCTIONAL.format("jvp")),
    Rule("torch.autograd.graph.*", remedy="Use `ms.saved_tensors_hooks`, or `register_hook` on the tensors."),
    Rule("torch.autograd.*", remedy="`backward`, `autograd.grad` and subclasses of `autograd.Function` convert."),
    Rule("torch.func.*", remedy=_FUNCTIONAL.format("grad`, `ms.jacrev` or `ms.vmap")),
]
