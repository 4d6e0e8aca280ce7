"""What MindSpore's docstrings announce, against every call in the ports of the samples and in `ms_support`."""

import ast
import inspect
import re
from collections import defaultdict
from functools import cache, reduce

import mindspore as ms
import mindspore.numpy
from rules.harness import convert

from torch2ms import quirks, rules
from torch2ms.bundle.index import support_sources

_PACKAGES = {"ms": ms, "nn": ms.nn, "ops": ms.ops, "mint": ms.mint, "mnp": mindspore.numpy}
_NO_SUCCESSOR = "MindSpore names no successor"
#: The deprecated names that ports keep. docs/ascend.md lists them too.
KEPT = {
    "ms.get_context": "only for the device's number: `get_current_device` ignores DEVICE_ID",
    "Tensor.assign_value": "`copy_` changes neither the shape nor the history",
    "ops.deepcopy": "`clone` has no CPU kernel; `copy` is slower, and cuts a Parameter's gradient",
    "ops.randint": "`mint.randint` has no CPU kernel",
    "ops.floor_divide": "it is named as its own successor",
    **dict.fromkeys(
        (
            "ms.hal.get_device_properties", "Tensor.init_data", "nn.Momentum", "ops.bias_add", "ops.matrix_solve",
            "ops.random_poisson", "ops.tensor_scatter_add", "ops.tensor_scatter_elements", "Tensor.lgamma",
            *(f"ops.unsorted_segment_{name}" for name in ("sum", "prod", "max", "min")),
        ),
        _NO_SUCCESSOR,
    ),
}  # fmt: skip
#: Calls on NumPy's arrays and generators, whose methods have a tensor's names.
_OF_NUMPY = re.compile(
    r"\.astype\((np\.|int\)|float\)|complex\)|numpy_dtype\))|^(grey|np\.linalg\.eigvals\(\w+\)|\(array \*.*\))\.astype"
    r"|(random|draws|state|stream\(\))\.uniform\("
)

#: For each name whose defaults will change: the parameters that a call must give.
SPELLED = {
    **{f"nn.BatchNorm{rank}d": ("momentum",) for rank in (1, 2, 3)},
    **{f"nn.Conv{rank}d{kind}": ("pad_mode", "has_bias") for rank in (1, 2, 3) for kind in ("", "Transpose")},
    **{f"nn.{kind}Pool{rank}d": ("stride",) for rank in (1, 2, 3) for kind in ("Max", "Avg")},
    **{f"ops.avg_pool{rank}d": ("stride",) for rank in (1, 2, 3)},
    **dict.fromkeys(("nn.Softmax", "nn.LogSoftmax", "ops.softmax", "ops.log_softmax"), ("axis",)),
    **dict.fromkeys(("ops.amax", "ops.amin"), ()),  # the old default and the new one both mean every axis
    "ops.all": (),  # only its keywords change
    "nn.GELU": ("approximate",),
    "nn.LayerNorm": ("epsilon",),
    "nn.LeakyReLU": ("alpha",),
    "ops.flatten": ("start_dim",),
    "ops.meshgrid": ("indexing",),
    "ops.multinomial": ("replacement",),
    "ops.rot90": ("k", "dims"),
    "ops.svd": ("full_matrices",),
    "Tensor.var": ("ddof",),
}


def _name_of(call):
    """MindSpore's name for what is called. Any method may be a tensor's."""
    text = ast.unparse(call.func)
    if re.fullmatch(r"[\w.]+", text) and text.partition(".")[0] in _PACKAGES:
        return text.replace("ms.Tensor.", "Tensor.")
    is_other = re.match(r"(np|math|ms_support|random|ImageOps)\.[\w.]*$", text)
    is_other = is_other or re.fullmatch(r"self\.\w+", text) or _OF_NUMPY.search(ast.unparse(call))
    return None if is_other or "." not in text else f"Tensor.{call.func.attr}"


def _definition(name):
    first, *rest = name.split(".")
    return reduce(lambda owner, part: getattr(owner, part, None), rest, _PACKAGES.get(first, ms.Tensor))


@cache
def _calls():
    """The calls of each name, with the rule or module that has them."""
    samples = [(rule.api, each) for family in rules.families().values() for rule in family for each in rule.samples]
    found = defaultdict(list)
    for place, text in [*support_sources().items(), *((api, convert(sample).text) for api, sample in samples)]:
        for call in ast.walk(ast.parse(text)):
            if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and (name := _name_of(call)):
                found[name].append((place, call))
    return {name: calls for name, calls in found.items() if _definition(name) is not None}


def _documented(pattern):
    texts = {name: " ".join((inspect.getdoc(_definition(name)) or "").split()) for name in _calls()}
    return {name for name, text in texts.items() if re.search(pattern, text.partition("Examples:")[0])}


def test_a_deprecated_name_stays_only_with_a_reason():
    whole = r"(?i)(this (interface|api)|`[a-z_]+\.[\w.]+`) (is|will be) deprecated"
    deprecated = _documented(rf"{whole}|Supported Platforms: Deprecated")
    assert {"ops.deepcopy", "ops.randint", "ms.get_context"} <= deprecated
    uses = [(name, place, ast.unparse(call)) for name in deprecated - KEPT.keys() for place, call in _calls()[name]]
    assert uses == []
    asked = {call.args[0].value for _, call in _calls()["ms.get_context"]}
    assert asked == {"device_id"}


def test_each_default_that_will_change_is_spelled_out():
    changing = _documented(r"(?i)after version 2\.9\.0(?:(?!Args:).)*?\bdefault\b(?!:| initial| values\.)")
    assert {"nn.BatchNorm2d", "nn.Conv2d"} <= changing
    assert sorted(changing - SPELLED.keys()) == []
    missing = []
    for name, parameters in SPELLED.items():
        for place, call in _calls().get(name, ()):
            by_position = [] if name.startswith("Tensor.") else list(inspect.signature(_definition(name)).parameters)
            given = {*by_position[: len(call.args)], *(keyword.arg for keyword in call.keywords)}
            missing += [(place, ast.unparse(call))] * (not given.issuperset(parameters))
    assert missing == []


def test_each_name_without_ascend_among_its_devices_has_a_limit():
    unlisted = _documented(r"Supported Platforms: (``[GC]PU`` ?)+(?!``)(\s|$)")
    limited = {name for quirk in quirks.by_name().values() if quirk.is_limit for name in quirk.natives}
    assert "ops.pinv" in unlisted and sorted(unlisted - limited) == []
