"""Definitions with PyTorch's signatures, generated from the rules for calls that can only be bound at run time."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import cache, partial
from textwrap import wrap

from .. import rules
from ..analysis.binding import NeedsRuntime, bind_anything, parse_signature
from ..analysis.program import Program
from ..rules import is_layer
from ..rules.model import NO_EFFECT, RUNTIME, SAME, Call, Rule, Unsupported
from ..rules.templates.compiling import fill, mark, support
from ..rules.templates.rendering import Renderer, Text, choose, default_text, expression, unconsumed
from .index import support_index

#: Code that asks for one of these does without it where PyTorch is too old to have it.
_OPTIONAL_DTYPE = re.compile(r"float[48]_")
#: The table of the run-time forms of all the methods that differ.
TENSOR_METHODS = "tensor_methods"


class _AnyProgram(Program):
    """A run-time form serves every program."""

    def uses(self, prefix: str) -> bool:
        return True

    defines = reads = writes = modules_define = uses  # type: ignore[assignment]


def _free(name: str) -> str:
    return f"{name}_form" if name in support_index() else name


@cache
def generated_names() -> dict[str, str]:
    """A distinct name for the generated form of each rule."""
    names: dict[str, str] = {}
    taken = set(support_index())
    for rule in sorted((rule for family in rules.families().values() for rule in family), key=lambda rule: rule.api):
        parts = [part.strip("_") for part in rule.api.split(".")]
        candidates = [rule.name.lstrip("_")] * rule.is_class + [
            f"{parts[-2].lower()}_{rule.name}",
            "_".join(parts).lower(),
        ]
        names[rule.api] = next((name for name in candidates if name not in taken), f"{candidates[-1]}_form")
        taken.add(names[rule.api])
    return names


def name_of(rule: Rule) -> str:
    """The name in `ms_support` that takes PyTorch's arguments. Raises Unsupported if the rule can have none."""
    if rule.runtime:
        return rule.runtime
    if rule.signature is None or rule.form is None:
        raise Unsupported(f"{rule.api} has no form that can be passed around", rule.remedy)
    if isinstance(rule.form, str) and (direct := re.fullmatch(r"ms_support\.(\w+)\(\.\.\.\)", rule.form)):
        return direct[1]
    _definition(rule.api)
    return generated_names()[rule.api]


def dispatcher_name(method: str) -> str:
    return _free(f"call_{method}")


def reader_name(attribute: str) -> str:
    return _free(f"read_{attribute}")


def namespace_name(package: str) -> str:
    return f"{package.replace('.', '_')}_by_name"


@cache
def generators() -> dict[str, Callable[[], str]]:
    """How to write each definition that can be generated."""
    table: dict[str, Callable[[], str]] = {name: partial(_definition, api) for api, name in generated_names().items()}
    for api, rule in rules.by_name().items():
        if api.startswith(("Tensor.", "Module.")):
            member = api.partition(".")[2]
            if rule.signature is None:
                table[reader_name(member)] = partial(_reader, member)
            else:
                table[dispatcher_name(member)] = partial(_dispatcher, member)
    return table | {TENSOR_METHODS: _tensor_methods}


def differs(method: str) -> bool:
    """A tensor's method of this name takes other arguments in MindSpore, or means something else."""
    rule, writes = rules.tensor_member(method)
    return bool(rule and not writes and rule.signature is not None and rule.form != SAME)


def _tensor_methods() -> str:
    names = sorted(api.removeprefix("Tensor.") for api in rules.by_name() if api.startswith("Tensor."))
    entries = (f'    "{name}": {support(dispatcher_name(name))},\n' for name in names if differs(name))
    return f"{TENSOR_METHODS} = {{\n{''.join(entries)}}}\n"


def _parameters(rule: Rule) -> str:
    spec = ast.parse(f"def _({rule.signature}): pass").body[0].args  # type: ignore[attr-defined]
    spec.defaults = [ast.Name(default_text(default).code) for default in spec.defaults]
    spec.kw_defaults = [default and ast.Name(default_text(default).code) for default in spec.kw_defaults]
    return ast.unparse(spec)


def _forwarded(rule: Rule, is_method: bool) -> str:
    signature = parse_signature(rule.signature or "")
    names = [*signature.positional[is_method:], *([f"*{signature.rest}"] if signature.rest else [])]
    names += [f"{name}={name}" for name in signature.keyword_only]
    return ", ".join(names + [f"**{signature.options}"] * bool(signature.options))


@cache
def _definition(api: str) -> str:
    rule = rules.by_name()[api]
    name, is_method = generated_names()[api], api.startswith(("Tensor.", "Module."))
    if rule.form == SAME:
        return f"def {name}(self, *args, **kwargs):\n    return self.{rule.name}(*args, **kwargs)\n"
    if isinstance(rule.form, str) and (native := re.fullmatch(r"([\w.]+)\(\.\.\.\)", rule.form)):
        root, _, rest = native[1].partition(".")
        return f"{name} = {mark(root)}.{rest}\n"
    signature = parse_signature(rule.signature or "")
    call = Call(rule, bind_anything(signature), _AnyProgram(rules.CATALOGUE))
    form = choose(call) if rule.form is not None else RUNTIME
    if form == RUNTIME and rule.runtime:  # the manifest of an earlier port may list the generated name
        return f"{name} = {support(rule.runtime)}\n"
    if form == RUNTIME:
        raise Unsupported(f"{api} converts only in a plain call with its arguments written out")
    body = [line for name in unconsumed(call, form) for line in _refusal(api, name, signature.defaults.get(name))]
    if form == SAME:
        code = f"{signature.positional[0]}.{rule.name}({_forwarded(rule, True)})"
    else:
        code = "None" if form == NO_EFFECT else _rendered(call, form, _forwarded(rule, is_method))
    if rule.is_class and (built := _as_subclass(code)):
        return _class(name, rule, *built, body)
    if ("inplace" in signature.names and not rule.is_class) or rule.writes:
        first, condition = signature.positional[0], "" if rule.writes else ", only_if=inplace"
        code = f"{support('apply_in_place')}({first}, lambda {first}: {code}{condition})"
    return "\n    ".join([f"def {name}({_parameters(rule)}):", *body, f"return {code}\n"])


def _rendered(call: Call, form: str, forwarded: str) -> str:
    renderer = Renderer(lambda node: Text(ast.unparse(node)))
    template = renderer.compile(call, form, bool(forwarded))
    try:
        code = fill(template, renderer.texts(call, template, forwarded))
    except NeedsRuntime as error:
        raise Unsupported(f"{call.rule.api} converts only with its arguments written out") from error
    return code


def _refusal(api: str, name: str, default: ast.expr | None) -> list[str]:
    usual = default_text(default).code if default else "None"
    test = f"{name} is not None" if usual == "None" and default else f"{name} != {usual}" if default else name
    return [
        f"if {test}:",
        f'    {support("unsupported")}("TM103", "the argument `{name}` of {api} has no equivalent here")',
    ]


def _as_subclass(code: str) -> tuple[str, str, bool] | None:
    """The class, the arguments and the mode of a form that merely builds one object."""
    call = ast.parse(code.replace("\0", "_"), mode="eval").body  # a mark is as long as what stands for it
    trains = False
    if isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute) and call.func.attr == "set_train":
        trains, call = not call.args, call.func.value
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute) or not call.func.attr[0].isupper():
        return None
    if not code.startswith("\0") or any(isinstance(node, ast.Call) for node in ast.walk(call.func)):
        return None
    name_end, end = call.func.end_col_offset or 0, call.end_col_offset or 0
    return code[:name_end], code[name_end + 1 : end - 1], trains


def _class(name: str, rule: Rule, base: str, arguments: str, trains: bool, checks: list[str]) -> str:
    parameters = _parameters(rule)
    lines = [*checks, f"super().__init__({arguments})"]
    if is_layer(rule.api):
        signature = parse_signature(rule.signature or "")
        kept = [each for each in signature.names if each not in ("device", "dtype")]
        lines += [f"{support('keep_options')}(self, {', '.join(f'{each}={each}' for each in kept)})"] * bool(kept)
        lines += ["self.set_train()"] * trains
    head = f"class {name}({base}):\n    def __init__(self{', ' * bool(parameters)}{parameters}):"
    return "\n        ".join([head, *lines]) + "\n"


def _callee(rule: Rule) -> str:
    keywords = f"{support('with_dim')}(kwargs)" if "dim" in parse_signature(rule.signature or "").names else "kwargs"
    try:
        return f"return {support(name_of(rule))}(receiver, *args, **{keywords})"
    except Unsupported:
        return f'{support("unsupported")}("TM102", "MindSpore has no equivalent of this call of {rule.api}")'


def _dispatcher(method: str) -> str:
    lines = [f"def {dispatcher_name(method)}(receiver, *args, **kwargs):"]
    tests = {
        "Tensor": f"isinstance(receiver, {mark('ms')}.Tensor)",
        "Module": f'isinstance(receiver, {mark("nn")}.Cell) and not {support("overrides")}(receiver, "{method}")',
    }
    for owner, test in tests.items():
        if (rule := rules.find(f"{owner}.{method}")) and rule.signature is not None:
            lines += [f"if {test}:", f"    {_callee(rule)}"]
    return "\n    ".join([*lines, f"return receiver.{method}(*args, **kwargs)\n"])


def _reader(attribute: str) -> str:
    rule = rules.find(f"Tensor.{attribute}") or rules.by_name()[f"Module.{attribute}"]
    call = Call(rule, bind_anything(parse_signature("self")), _AnyProgram(rules.CATALOGUE))
    form = choose(call)
    owner = f"{mark('ms')}.Tensor" if rule.api.startswith("Tensor.") else f"{mark('nn')}.Cell"
    code = f"self.{attribute}" if form == SAME else _rendered(call, form, "")
    otherwise = f" if isinstance(self, {owner}) else self.{attribute}" * (code != f"self.{attribute}")
    return f"def {reader_name(attribute)}(self):\n    return {code}{otherwise}\n"


def value_text(rule: Rule) -> str:
    """What stands for the API where it is used as a value."""
    if rule.signature is None and isinstance(rule.form, str):
        return "None" if rule.form in (NO_EFFECT, SAME) else expression(rule.form).code
    return support(name_of(rule))


def namespace(package: str, members: list[str]) -> str:
    known = [name.removeprefix(f"{package}.") for name in rules.by_name() if name.startswith(f"{package}.")]
    absent = sorted(name for name in known if name.isidentifier() and name not in members)
    absent = [name for name in absent if not _OPTIONAL_DTYPE.match(name)]
    lines = [
        f"{namespace_name(package)} = {support('ByName')}(",
        f'"{package}",',
        "(",
        *(f'    "{line} "' for line in wrap(" ".join(absent), 100) or [""]),
        "),",
    ]
    for member in sorted(members):
        rule = rules.find(f"{package}.{member}")
        assert rule is not None
        lines.append(f"{member}={value_text(rule)},")
    return "\n    ".join(lines) + "\n)\n"
