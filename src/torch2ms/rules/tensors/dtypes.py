"""Dtypes, casts, and what a tensor tells about itself."""

from __future__ import annotations

import ast
import re

from ...analysis.values import (
    BOOL,
    FLOAT,
    INT,
    NONE,
    NUMBER,
    NUMPY,
    SHAPE,
    STR,
    UNKNOWN,
    VIEW,
    Kind,
    Trait,
    Value,
    instance_of,
)
from ..model import NO_EFFECT, RUNTIME, SAME, Argument, Call, Rule, Unsupported
from .shared import WHOLE, both, callee_name, dtype_traits, is_whole, is_written_as, kept, method, no_equal, tensor_with

DTYPE_VALUE = instance_of("torch.dtype")

#: Each dtype: its other names, the method that casts to it, its tensor class, and its traits.
DTYPES = {
    "float32": ("float", "float", "FloatTensor", 0),
    "float64": ("double", "double", "DoubleTensor", Trait.DOUBLE),
    "float16": ("half", "half", "HalfTensor", 0),
    "bfloat16": ("", "bfloat16", "BFloat16Tensor", 0),
    "int64": ("long", "long", "LongTensor", Trait.INTEGER),
    "int32": ("int", "int", "IntTensor", Trait.INTEGER),
    "int16": ("short", "short", "ShortTensor", Trait.INTEGER),
    "int8": ("", "char", "CharTensor", Trait.INTEGER),
    "uint8": ("", "byte", "ByteTensor", Trait.INTEGER),
    "bool": ("", "bool", "BoolTensor", Trait.MASK),
    "complex64": ("cfloat", "cfloat", "", Trait.COMPLEX),
    "complex128": ("cdouble", "cdouble", "", Trait.COMPLEX | Trait.DOUBLE),
}
_BY_CLASS = {fields[2]: name for name, fields in DTYPES.items() if fields[2]}

#: Calls whose results have no gradient, or one of zero.
_WITHOUT_GRADIENT = re.compile(
    r"floor_?|ceil_?|round_?|trunc|sign|detach|arange|linspace|eye|from_numpy|tensor|[A-Za-z]*Tensor|new|"
    r"(new_)?(zeros|ones|full|empty|rand|randn)(_like)?|zero_|fill_|bernoulli_?"
)
#: Calls that take an integer argument only as labels or indices.
_TAKE_INDICES = re.compile(r"cross_entropy|nll_loss|one_hot|embedding|gather|index_select|scatter_?|masked_fill_?")
_DEVICE_NAME = re.compile(r"(^|_)device(_?\d*|_id|s\[.*\])$", re.IGNORECASE)

_GRADIENT_TRAP = "A cast to integers or booleans lets the gradient through in MindSpore, and stops it in PyTorch."


def native_dtype(name: str) -> str:
    return "ms.bool_" if name == "bool" else f"ms.{name}"


def _may_leak_gradient(call: Call) -> bool:
    """A cast to whole numbers may stand between a tensor with a gradient and the loss."""
    source, parent = call["input"].node, call.parent
    if is_whole(call) or _WITHOUT_GRADIENT.fullmatch(callee_name(source)):
        return False
    if isinstance(source, ast.Attribute) and source.attr == "data":
        return False
    if isinstance(parent, ast.Attribute) and parent.attr in ("item", "tolist", "numpy", "detach"):
        return False
    is_index = isinstance(parent, ast.Subscript) and parent.slice is call.node
    return not (is_index or isinstance(parent, ast.Compare) or _TAKE_INDICES.fullmatch(callee_name(parent)))


def _source(call: Call, traits: int) -> str:
    return "ops.stop_gradient({input})" if traits & WHOLE and _may_leak_gradient(call) else "{input}"


def _cast_to(call: Call, dtype: str) -> str:
    _, name, _, traits = DTYPES[dtype]
    source = _source(call, traits)
    if name in ("char", "cfloat", "cdouble"):
        return f"{source}.to({native_dtype(dtype)})"
    return SAME if source == "{input}" and call.rule.name == name and is_written_as(call) else f"{source}.{name}()"


def _cast_result(call: Call, traits: int) -> Value:
    """A cast gives its input back if the dtype is right already."""
    given = call["input"].value.traits
    converts = given & WHOLE and not given & traits
    return (tensor_with(traits) if converts else VIEW.adding(traits)).adding(given & (Trait.EMPTY | Trait.SCALAR))


def _cast_rule(dtype: str) -> Rule:
    _, name, _, traits = DTYPES[dtype]
    samples = {
        "bfloat16": ["x(2, 3).detach(); ; .float()"],
        "cfloat": ["x(3).detach()"],
        "cdouble": ["x(3).detach()"],
    }.get(name, ["ints(5, 2, 3)", "(pos(2, 3) * 5); ; * x(2, 3)"])
    return method(
        name,
        "memory_format=None",
        lambda call: _cast_to(call, dtype),
        *samples,
        returns=lambda call: _cast_result(call, traits),
        trap=_GRADIENT_TRAP if traits & WHOLE else "",
    )


def _is_device(argument: Argument) -> bool:
    if argument.value.api == "torch.device" or argument.is_a(Kind.STR | Kind.INT | Kind.BOOL | Kind.NONE):
        return True
    if argument.value.api == "torch.dtype" or argument.is_a(Kind.TENSOR) or argument.node is None:
        return False
    return bool(_DEVICE_NAME.search(ast.unparse(argument.node).rpartition(".")[2]))


def _is_dtype(argument: Argument) -> bool:
    return argument.value.api == "torch.dtype" or bool(argument.node and ast.unparse(argument.node).endswith("dtype"))


def _targets(call: Call) -> dict[str, Argument]:
    """The arguments of `to` that may give a dtype, by parameter."""
    found = {name: call[name] for name in ("target", "second", "other") if not _is_device(call[name])}
    return {"dtype": call["dtype"]} if call["dtype"].given else found


def _to(call: Call) -> str:
    targets = _targets(call)
    if call["copy"].constant is not False or len(targets) > 1:
        return RUNTIME
    call.consume("target", "second", "other")
    if not targets:
        return NO_EFFECT if call.is_statement else "{input}"
    ((name, target),) = targets.items()
    if target.may_be(Kind.NAME) or not (name == "dtype" or _is_dtype(target) or target.value.acts_as_tensor):
        return RUNTIME
    source = _source(call, dtype_traits(target))
    is_alone = isinstance(call.node, ast.Call) and len(call.node.args) + len(call.node.keywords) == 1
    return SAME if is_alone and source == "{input}" and name != "other" else f"{source}.to({{{name}}})"


def _to_result(call: Call) -> Value:
    targets = list(_targets(call).values())
    if targets and (_is_dtype(targets[-1]) or targets[-1].may_be(Kind.TENSOR | Kind.NAME)):
        return _cast_result(call, dtype_traits(targets[-1]))
    return VIEW.adding(call["input"].value.traits & (WHOLE | Trait.CONTAGIOUS | Trait.SCALAR | Trait.PARAMETER))


def _type(call: Call) -> str:
    dtype = call["dtype"]
    name = dtype.constant if dtype.is_constant else dtype.value.api if dtype.is_a(Kind.NAME) else None
    if isinstance(name, str) and (known := _BY_CLASS.get(name.rpartition(".")[2])):
        call.consume("dtype")
        return _cast_to(call, known)
    if dtype.value.api != "torch.dtype":
        return RUNTIME
    source = _source(call, dtype_traits(dtype))
    return SAME if source == "{input}" and is_written_as(call, "dtype") else f"{source}.type({{dtype}})"


def _type_as(call: Call) -> str:
    source = _source(call, dtype_traits(call["other"]))
    return SAME if source == "{input}" and is_written_as(call) else f"{source}.type_as({{other}})"


def _default_dtype(call: Call) -> str:
    dtype = call["d"]
    text = ast.unparse(dtype.node) if dtype.node else ""
    if re.search(r"(\bfloat(32)?|\bFloatTensor'?)$", text):
        call.consume("d")
        return NO_EFFECT
    if re.search(r"(float(16|64)|double|half|(Double|Half)Tensor'?)$", text):
        raise Unsupported("MindSpore's default dtype is always float32", "Pass `dtype=` where tensors are made.")
    return RUNTIME


def _attribute(name: str, form: str, returns: Value, sample: str = "") -> Rule:
    return Rule(f"Tensor.{name}", form=form, returns=returns, samples=(sample or f"x(2, 3).{name}",))


RULES = [
    *(
        Rule(
            f"torch.{name}",
            form=native_dtype(name),
            returns=DTYPE_VALUE.adding(traits),
            aliases=(f"torch.{alias}",) if alias else (),
            samples=(f"ints(5, 3).to(torch.{alias or name}).dtype == torch.{name}",),
        )
        for name, (alias, _, _, traits) in DTYPES.items()
    ),
    *map(_cast_rule, DTYPES),
    Rule("torch.dtype", form="ms.Type", returns=UNKNOWN, samples=("isinstance(x(2).dtype, torch.dtype)",)),
    *(
        Rule(f"torch.{name}", form="None", returns=NONE, samples=(f"x(1, 2, 3, 4).to(memory_format=torch.{name})",))
        for name in ("channels_last", "contiguous_format", "preserve_format", "legacy_contiguous_format")
    ),
    Rule("torch.channels_last_3d", form="None", samples=("x(1, 2, 1, 2, 2).to(memory_format=torch.channels_last_3d)",)),
    Rule("torch.strided", form="None", returns=NONE, samples=("torch.zeros(2, layout=torch.strided)",)),
    *(Rule(f"torch.{n}", form=f"math.{n}", returns=FLOAT, samples=(f"x(2) * torch.{n}",)) for n in ("pi", "e")),
    *(Rule(f"torch.{n}", form=f"math.{n}", returns=FLOAT, samples=(f"x(2) + torch.{n}",)) for n in ("inf", "nan")),
    Rule("torch.newaxis", form="None", returns=NONE, samples=("x(2)[:, torch.newaxis]",)),
    method(
        "to",
        "target=None, second=None, non_blocking=False, copy=False, *, device=None, dtype=None, other=None",
        _to,
        "x(2, 3); 'cpu'",
        "x(2, 3); torch.float64",
        "x(2, 3); 'cpu', torch.float16, non_blocking=True",
        "x(2, 3); device='cpu', dtype=torch.float64",
        "(x(2, 3) * 4); torch.long; * x(3)",
        "ints(5, 3); x(2)",
        "ints(5, 3); float",
        "x(3); opaque(torch.float64)",
        "x(3); opaque('cpu'), copy=True",
        runtime="tensor_to",
        returns=_to_result,
    ),
    method(
        "type",
        "dtype=None, non_blocking=False",
        _type,
        "ints(5, 3); torch.FloatTensor",
        "(x(3) * 4); torch.LongTensor; * x(3)",
        "x(3); 'torch.DoubleTensor'",
        "x(3); dtype=torch.float64",
        "ints(5, 3); x(2).type()",
        "x(3); opaque(torch.ByteTensor); .dtype == torch.uint8",
        "ints(5, 3)",
        runtime="tensor_type",
        returns=lambda call: _cast_result(call, dtype_traits(call["dtype"])) if call["dtype"].given else STR,
        trap="`type()` gives MindSpore's name of the dtype, and `type(...)` takes no tensor class.",
    ),
    method(
        "type_as",
        "other",
        _type_as,
        "ints(5, 3); x(2)",
        "(x(3) * 4); other=ints(5, 2); * x(3)",
        returns=lambda call: _cast_result(call, dtype_traits(call["other"])),
    ),
    Rule(
        "torch.finfo",
        "type=None",
        RUNTIME,
        runtime="finfo",
        returns=instance_of("torch.finfo"),
        samples=tuple(
            f"info = torch.finfo({dtype})\n[info.eps, info.max, info.min, info.tiny, info.bits, info.resolution]"
            for dtype in ("", "x(1).dtype", "torch.float16", "torch.bfloat16", "float")
        ),
    ),
    Rule(
        "torch.iinfo",
        "type",
        RUNTIME,
        runtime="iinfo",
        returns=instance_of("torch.iinfo"),
        samples=("[torch.iinfo(torch.int32).max, torch.iinfo(torch.uint8).min, torch.iinfo(torch.long).bits]",),
    ),
    Rule(
        "torch.promote_types",
        "type1, type2",
        RUNTIME,
        runtime="promote_types",
        returns=DTYPE_VALUE,
        samples=("torch.ones(1, dtype=torch.promote_types(torch.int64, torch.float16))",),
    ),
    Rule(
        "torch.result_type",
        "tensor, other",
        RUNTIME,
        runtime="result_type",
        returns=DTYPE_VALUE,
        samples=("[torch.ones(1, dtype=torch.result_type(ints(3, 2).int(), y)) for y in (1, 1.5, torch.tensor(1))]",),
    ),
    Rule(
        "torch.get_default_dtype",
        "",
        "ms.float32",
        returns=DTYPE_VALUE,
        samples=("torch.ones(2, dtype=torch.get_default_dtype())",),
    ),
    Rule(
        "torch.set_default_dtype",
        "d",
        _default_dtype,
        aliases=("torch.set_default_tensor_type",),
        runtime="set_default_dtype",
        returns=NONE,
        samples=("torch.set_default_dtype(torch.float32)\ntorch.set_default_dtype(x(1).dtype)\ntorch.ones(1)",),
    ),
    Rule("torch.typename", "o", "ms_support.typename({o})", returns=STR, samples=("torch.typename(ints(2, 2))",)),
    Rule(
        "torch.is_tensor",
        "obj",
        "ops.is_tensor({obj})",
        returns=BOOL,
        samples=("[torch.is_tensor(y) for y in (x(2), 1, np.ones(1), nn.Parameter(x(1)))]",),
    ),
    *both("is_floating_point", "", "ops.is_floating_point({input})", "x(2)", "mask(2)", method_form=SAME, returns=BOOL),
    *both("is_complex", "", "ops.is_complex({input})", "x(2)", "torch.fft.fft(x(2))", method_form=SAME, returns=BOOL),
    *both("numel", "", "{input}.numel()", "x(2, 3)", "x()", method_form=SAME, returns=INT),
    *(method(name, "", SAME, "x(2, 3)", "x()", returns=INT) for name in ("dim", "ndimension", "nelement")),
    method("is_signed", "", SAME, "x(2)", "ints(3, 2).byte()", returns=BOOL),
    method("element_size", "", "{input}.itemsize", "x(2)", "ints(3, 2)", returns=INT),
    method(
        "size",
        "dim=None",
        lambda call: (
            "{input}.shape"
            if call["dim"].constant is None
            else "({input}.shape if {dim} is None else {input}.shape[{dim}])"
            if call["dim"].may_be(Kind.NONE)
            else "{input}.shape[{dim}]"
        ),
        "x(2, 3); ; == (2, 3)",
        "x(2, 3); -1",
        "x(2, 3); dim=0",
        "x(2, 3); ; .numel()",
        returns=lambda call: INT if call["dim"].given else SHAPE,
        only_tensors=lambda call: call["dim"].given or not call["input"].may_be(Kind.FOREIGN),
        trap="`size` is the number of elements, and no method.",
    ),
    _attribute("shape", SAME, SHAPE, "list(x(2, 3).shape)"),
    _attribute("dtype", SAME, DTYPE_VALUE, "x(2).dtype == torch.float32"),
    *(_attribute(name, SAME, INT) for name in ("ndim", "itemsize", "nbytes")),
    *(_attribute(name, "False", BOOL) for name in ("is_sparse", "is_quantized", "is_nested")),
    Rule(
        "torch.Size",
        "sizes=()",
        lambda call: (
            "tuple(map(int, {sizes}))" if call["sizes"].may_be(Kind.TENSOR | Kind.NUMPY) else "tuple({sizes?})"
        ),
        native="tuple",
        returns=SHAPE,
        samples=(
            "x(2, 3).shape == torch.Size([2, 3])",
            "torch.zeros(torch.Size(torch.tensor([2, 3])) + torch.Size())",
            "isinstance(x(2).shape, torch.Size)",
        ),
        trap="A shape is a plain tuple: it has no `numel`, and prints without `torch.Size`.",
    ),
    Rule("torch.Size.numel", "self", "math.prod({self})", returns=INT, samples=("x(2, 3, 4).shape[1:].numel()",)),
    method("item", "", SAME, "x(1)", "ints(5, 1, 1)", "mask(1)", returns=NUMBER),
    method("tolist", "", SAME, "ints(5, 2, 3)", "ints(5, 2, 3).t()", "ints(5, 1)[0]", returns=UNKNOWN),
    method(
        "numpy",
        "*, force=False",
        kept("{input}.numpy()"),
        "ints(5, 3)",
        "x(2); force=True",
        ignores=("force",),
        returns=NUMPY,
    ),
    method(
        "stride",
        "dim=None",
        SAME,
        "x(2, 3)",
        "x(2, 3).t(); 0",
        returns=lambda call: INT if call["dim"].given else SHAPE,
    ),
    method("storage_offset", "", SAME, "x(2, 3)[1]", returns=INT),
    method("data_ptr", "", SAME, "x(2); ; > 0", returns=INT),
    method(
        "is_contiguous", "memory_format=None", kept("{input}.is_contiguous()"), "x(2, 3)", "x(2, 3).t()", returns=BOOL
    ),
    *no_equal(
        "Tensor.storage Tensor.untyped_storage Tensor.storage_type torch.ByteStorage torch.FloatStorage torch.Storage "
        "torch.LongStorage torch.UntypedStorage torch.is_storage",
        "MindSpore has no storage objects. Use `tensor.data_ptr()` to compare memory, and NumPy to read raw bytes.",
    ),
    *no_equal(
        "torch.qint8 torch.quint8 torch.qint32 torch.quantize_per_tensor torch.quantize_per_channel torch.dequantize "
        "Tensor.dequantize Tensor.int_repr",
        "MindSpore has no quantized tensors. Port the float model, and quantize its export with MindSpore Lite.",
    ),
]
