"""`nn.Module` and `nn.Parameter`: building a module, its mode and its precision."""

from __future__ import annotations

import ast
import re
from functools import lru_cache
from keyword import iskeyword

from ...analysis.syntax import callee_name
from ...analysis.values import (
    BOOL,
    BUFFER,
    MODULE,
    NONE,
    PARAMETER,
    STR,
    TENSOR,
    VIEW,
    Kind,
    Trait,
    Value,
    dict_of,
    is_device,
)
from ..model import RUNTIME, SAME, Call, Form, Rule, Unsupported
from .facts import WITH_INNER_CELLS, is_own_class, is_plain_name, is_super, keeps_names, lacks

_NET = "net = same(nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3)))\n"
_OWN = "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
_FROZEN = (
    "class Frozen(nn.Sequential):\n"
    "    def train(self, mode=True):\n"
    "        super().train(mode)\n"
    "        self[0].eval()\n"
    "        return self\n"
    "net = nn.Sequential(Frozen(nn.BatchNorm1d(2), nn.Dropout()))\n"
)
#: Calls whose result depends on no tensor that needs a gradient, and is laid out in order.
_FRESH = re.compile(
    r"\w*Tensor|tensor|eye|arange|linspace|from_numpy|(new_)?(empty|zeros|ones|full|rand(n|int)?)(_like)?"
)
_KEEPS_FRESH = ("float", "cuda", "npu", "to", "zero_", "fill_", "normal_", "uniform_")


def _receiver(call: Call) -> Value:
    return call["self"].value


def _is_fresh(call: Call, node: ast.AST | None) -> bool:
    if isinstance(node, ast.BinOp):
        return _is_fresh(call, node.left) and _is_fresh(call, node.right)
    if isinstance(node, ast.UnaryOp):
        return _is_fresh(call, node.operand)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _KEEPS_FRESH:
        filling = node.args if node.func.attr == "fill_" else ()
        return all(_is_fresh(call, part) for part in (node.func.value, *filling))
    if isinstance(node, ast.Call) and call.scope and node in call.scope.module.targets:
        asks_for_gradient = any(keyword.arg in ("requires_grad", None) for keyword in node.keywords)
        if _FRESH.fullmatch(callee_name(node)):
            return not asks_for_gradient
    is_number = node is not None and call.value_of(node).is_a(Kind.NUMBER | Kind.NUMPY | Kind.NONE)
    return is_number or isinstance(node, ast.Constant)


def _whole_parameter(call: Call, node: ast.AST | None) -> bool:
    """The node is a parameter or its `data`."""
    while isinstance(node, ast.Attribute) and node.attr == "data":
        node = node.value
    value = call.value_of(node) if isinstance(node, (ast.Name, ast.Attribute)) else TENSOR
    return value.is_a(Kind.TENSOR) and value.has(Trait.PARAMETER) and not value.has(Trait.VIEW)


def _ties_a_transpose(call: Call, node: ast.AST | None) -> bool:
    member = node.func if isinstance(node, ast.Call) else node
    if not isinstance(member, ast.Attribute) or member.attr not in ("t", "T", "transpose"):
        return False
    return isinstance(member.value, ast.Attribute) and _whole_parameter(call, member.value)


@lru_cache(maxsize=1)
def _variables(scope: ast.AST) -> dict[str, list[tuple[ast.Name, bool]]]:
    """The uses of each variable in order, and whether each is what a parameter is made from."""
    nodes = list(ast.walk(scope))
    calls = (each for each in nodes if isinstance(each, ast.Call) and callee_name(each) == "Parameter")
    given = {argument for each in calls for argument in each.args[:1]}
    found: dict[str, list[tuple[ast.Name, bool]]] = {}
    for name in sorted((each for each in nodes if isinstance(each, ast.Name)), key=lambda each: each.lineno):
        found.setdefault(name.id, []).append((name, name in given))
    return found


def _is_used_again(call: Call, node: ast.AST | None) -> bool:
    """The variable is read later, or has gone to another parameter, so writes may come through another name."""
    if not isinstance(node, ast.Name) or call.scope is None:
        return False
    uses = _variables(call.scope.node).get(node.id, [])
    index = next((index for index, (each, _) in enumerate(uses) if each is node), 0)
    is_read_later = any(isinstance(each.ctx, ast.Load) for each, _ in uses[index + 1 : index + 2])
    return is_read_later or any(is_given for _, is_given in uses[max(index - 1, 0) : index])


def _parameter(call: Call) -> str:
    data, flag = call["data"], call["requires_grad"]
    if not data.given or data.may_be(Kind.NONE) or flag.may_be(Kind.INT):
        return RUNTIME
    if _ties_a_transpose(call, data.node):
        remedy = "Keep one parameter, and use its transpose in `forward`."
        raise Unsupported("a parameter can't share memory with the transpose of another", remedy)
    if _whole_parameter(call, data.node) or _is_used_again(call, data.node):
        return "ms_support.shared_parameter({data}, requires_grad={requires_grad?})"
    # `ms.Parameter` copies a tensor that has a name. It takes over any other, be it a view or part of a graph.
    if isinstance(data.node, ast.Name) or _is_fresh(call, data.node):
        return "ms.Parameter({data}, requires_grad={requires_grad?})"
    return "ms.Parameter(ops.stop_gradient({data}).copy(), requires_grad={requires_grad?})"


def _is_plain_cell(call: Call) -> bool:
    """The receiver is certainly neither a layer nor a container."""
    receiver = call["self"]
    owner = receiver.value.project_class
    if owner is None:
        return receiver.value.api == "torch.nn.Module"
    return all(known.api in (None, "torch.nn.Module") for known in (owner, *owner.descendants()))


def _stored(call: Call, member: str) -> str:
    """A plain assignment, if the call is a statement and the name is written out."""
    name, value = call["name"].constant, call[member].node
    is_name = isinstance(name, str) and name.isidentifier() and not (iskeyword(name) or name.startswith("__"))
    has_own_brackets = isinstance(value, ast.Call) and value.lineno == value.func.end_lineno
    if call.is_statement and is_name and value is not None and (has_own_brackets or value.lineno == value.end_lineno):
        call.consume("name")
        return f"{{self}}.{name} = {{{member}}}"
    return f"setattr({{self}}, {{name}}, {{{member}}})"


def _add_module(call: Call) -> str:
    receiver = call["self"]
    if is_own_class(receiver) and receiver.value.api in ("torch.nn.Sequential", "torch.nn.ModuleList"):
        return "{self}.add_module({name}, {module})"
    is_child = not call["module"].may_be(Kind.NONE) and is_plain_name(call["name"])
    return _stored(call, "module") if _is_plain_cell(call) and is_child else RUNTIME


def _register_parameter(call: Call) -> str:
    return _stored(call, "param") if _is_plain_cell(call) and is_plain_name(call["name"]) else RUNTIME


def _register_buffer(call: Call) -> str:
    """A Cell takes a buffer that is assigned to a second attribute for a second buffer."""
    name = getattr(call["name"].node, "value", None)
    has_alias = name in call.program.attributes_copied
    return SAME if _is_plain_cell(call) and is_plain_name(call["name"]) and not has_alias else RUNTIME


def _buffer(call: Call) -> str:
    """The assignment registers it."""
    if not call.program.is_library and call.node is not None:
        targets = getattr(call.parent, "targets", None) or [getattr(call.parent, "target", None)]
        if not all(isinstance(target, ast.Attribute) for target in targets):
            remedy = "Call `self.register_buffer(name, tensor)`."
            raise Unsupported("a buffer converts only where it is assigned to an attribute", remedy)
    return RUNTIME


def _children_table(call: Call) -> str:
    """A SequentialCell does not notice a write to `_cells`."""
    parent = call.parent
    is_read = isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Load)
    is_read = is_read or (isinstance(parent, ast.Attribute) and parent.attr in ("items", "keys", "values", "get"))
    is_whole_truth = is_own_class(call["self"]) or lacks(call, WITH_INNER_CELLS)
    if keeps_names(call) and (_is_plain_cell(call) or (is_read and is_whole_truth)):
        return "{self}._cells"
    return "ms_support.child_table({self})"


def _train(mode: str) -> Form:
    def form(call: Call) -> str:
        if call.node is None or call.program.modules_define("train"):
            is_inherited = is_super(call["self"]) and call.rule.name == "train"
            return f"ms_support.{'set_train_below' if is_inherited else 'set_train'}({{self}}, {mode})"
        return f"{{self}}.set_train({mode})"

    return form


def _set_mode(call: Call) -> str:
    """A layer with inner cells goes by their mode."""
    is_own = is_own_class(call["self"]) or lacks(call, WITH_INNER_CELLS)
    return "{self}.training = {value}" if is_own else 'ms_support.set_torch_attribute({self}, "training", {value})'


def _stays(call: Call) -> str:
    """MindSpore puts every Cell on the device that the process has chosen."""
    call.consume(*call.arguments)
    return "{self}"


def _to(call: Call) -> str:
    if not isinstance(call.node, ast.Call):
        return RUNTIME
    places = all(is_device(call.value_of(node)) for node in call.node.args)
    return _stays(call) if places and not {"dtype", "tensor", None} & {k.arg for k in call.node.keywords} else RUNTIME


def _precision(method: str, dtype: str) -> Rule:
    sample = f"net = same(nn.Linear(2, 3)).double().{method}()\nnet.weight.dtype == torch.{dtype}, net.bias.float()"
    kept = (
        f"net = nn.ParameterList([torch.ones(1, dtype=torch.cfloat), torch.ones(1)]).{method}()\n[p.dtype for p in net]"
    )

    form = f"ms_support.cast_floats({{self}}, ms.{dtype})"  # `Cell.to` is new in 2.10, and drops an imaginary part
    return Rule(f"Module.{method}", "self", form, returns=_receiver, samples=(sample, kept))


RULES = [
    Rule(
        "torch.nn.Module",
        "",
        "nn.Cell()",
        native="nn.Cell",
        trap="A new Cell is not in training mode, and its method is `construct`.",
        samples=(
            _OWN + "        self.fc = nn.Linear(2, 3)\n    def forward(self, a):\n        return self.fc(a)\n"
            "same(Net())(x(4, 2))",
            "holder = nn.Module()\nholder.fc = nn.Linear(2, 3)\n"
            "isinstance(holder, nn.Module), list(holder.state_dict())",
        ),
    ),
    Rule(
        "torch.nn.Parameter",
        "data=None, requires_grad=True",
        _parameter,
        returns=PARAMETER,
        runtime="new_parameter",
        native="ms.Parameter",
        trap="`ms.Parameter(a * 2)` passes its gradient on to `a`, and gets none itself.",
        samples=(
            "p = nn.Parameter(0.5 * torch.ones(2, 3))\n(p * p).sum().backward()\np.grad, isinstance(p, nn.Parameter)",
            "a = nn.Parameter(torch.ones(2))\np = nn.Parameter(a * 2)\n(p * p).sum().backward()\np.grad, a.grad",
            "p = nn.Parameter(torch.ones(1, 3).expand(2, 3).t())\n(p * p).sum().backward()\np.grad",
            "nn.Parameter(torch.arange(3), False), nn.Parameter(data=torch.ones(2), requires_grad=False).requires_grad",
            "nn.Parameter().shape",
            "p = nn.Parameter(torch.ones(2, requires_grad=True))\n(p * p).sum().backward()\np.grad",
            "p = nn.Parameter(torch.eye(2, **opaque({'requires_grad': True})) * 2)\np.sum().backward()\np.grad",
            "p = nn.Parameter(torch.ones(2).fill_(x(2)[0]))\n(p * p).sum().backward()\np.grad",
            "def zeros(n): return x(n) * 0\np = nn.Parameter(zeros(2))\np.sum().backward()\np.grad",
            "a = torch.zeros(2)\np, q = nn.Parameter(a), nn.Parameter(a)\nnn.init.ones_(a)\np.detach(), q.detach()",
        ),
    ),
    Rule(
        "Module.train",
        "self, mode=True",
        _train("{mode?}"),
        returns=_receiver,
        trap="`set_train` sets a flag on every child without calling the children's own `set_train`.",
        samples=(
            _NET + "net.train(False)(x(4, 2)), net.train()(x(4, 2)), net.train(mode=False)[1].training",
            _FROZEN + "[m.training for m in net.train().modules()]",
        ),
    ),
    Rule(
        "Module.eval",
        "self",
        _train("False"),
        returns=_receiver,
        samples=(_NET + "net.eval()(x(4, 2))", _FROZEN + "[m.training for m in net.train().eval().modules()]"),
    ),
    Rule(
        "Module.training",
        form=SAME,
        returns=BOOL,
        store=_set_mode,
        samples=(
            _NET + "net[1].training, net.eval()[1].training",
            "[m.training for m in nn.Sequential(nn.Linear(1, 1), nn.ReLU(), nn.Dropout()).modules()]",
            "norm = same(nn.BatchNorm3d(2))\nnorm.training = False\nnorm(x(2, 2, 1, 2, 2))",
        ),
    ),
    Rule(
        "Module.add_module",
        "self, name, module",
        _add_module,
        returns=NONE,
        aliases=("Module.register_module",),
        runtime="add_module",
        trap="A SequentialCell never calls a child that was added with `insert_child_to_cell` or `setattr`.",
        samples=(
            _NET + "net.add_module('last layer', nn.Tanh())\nnet.add_module('1', module=nn.ReLU())\nnet(x(4, 2))",
            _OWN + "        self.add_module('fc', nn.Linear(2, 3))\n        self.add_module('cells', nn.Linear(2, 1))\n"
            "dict(same(Net()).state_dict())",
        ),
    ),
    Rule(
        "Module.register_parameter",
        "self, name, param",
        _register_parameter,
        returns=NONE,
        runtime="register_parameter",
        samples=(
            _OWN + "        self.register_parameter('w', nn.Parameter(torch.ones(2)))\n"
            "        self.register_parameter('b', None)\nNet().b, dict(Net().named_parameters())",
            "fc = same(nn.Linear(2, 3, bias=False))\nfc.register_parameter('bias', param=nn.Parameter(torch.ones(3)))\n"
            "fc(x(4, 2))",
        ),
    ),
    Rule(
        "Module.register_buffer",
        "self, name, tensor, persistent=True",
        _register_buffer,
        returns=NONE,
        runtime="register_buffer",
        trap="A Cell does not allow assignment to a buffer, and a deep copy shares its buffers with the original.",
        samples=(
            _OWN + "        self.register_buffer('a', torch.ones(2))\n        self.register_buffer('b', None)\n"
            "        self.register_buffer('c', tensor=torch.zeros(1), persistent=False)\n"
            "Net().c, dict(Net().state_dict())",
            _NET + "net[1].register_buffer('running_mean', torch.ones(3))\nnet.eval()(x(4, 2))",
        ),
    ),
    Rule(
        "Module._modules",
        form=_children_table,
        returns=dict_of(MODULE),
        samples=(_NET + "net._modules['1'] = nn.Tanh()\nlist(net._modules.keys()), net(x(4, 2))",),
    ),
    Rule(
        "Module._parameters",
        form="ms_support.parameter_table({self})",
        returns=dict_of(PARAMETER),
        samples=(
            _NET + "list(net[1]._parameters.items())",
            _NET + "net[0]._parameters['weight'] = net[0].weight * 2\nnet[0](x(4, 2))",
        ),
    ),
    Rule(
        "Module._buffers",
        form="ms_support.buffer_table({self})",
        returns=dict_of(VIEW),
        samples=(_NET + "net[1]._buffers['running_var'] = torch.ones(3) * 2\nlist(net[1]._buffers.items())",),
    ),
    Rule("Module._get_name", "self", "ms_support.class_name(type({self}))", STR, samples=(_NET + "net._get_name()",)),
    Rule(
        "Module.to",
        "self, *args, **kwargs",
        _to,
        returns=_receiver,
        runtime="module_to",
        samples=(
            _NET + "net.to('cpu')\nnet.to(device=torch.device('cpu'), non_blocking=True)(x(4, 2))",
            _NET + "net.to(opaque(torch.float64))[0].weight, net.to('cpu', dtype=torch.float32)[1].running_var",
        ),
    ),
    Rule("Module.cpu", "self", _stays, returns=_receiver, samples=(_NET + "net.cpu()\nnet.cpu()(x(4, 2))",)),
    Rule(
        "Module.cuda",
        "self, device=None",
        _stays,
        returns=_receiver,
        aliases=("Module.xpu", "Module.npu"),
        samples=(_NET + "(net.cuda(0) if torch.cuda.is_available() else net)(x(4, 2))",),
    ),
    _precision("float", "float32"),
    _precision("double", "float64"),
    _precision("half", "float16"),
    _precision("bfloat16", "bfloat16"),
    Rule(
        "Module.type",
        "self, dst_type",
        "ms_support.cast_tensors({self}, ms_support.as_dtype({dst_type}))",
        returns=_receiver,
        samples=(
            "same(nn.Linear(2, 3)).type(torch.float64).weight",
            "same(nn.Linear(2, 3)).type(torch.DoubleTensor).bias",
            _NET + "net.register_buffer('order', torch.arange(2))\nlist(net.type(torch.float64).buffers())",
        ),
    ),
    Rule("Module.share_memory", remedy="Processes can't share a Cell. Train with `msrun`, or send state dictionaries."),
    Rule(
        "Module.to_empty",
        "self, *, device, recurse=True",
        RUNTIME,
        returns=_receiver,
        runtime="to_empty",
        samples=(
            "with torch.device('meta'):\n    net = nn.Linear(2, 3)\nbefore = net.weight.device.type\n"
            "before, same(net.to_empty(device='cpu'))(x(4, 2)), net.weight.is_meta",
        ),
    ),
    Rule(
        "Module.reset_parameters",
        "self",
        lambda call: SAME if is_own_class(call["self"]) else RUNTIME,
        returns=NONE,
        runtime="reset_parameters",
        samples=(
            _NET + "net[1].reset_parameters()\ndict(net[1].state_dict())",
            "fc = nn.Linear(400, 50)\nnn.init.zeros_(fc.weight)\nfc.reset_parameters()\n"
            "bool(0.049 < fc.weight.max() <= 0.0501)",
        ),
    ),
    Rule(
        "Module.reset_running_stats",
        "self",
        RUNTIME,
        returns=NONE,
        runtime="reset_running_stats",
        samples=(_NET + "net(x(4, 2))\nnet[1].reset_running_stats()\ndict(net[1].state_dict())",),
    ),
    Rule("torch.nn.UninitializedParameter", remedy="Create the parameter once its shape is known."),
    Rule(
        "torch.nn.Buffer",
        "data=None, *, persistent=True",
        _buffer,
        returns=BUFFER,
        runtime="new_buffer",
        samples=(
            _OWN + "        self.a = nn.Buffer(torch.ones(2))\n"
            "        self.b = nn.Buffer(torch.ones(1), persistent=False)\n"
            "net = Net()\nnet.a = net.a * 2\ndict(net.state_dict()), list(net.named_buffers())",
        ),
    ),
]
