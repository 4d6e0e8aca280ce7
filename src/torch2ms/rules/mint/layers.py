"""Which of a program's layers are those of `mint.nn`, which have PyTorch's attributes and classes of their own."""

from __future__ import annotations

import ast

from ... import rules
from ...analysis import facts
from ...analysis.binding import Mismatch, NeedsRuntime, bind, parse_signature
from ...analysis.machine import AGREES, MINT
from ...analysis.program import ModuleInfo, Program
from ...analysis.values import Kind, Trait
from ..model import Call
from .calls import counterparts, suits, template_of

#: They work on the classes of `nn`, or on those of `ms_support`.
_NEED_USUAL_LAYERS = (
    "torch.nn.modules.", "torch.nn.SyncBatchNorm", "torch.nn.utils.fus", "torch.nn.utils.param", "torch.jit.trace",
    "torch.nn.utils.weight_norm", "torch.nn.utils.spectral_norm", "torch.optim.swa_utils", "torch.onnx",
)  # fmt: skip
#: They bring layers that the program's own code does not build.
_BRING_LAYERS = ("torch.nn.Transformer", "torch.nn.MultiheadAttention", "torch.nn.Lazy", "torchvision.", "torch.hub")
#: A checkpoint of MindSpore's has other names or shapes for these than one of PyTorch's.
_STORED_OTHERWISE = "BatchNorm1d BatchNorm2d BatchNorm3d LayerNorm GroupNorm Embedding PReLU Conv1d ConvTranspose1d"


def may_be_mint(program: Program, api: str) -> bool:
    """The target gives some programs this layer from `mint.nn`."""
    return program.machine.outcome(api, MINT) == AGREES and api in counterparts() and rules.is_layer(api)


@facts.once
def takes_mint_layers(program: Program) -> bool:
    if not suits(program) or program.is_open or any(map(program.uses, _NEED_USUAL_LAYERS)):
        return False
    trees = (module.tree for module in program.modules.values())
    return not any(isinstance(node, ast.MatchClass) for tree in trees for node in ast.walk(tree))  # it takes one class


def is_always_mint(program: Program, api: str) -> bool:
    """A miss raises, since each family lacks the other's names."""
    return may_be_mint(program, api) and api not in _built_otherwise(program) and _shows_all_layers(program)


@facts.once
def _shows_all_layers(program: Program) -> bool:
    loads_models = program.uses("torch.load") and not any(class_.is_module for class_ in program.classes.values())
    brings = any(api.startswith(_BRING_LAYERS) and not _is_about_data(api) for api in program.apis)
    return takes_mint_layers(program) and not (program.searches_torch or loads_models or brings)


def _is_about_data(api: str) -> bool:
    return api.startswith(("torchvision.transforms", "torchvision.datasets", "torchvision.utils"))


@facts.once
def _built_otherwise(program: Program) -> set[str]:
    """The layers that the program passes around, derives from, or builds with arguments that `mint` lacks."""
    found = set()
    for module in program.modules.values():
        harmless = _annotations(module)
        for call in module.nodes[ast.Call]:
            if module.value(call.func).api == "builtins.isinstance":
                harmless.update(ast.walk(call.args[-1]) if call.args else ())
            elif _fits(program, module, call):
                harmless.add(call.func)
        for node in (*module.nodes[ast.Name], *module.nodes[ast.Attribute]):
            value = module.value(node)
            if node not in harmless and value.has(Trait.IMPORTED) and value.may_be(Kind.NAME) and value.api:
                rule = rules.find(value.api) or rules.find(value.api.rpartition(".")[0])
                found.add(rule.api if rule else "")
                found.add(value.api.rpartition(".")[0])  # `nn.Embedding.from_pretrained`
    return found


def _annotations(module: ModuleInfo) -> set[ast.AST]:
    notes = (getattr(node, field, None) for node in ast.walk(module.tree) for field in ("annotation", "returns"))
    return {node for note in notes if note for node in ast.walk(note)}


def _fits(program: Program, module: ModuleInfo, call: ast.Call) -> bool:
    rule = rules.find(module.value(call.func).api or "")
    if rule is None or not may_be_mint(program, rule.api):
        return False
    try:
        arguments = bind(parse_signature(rule.signature or ""), call.args, call.keywords, module.value)
    except (Mismatch, NeedsRuntime):
        return False
    return template_of(Call(rule, arguments, program, call)) is not None


@facts.once
def stored_names(program: Program) -> set[str]:
    """Whose names the program's layers give their weights, where the two differ: "mindspore", "pytorch" or both."""
    used = [api for name in _STORED_OTHERWISE.split() if program.uses(api := f"torch.nn.{name}")]
    mint = [api for api in used if may_be_mint(program, api) and takes_mint_layers(program)]
    is_mixed = not all(is_always_mint(program, api) for api in used)
    return {*["pytorch"] * bool(mint), *["mindspore"] * is_mixed}
