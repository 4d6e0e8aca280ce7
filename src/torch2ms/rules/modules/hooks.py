"""Hooks on modules."""

from __future__ import annotations

from ...analysis.values import UNKNOWN, dict_of, instance_of
from ..model import RUNTIME, Rule

_HANDLE = instance_of("torch.utils.hooks.RemovableHandle")
_NET = "net = same(nn.Sequential(nn.Linear(2, 3), nn.LayerNorm(3)))\n"


def _state_hook(api: str, parameters: str, action: str) -> Rule:
    sample = f"{_NET}seen = []\nnet[0].{api}(lambda {parameters}: seen.append(1))\n{action}\nseen"
    return Rule(f"Module.{api}", "self, hook", f"{{self}}.{api}({{hook}})", returns=_HANDLE, samples=(sample,))


def _table(name: str, registration: str) -> Rule:
    sample = f"{_NET}net[0].{registration}\ncount = len(net[0].{name})\nnet[0].{name}.clear()\ncount, net(x(4, 2))"
    native = name.removesuffix("s")
    store = f"{{self}}._lazy{native} = {{value}}"
    return Rule(f"Module.{name}", None, f"{{self}}.{native}", dict_of(UNKNOWN), store=store, samples=(sample,))


_LOAD = "net.load_state_dict(net.state_dict())"
_BACKWARD = "seen = []\nlayer = same(nn.Linear(2, 3))\n{}\n(layer(x(4, 2) * 2) ** 2).sum().backward()\nseen"

RULES = [
    Rule(
        "Module.register_forward_hook",
        "self, hook, *, prepend=False, with_kwargs=False, always_call=False",
        "{self}.register_forward_hook({hook}, prepend={prepend?}, with_kwargs={with_kwargs?}, "
        "always_call={always_call?})",
        returns=_HANDLE,
        samples=(
            _NET + "handle = net[0].register_forward_hook(lambda m, a, out: out * a[0].sum())\n"
            "first = net(x(4, 2))\nhandle.remove()\nfirst, net(x(4, 2))",
            _NET + "net.register_forward_hook(hook=lambda m, a, k, out: out * 2, with_kwargs=True)\nnet(x(4, 2))",
        ),
    ),
    Rule(
        "Module.register_forward_pre_hook",
        "self, hook, *, prepend=False, with_kwargs=False",
        "{self}.register_forward_pre_hook({hook}, prepend={prepend?}, with_kwargs={with_kwargs?})",
        returns=_HANDLE,
        samples=(_NET + "net[0].register_forward_pre_hook(lambda m, a: a[0] ** 2, prepend=True)\nnet(x(4, 2))",),
    ),
    Rule(
        "Module.register_full_backward_hook",
        "self, hook, prepend=False",
        "{self}.register_backward_hook({hook})",
        returns=_HANDLE,
        samples=(_BACKWARD.format("layer.register_full_backward_hook(lambda m, a, b: seen.append((a[0], b[0])))"),),
    ),
    Rule(
        "Module.register_full_backward_pre_hook",
        "self, hook, prepend=False",
        "{self}.register_backward_pre_hook({hook})",
        returns=_HANDLE,
        samples=(_BACKWARD.format("layer.register_full_backward_pre_hook(lambda m, b: seen.append(b[0]))"),),
    ),
    Rule(
        "Module.register_backward_hook",
        "self, hook",
        RUNTIME,
        returns=_HANDLE,
        runtime="register_last_operation_hook",
        trap="PyTorch's `grad_input` is that of the layer's last operation; MindSpore's is that of the whole layer.",
        samples=(_BACKWARD.format("layer.register_backward_hook(lambda m, a, b: seen.append(b[0]))"),),
    ),
    _state_hook("register_state_dict_pre_hook", "m, p, k", "net.state_dict()"),
    _state_hook("register_state_dict_post_hook", "m, s, p, d", "net.state_dict()"),
    _state_hook("register_load_state_dict_pre_hook", "m, *rest", _LOAD),
    _state_hook("register_load_state_dict_post_hook", "m, keys", _LOAD),
    Rule(
        "Module._register_load_state_dict_pre_hook",
        "self, hook, with_module=False",
        RUNTIME,
        returns=_HANDLE,
        runtime="register_loading_hook",
        samples=(
            f"{_NET}seen = []\nnet[0]._register_load_state_dict_pre_hook(lambda s, p, *a: seen.append(p))\n"
            f"{_LOAD}\nseen",
        ),
    ),
    _table("_forward_hooks", "register_forward_hook(lambda m, a, out: out * 2)"),
    _table("_forward_pre_hooks", "register_forward_pre_hook(lambda m, a: a[0] * 2)"),
    Rule(
        "Module._backward_hooks", remedy="Keep the handles that the register functions return, and call their `remove`."
    ),
    Rule(
        "Module._register_state_dict_hook", remedy="Use `register_state_dict_post_hook`, and change the dict in place."
    ),
    Rule(
        "torch.nn.modules.module.register_module_forward_hook", remedy="Register the hook on each of `net.modules()`."
    ),
]
