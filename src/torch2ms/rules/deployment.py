"""TorchScript, `torch.compile` and ONNX. Compilers change no result, so a port drops them; `--jit` compiles it anew."""

from ..analysis.values import BOOL, INDICES, NONE, UNKNOWN, Kind, Value
from .model import NO_EFFECT, RUNTIME, Call, Rule

_SCRIPTED = "torch.jit.ScriptModule"
_FOLDER = "import tempfile\nfolder = tempfile.TemporaryDirectory()\npath = folder.name + '/model'\n"
_LINEAR = "same(nn.Linear(3, 2))"
_TRACED = _FOLDER + f"model = torch.jit.trace({_LINEAR}, torch.ones(1, 3))\n"
_CLASS = (
    "class Net(nn.Module):\n    @{}\n    def helper(self, x):\n        return x * 2\n"
    "    def forward(self, x):\n        return self.helper(x)\nNet()(x(2))"
)
_EXPORT = "Export the port with `torch2ms export`, which writes MindIR or ONNX."


def _unchanged(api: str, first: str, options: str, *samples: str, aliases: tuple[str, ...] = ()) -> Rule:
    """A call, or a decorator, that gives its first argument back."""

    def form(call: Call) -> str:
        if call.node is None or not call[first].given or call[first].is_constant:
            return RUNTIME
        call.consume(*call.arguments)
        return f"{{{first}}}"

    def returns(call: Call) -> Value:
        value = call[first].value
        if api.startswith("torch.jit") and value.is_a(Kind.MODULE):
            return value._replace(api=_SCRIPTED)
        return value if call[first].given and value.kinds else UNKNOWN

    return Rule(
        api,
        f"{first}=None, {options}".removesuffix(", "),
        form,
        returns,
        aliases,
        runtime="return_unchanged",
        samples=samples,
    )


def _never(api: str, *aliases: str) -> Rule:
    return Rule(api, "", "False", returns=BOOL, aliases=aliases, samples=(f"{api}()",))


RULES = [
    _unchanged(
        "torch.compile",
        "model",
        "*, fullgraph=False, dynamic=None, backend='inductor', mode=None, options=None, disable=False",
        f"torch.compile({_LINEAR}, disable=True)(x(2, 3))",
        "@torch.compile(disable=True)\ndef double(x):\n    return x * 2\ndouble(x(2))",
    ),
    Rule(
        "Module.compile",
        "self, *args, **kwargs",
        NO_EFFECT,
        returns=NONE,
        ignores=("self", "args", "kwargs"),
        samples=(
            "import re\nnet = nn.ReLU()\nnet.compile(disable=True)\nnet(x(2)), opaque(re).compile('a').pattern",
        ),
    ),
    _unchanged(
        "torch.jit.script", "obj", "optimize=None, example_inputs=None", f"torch.jit.script({_LINEAR})(x(2, 3))"
    ),
    _unchanged(
        "torch.jit.trace",
        "func",
        "example_inputs=None, optimize=None, check_trace=True, check_inputs=None, check_tolerance=1e-05, strict=True, "
        "example_kwarg_inputs=None",
        f"torch.jit.trace({_LINEAR}, torch.ones(1, 3), check_trace=False)(x(2, 3))",
    ),
    _unchanged(
        "torch.jit.freeze",
        "mod",
        "preserved_attrs=None, optimize_numerics=True",
        "torch.jit.freeze(torch.jit.script(nn.ReLU().eval()))(x(2, 3))",
    ),
    _unchanged(
        "torch.jit.optimize_for_inference",
        "mod",
        "other_methods=None",
        "torch.jit.optimize_for_inference(torch.jit.script(nn.Tanh().eval()))(x(2, 3))",
    ),
    _unchanged(
        "torch.jit.ignore",
        "drop",
        "**kwargs",
        _CLASS.format("torch.jit.ignore"),
        _CLASS.format("torch.jit.ignore(drop=False)"),
        _CLASS.format("torch.jit.unused"),
        _CLASS.format("torch.jit.export"),
        aliases=(
            "torch.jit.unused", "torch.jit.export", "torch.jit.script_method", "torch.jit.script_if_tracing",
            "torch.jit._script_if_tracing", "torch.jit.interface", "torch.jit._overload", "torch.jit._overload_method",
            "torch._jit_internal.weak_module", "torch._jit_internal.weak_script_method",
            "torch._jit_internal.weak_script", "torch._jit_internal._copy_to_script_wrapper",
        ),
    ),
    _unchanged(
        "torch.compiler.disable",
        "fn",
        "recursive=True, *, reason=None",
        _CLASS.format("torch.compiler.disable"),
        _CLASS.format("torch.compiler.disable(recursive=False)"),
        _CLASS.format("torch._dynamo.disable()"),
        _CLASS.format("torch._dynamo.assume_constant_result"),
        _CLASS.format("torch.compiler.assume_constant_result"),
        _CLASS.format("torch._dynamo.dont_skip_tracing"),
        _CLASS.format("torch._disable_dynamo"),
        aliases=(
            "torch._dynamo.disable", "torch.compiler.allow_in_graph", "torch._dynamo.allow_in_graph",
            "torch._dynamo.assume_constant_result", "torch.compiler.assume_constant_result",
            "torch._dynamo.dont_skip_tracing", "torch._disable_dynamo",
        ),
    ),
    _unchanged("torch.fx.wrap", "fn_or_name", "", "@torch.fx.wrap\ndef double(x):\n    return x * 2\ndouble(x(2))"),
    _unchanged("torch.jit._unwrap_optional", "x", "", "torch.jit._unwrap_optional(x(2))"),
    Rule(
        "torch.jit.annotate",
        "the_type, the_value",
        "{the_value}",
        returns=lambda call: call["the_value"].value,
        ignores=("the_type",),
        samples=("parts = torch.jit.annotate(list[int], [])\nparts.append(x(2))\nparts",),
    ),
    Rule(
        "torch.jit.isinstance",
        "obj, target_type",
        RUNTIME,
        runtime="is_of_type",
        returns=BOOL,
        samples=(
            "from typing import Dict, List, Optional, Tuple\n"
            "kinds = List[torch.Tensor], Optional[int], Tuple[int, str], Dict[str, int], torch.Tensor\n"
            "[torch.jit.isinstance(v, k) for v in ([x(1)], [1], None, (1, 'a'), {'a': 1}, x(1)) for k in kinds]",
        ),
    ),
    *(
        Rule(
            f"torch.jit.annotations.{name}",
            form=f"ms_support.Typing.{name}",
            returns=UNKNOWN,
            aliases=(f"torch.jit.{name}", f"torch._jit_internal.{name}"),
            samples=(f"import typing\nfrom torch.jit.annotations import {name}\n{name} is typing.{name}",),
        )
        for name in ("List", "Dict", "Tuple", "Optional", "Any")
    ),
    Rule(
        "torch.jit.Final",
        form="ms_support.Typing.Final",
        returns=UNKNOWN,
        samples=("import typing\ntorch.jit.Final is typing.Final",),
    ),
    Rule(
        _SCRIPTED,
        "optimize=None",
        "nn.Cell()",
        runtime="ScriptModule",
        native="ms_support.ScriptModule",
        ignores=("optimize",),
        samples=("class Net(torch.jit.ScriptModule):\n    def forward(self, x):\n        return x * 2\nNet()(x(2))",),
    ),
    _never("torch.jit.is_scripting", "torch._jit_internal.is_scripting"),
    _never("torch.jit.is_tracing", "torch._C._is_tracing", "torchvision._is_tracing"),
    _never("torch.onnx.is_in_onnx_export"),
    _never(
        "torch.compiler.is_compiling", "torch._dynamo.is_compiling", "torch.compiler.is_dynamo_compiling",
        "torch._utils.is_compiling", "torch._dynamo.external_utils.is_compiling",
    ),
    Rule(
        "torch.compiler.reset",
        "",
        NO_EFFECT,
        returns=NONE,
        aliases=("torch._dynamo.reset", "torch._dynamo.graph_break", "torch.compiler.cudagraph_mark_step_begin"),
        samples=("torch.compiler.cudagraph_mark_step_begin()\nx(2)",),
    ),
    Rule(
        "torch.jit.save",
        "m, f, _extra_files=None",
        "ms_support.save({m}, {f})",
        returns=NONE,
        trap="The port's file is a checkpoint for the port, not TorchScript. " + _EXPORT,
        samples=(_TRACED + "torch.jit.save(model, path)\ntorch.jit.load(path)(torch.ones(2, 3)).detach()",),
    ),
    Rule(
        f"{_SCRIPTED}.save",
        "self, f, _extra_files=None",
        "ms_support.save({self}, {f})",
        returns=NONE,
        samples=(
            _FOLDER + "traced = torch.jit.trace(nn.Tanh(), torch.ones(2))\ntraced.save(path)\n"
            "torch.jit.load(path)(x(2))",
        ),
    ),
    Rule(
        "torch.jit.load",
        "f, map_location=None, _extra_files=None",
        "ms_support.load({f}, weights_only=False)",
        returns=Value(Kind.MODULE),
        ignores=("map_location",),
        trap="A port loads what it saved itself, and refuses a TorchScript archive, which holds PyTorch code.",
        samples=(_TRACED + "torch.jit.save(model, path)\ntorch.jit.load(path, 'cpu')(torch.ones(2, 3)).detach()",),
    ),
    Rule(
        "torch.onnx.export",
        "model, args=(), f=None, export_params=True, verbose=None, *, input_names=None, output_names=None, "
        "opset_version=None, dynamic_axes=None, **options",
        RUNTIME,
        runtime="export_onnx",
        returns=NONE,
        trap="MindSpore's own exporter can write a file that ONNX Runtime rejects. The port runs its file first to "
        "check it.",
        samples=(
            _FOLDER + f"import onnxruntime\ntorch.onnx.export({_LINEAR}, torch.ones(2, 3), path, input_names=['a'], "
            "output_names=['b'], dynamic_axes={'a': {0: 'n'}, 'b': {0: 'n'}}, opset_version=18, dynamo=False)\n"
            "onnxruntime.InferenceSession(path).run(['b'], {'a': np.ones((5, 3), 'float32')})",
        ),
    ),
    Rule(
        "torch.onnx.operators.shape_as_tensor",
        "x",
        "ms.Tensor({x}.shape, ms.int64)",
        returns=INDICES,
        aliases=("torch._shape_as_tensor",),
        samples=("import torch.onnx.operators\ntorch.onnx.operators.shape_as_tensor(x(2, 3))",),
    ),
    Rule(
        "torch.onnx.operators.reshape_from_tensor_shape",
        "x, shape",
        "{x}.reshape({shape}.tolist())",
        samples=(
            "import torch.onnx.operators\n"
            "torch.onnx.operators.reshape_from_tensor_shape(x(2, 3), torch.tensor([3, 2]))",
        ),
    ),
    Rule("torch.onnx.*", remedy="Symbolic functions belong to PyTorch's exporter: remove them. " + _EXPORT),
    Rule("torch.jit.*", remedy="Remove the line: a port is plain Python. " + _EXPORT),
    Rule("torch.export.*", remedy=_EXPORT),
    Rule("torch.utils.mobile_optimizer.*", remedy=_EXPORT + " MindSpore Lite converts MindIR for phones."),
    Rule("torch.fx.*", remedy="Edit the model's source instead of its graph, or use `mindspore.rewrite`."),
    *(
        Rule(f"torch.{package}.*", remedy="This tunes PyTorch's compiler: remove it, and convert with --jit.")
        for package in ("compiler", "_dynamo", "_inductor")
    ),
]  # fmt: skip
