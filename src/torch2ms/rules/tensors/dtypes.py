"""Dtypes, and what a tensor tells about itself."""

from __future__ import annotations

from ...analysis.values import BOOL, FLOAT, INT, NONE, NUMBER, NUMPY, SHAPE, STR, UNKNOWN, Kind, Value, instance_of
from ..model import NO_EFFECT, RUNTIME, SAME, Call, Rule, Unsupported
from .builders import DTYPES, WIDE_UNSIGNED, both, kept, method, no_equal

DTYPE_VALUE = instance_of("torch.dtype")


def native_dtype(name: str) -> str:
    return "ms.bool_" if name == "bool" else f"ms.{name}"


def _default_dtype(call: Call) -> str:
    if call.program.is_library:
        return "ms_support.set_default_float({d})"
    dtype = call["d"]
    name = str(dtype.constant if dtype.is_constant else dtype.value.api).rpartition(".")[2]
    if name in ("float", "float32", "FloatTensor"):
        call.consume("d")
        return NO_EFFECT
    if name in ("float16", "float64", "double", "half", "DoubleTensor", "HalfTensor"):
        raise Unsupported("MindSpore's default dtype is always float32", "Pass `dtype=` where tensors are made.")
    return RUNTIME


def _attribute(name: str, form: str, returns: Value, sample: str = "") -> Rule:
    return Rule(f"Tensor.{name}", form=form, returns=returns, samples=(sample or f"x(2, 3).{name}",))


RULES = [
    *(
        Rule(
            f"torch.{name}",
            form=native_dtype(name),
            returns=DTYPE_VALUE,
            aliases=(f"torch.{alias}",) if alias else (),
            samples=(f"ints(5, 3).to(torch.{alias or name}).dtype == torch.{name}",),
        )
        for name, (alias, *_) in DTYPES.items()
    ),
    *(
        Rule(
            f"torch.{name}",
            form=f"ms.{name}",
            returns=DTYPE_VALUE,
            samples=(
                f"y = ints(60000, 3).to(torch.{name})\ny, y.long(), y.float(), y[1:], y.dtype == torch.{name}",
                f"torch.zeros(2, dtype=torch.{name}), torch.tensor([7], dtype=torch.{name})",
                f"torch.iinfo(torch.{name}).max",
            ),
        )
        for name in WIDE_UNSIGNED
    ),
    Rule(
        "torch.dtype",
        form="ms.Type",
        returns=UNKNOWN,
        samples=(
            "isinstance(x(2).dtype, torch.dtype)",
            "[(d.is_floating_point, d.is_complex, d.is_signed, d.itemsize)"
            " for d in (torch.bfloat16, torch.bool, torch.uint16, x(1).dtype, opaque(torch.cfloat))]",
            "torch.half.is_floating_point, torch.long.itemsize, opaque(x(1)).dtype.is_floating_point",
        ),
    ),
    *(
        Rule(f"torch.{name}", form="None", returns=NONE, samples=(f"x(1, 2, 3, 4).to(memory_format=torch.{name})",))
        for name in ("channels_last", "contiguous_format", "preserve_format", "legacy_contiguous_format")
    ),
    Rule("torch.channels_last_3d", form="None", samples=("x(1, 2, 1, 2, 2).to(memory_format=torch.channels_last_3d)",)),
    Rule("torch.strided", form="None", returns=NONE, samples=("torch.zeros(2, layout=torch.strided)",)),
    *(Rule(f"torch.{n}", form=f"math.{n}", returns=FLOAT, samples=(f"x(2) * torch.{n}",)) for n in ("pi", "e")),
    *(Rule(f"torch.{n}", form=f"math.{n}", returns=FLOAT, samples=(f"x(2) + torch.{n}",)) for n in ("inf", "nan")),
    Rule("torch.newaxis", form="None", returns=NONE, samples=("x(2)[:, torch.newaxis]",)),
    Rule(
        "torch.finfo",
        "type=None",
        RUNTIME,
        runtime="finfo",
        returns=instance_of("torch.finfo"),
        samples=tuple(
            f"info = torch.finfo({dtype})\n[info.eps, info.max, info.min, info.tiny, info.bits, info.resolution,"
            " info.smallest_normal, info.dtype]"
            for dtype in ("", "x(1).dtype", "torch.float16", "torch.bfloat16", "float")
        ),
    ),
    Rule(
        "torch.iinfo",
        "type",
        RUNTIME,
        runtime="iinfo",
        returns=instance_of("torch.iinfo"),
        samples=(
            "[torch.iinfo(torch.int32).max, torch.iinfo(torch.uint8).min, torch.iinfo(torch.long).bits]",
            "torch.iinfo(torch.int8).dtype == 'int8', torch.iinfo(int).max",
        ),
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
        lambda call: "ms_support.default_float()" if call.program.is_open else "ms.float32",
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
        "isinstance({obj}, ms.Tensor)",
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
        trap="`size` is the number of elements, not a method.",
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
    method(
        "is_contiguous", "memory_format=None", kept("{input}.is_contiguous()"), "x(2, 3)", "x(2, 3).t()", returns=BOOL
    ),
    *no_equal(
        "torch.float8_e4m3fn torch.float8_e5m2 torch.float8_e4m3fnuz torch.float8_e5m2fnuz torch.float8_e8m0fnu",
        "MindSpore has no CPU kernel for floats of 8 bits, not even a cast. Use bfloat16.",
    ),
    *no_equal(
        "torch.qint8 torch.quint8 torch.qint32 torch.quantize_per_tensor torch.quantize_per_channel torch.dequantize "
        "Tensor.dequantize Tensor.int_repr",
        "MindSpore has no quantized tensors. Port the float model, and quantize its export with MindSpore Lite.",
    ),
]
