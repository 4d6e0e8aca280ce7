"""`torch.utils._pytree`: nested containers as lists of leaves."""

from __future__ import annotations

import ast

from ..analysis.values import BOOL, FOREIGN, NONE, UNKNOWN, Kind, Value
from .model import RUNTIME, Call, Rule

_PACKAGE = "torch.utils._pytree"
_TREE = """import collections
import torch.utils._pytree as pytree
Pair = collections.namedtuple("Pair", "left right")
class Own(list): pass
tree = {"b": [x(2), None, ()], "a": Pair(1, collections.OrderedDict(z=2.0, y="s")), "c": Own([3])}
"""
_REGISTERED = """class Box:
    def __init__(self, *items): self.items = items
pytree.{}(Box, lambda box: (list(box.items), None), lambda items, _: Box(*items), serialized_type_name="a.Box")
pytree.tree_map(lambda leaf: leaf * 2, [Box(x(2), [1])])[0].items"""
_REGISTERS = "cls, flatten_fn, unflatten_fn, **options"
_TRAP = "A shape is a tuple in a port, so it is flattened. PyTorch treats it as a leaf."


def _rule(name: str, signature: str, *samples: str, runtime: str = "", returns: Value = UNKNOWN) -> Rule:
    texts = tuple(_TREE + sample for sample in samples)
    trap = _TRAP * (name == "tree_flatten")
    return Rule(f"{_PACKAGE}.{name}", signature, RUNTIME, returns, runtime=runtime or name, trap=trap, samples=texts)


def _map_only(call: Call) -> str:
    """The first argument is a class to test for, which a constructor in its place would not be."""
    kinds = call["kinds"].node
    if kinds and call.scope and isinstance(kinds, (ast.Name, ast.Attribute)):
        if call.value_of(kinds).api == "torch.Tensor" and not call.value_of(kinds).is_a(Kind.TENSOR):
            call.consume("kinds")
            return "ms_support.tree_map_only(ms.Tensor, {func}, {tree}, is_leaf={is_leaf?})"
    return RUNTIME


RULES = [
    _rule(
        "tree_flatten",
        "tree, is_leaf=None",
        "leaves, spec = pytree.tree_flatten(tree)\nleaves, spec.num_leaves, spec.num_nodes, spec.context",
        "pytree.tree_flatten(tree, is_leaf=lambda node: isinstance(node, list))[0]",
    ),
    _rule(
        "tree_unflatten",
        "leaves, treespec",
        "again = pytree.tree_unflatten(*pytree.tree_flatten(tree))\nagain, type(again['a'].right).__name__",
        "nested = collections.defaultdict(list, a=collections.deque([1, 2], 3))\n"
        "again = pytree.tree_unflatten(iter('ab'), pytree.tree_structure(nested))\n"
        "list(again['a']), again['a'].maxlen, again['new']",
    ),
    _rule("tree_leaves", "tree, is_leaf=None", "pytree.tree_leaves(tree)"),
    _rule(
        "tree_structure",
        "tree, is_leaf=None",
        "[pytree.tree_structure(other) == pytree.tree_structure([1, 2]) for other in ([3, 4], (1, 2), [1, [2]])]",
        returns=FOREIGN,
    ),
    _rule(
        "tree_map",
        "func, tree, *rests, is_leaf=None",
        "pytree.tree_map(lambda leaf: leaf is None, tree)",
        "pytree.tree_map(lambda a, b: a * b, {'a': x(2), 'b': [2]}, {'b': [[1]], 'a': 3})",
        "refused = []\nfor other in ([1], (1, 2), {}):\n    try:\n        pytree.tree_map(max, [1, 2], other)\n"
        "    except ValueError:\n        refused.append(other)\nrefused",
    ),
    Rule(
        f"{_PACKAGE}.tree_map_only",
        "kinds, func, tree, is_leaf=None",
        _map_only,
        UNKNOWN,
        runtime="tree_map_only",
        samples=tuple(
            _TREE + f"pytree.tree_map_only({kinds}, lambda leaf: leaf * 2, tree)"
            for kinds in ("torch.Tensor", "(int, str)", "int | float", "torch.is_tensor")
        ),
    ),
    _rule("tree_is_leaf", "tree, is_leaf=None", "[pytree.tree_is_leaf(v) for v in tree.values()]", returns=BOOL),
    _rule("_is_leaf", "tree, is_leaf=None", "pytree._is_leaf(tree)", runtime="tree_is_leaf", returns=BOOL),
    _rule("register_pytree_node", _REGISTERS, _REGISTERED.format("register_pytree_node"), returns=NONE),
    _rule(
        "_register_pytree_node",
        _REGISTERS,
        _REGISTERED.format("_register_pytree_node"),
        runtime="replace_pytree_node",
        returns=NONE,
    ),
    _rule(
        "_get_node_type",
        "tree",
        "[pytree._get_node_type(node).__name__ for node in tree.values()]",
        runtime="tree_node_type",
    ),
    *(
        _rule(name, "obj", f"[pytree.{name}(v) for v in tree.values()]", runtime="is_namedtuple_instance", returns=BOOL)
        for name in ("is_namedtuple_instance", "_is_namedtuple_instance")
    ),
    _rule("_dict_flatten", "d", "pytree._dict_flatten(tree)", runtime="flatten_dict"),
    _rule("_dict_unflatten", "values, context", "pytree._dict_unflatten([1, 2], 'ba')", runtime="unflatten_dict"),
    _rule(
        "_dict_flatten_with_keys",
        "d",
        "pairs, keys = pytree._dict_flatten_with_keys(tree)\nkeys, [(str(k), k.get(tree), v) for k, v in pairs]",
        runtime="flatten_dict_with_keys",
    ),
    _rule("MappingKey", "key", "pytree.MappingKey('c').get(tree)", returns=FOREIGN),
    _rule("LeafSpec", "", "pytree.LeafSpec().is_leaf(), pytree.tree_unflatten([1], pytree.LeafSpec())"),
    _rule(
        "TreeSpec",
        "type, context, children_specs",
        "spec = pytree.TreeSpec(dict, ['a', 'b'], [pytree.LeafSpec(), pytree.tree_structure([1, 2])])\n"
        "spec.unflatten(range(3)), spec.num_children, spec.child(1).type is list, len(spec.children())",
        returns=FOREIGN,
    ),
    Rule(
        f"{_PACKAGE}.SUPPORTED_NODES",
        form="ms_support.TREE_NODES",
        returns=UNKNOWN,
        samples=(_TREE + "pytree.SUPPORTED_NODES[dict].flatten_fn(tree), Own in pytree.SUPPORTED_NODES",),
    ),
    *(
        Rule(
            f"{_PACKAGE}.{name}",
            form="ms_support.Typing.Any",
            returns=UNKNOWN,
            samples=(f"import typing\nfrom {_PACKAGE} import {name}\n{name} is typing.Any",),
        )
        for name in ("PyTree", "Context")
    ),
    Rule(f"{_PACKAGE}.*", remedy="`tree_flatten`, `tree_unflatten` and `tree_map` convert."),
]
