"""Nested containers, taken apart into leaves and put together again."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple


class NodeDef(NamedTuple):
    """How a kind of container is taken apart, into `(children, context)`, and rebuilt."""

    type: Any
    flatten_fn: Callable
    unflatten_fn: Callable
    flatten_with_keys_fn: Callable | None = None


@dataclass(frozen=True)
class MappingKey:
    key: Any

    def get(self, mapping: Any) -> Any:
        return mapping[self.key]

    def __str__(self) -> str:
        return f"[{self.key!r}]"


def flatten_dict(d: Any) -> tuple[list, list]:
    return list(d.values()), list(d.keys())


def flatten_dict_with_keys(d: Any) -> tuple[list, list]:
    return [(MappingKey(key), value) for key, value in d.items()], list(d.keys())


def unflatten_dict(values: Iterable, context: Any) -> dict:
    return dict(zip(context, values))


def _node(kind: Any, flatten: Callable, unflatten: Callable) -> tuple[Any, NodeDef]:
    return kind, NodeDef(kind, flatten, unflatten)


#: The kinds of container. Only the very type counts, so an instance of a subclass is a leaf.
TREE_NODES: dict = dict(
    [
        _node(tuple, lambda node: (list(node), None), lambda values, _: tuple(values)),
        _node(list, lambda node: (node, None), lambda values, _: list(values)),
        _node(dict, flatten_dict, unflatten_dict),
        _node(collections.namedtuple, lambda node: (list(node), type(node)), lambda values, kind: kind(*values)),
        _node(collections.OrderedDict, flatten_dict, lambda values, keys: collections.OrderedDict(zip(keys, values))),
        _node(
            collections.defaultdict,
            lambda node: (list(node.values()), [node.default_factory, list(node)]),
            lambda values, context: collections.defaultdict(context[0], zip(context[1], values)),
        ),
        _node(collections.deque, lambda node: (list(node), node.maxlen), collections.deque),
    ]
)


def register_pytree_node(
    cls: type, flatten_fn: Callable, unflatten_fn: Callable, *, flatten_with_keys_fn: Any = None, **for_export: Any
) -> None:
    if cls in TREE_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    replace_pytree_node(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn=flatten_with_keys_fn)


def replace_pytree_node(
    cls: type, flatten_fn: Callable, unflatten_fn: Callable, *, flatten_with_keys_fn: Any = None, **for_export: Any
) -> None:
    TREE_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)


def is_namedtuple_instance(obj: Any) -> bool:
    return isinstance(obj, tuple) and isinstance(getattr(type(obj), "_fields", None), tuple)


def tree_node_type(tree: Any) -> Any:
    return collections.namedtuple if type(tree) not in TREE_NODES and is_namedtuple_instance(tree) else type(tree)


def tree_is_leaf(tree: Any, is_leaf: Callable | None = None) -> bool:
    return bool(is_leaf and is_leaf(tree)) or tree_node_type(tree) not in TREE_NODES


class TreeSpec:
    """The shape of a tree. A leaf has None for its type."""

    def __init__(self, type: Any, context: Any, children_specs: list) -> None:
        self.type, self.context, self.children_specs = type, context, children_specs
        self.num_children = len(children_specs)
        self.num_nodes: int = 1 + sum(child.num_nodes for child in children_specs)
        self.num_leaves: int = 1 if type is None else sum(child.num_leaves for child in children_specs)

    def is_leaf(self) -> bool:
        return self.type is None

    def children(self) -> list:
        return list(self.children_specs)

    def child(self, index: int) -> TreeSpec:
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable) -> Any:
        values = list(leaves)
        if len(values) != self.num_leaves:
            raise ValueError(f"got {len(values)} leaves for a tree of {self.num_leaves}")
        return self._built(iter(values))

    def _built(self, leaves: Any) -> Any:
        if self.is_leaf():
            return next(leaves)
        return TREE_NODES[self.type].unflatten_fn([child._built(leaves) for child in self.children_specs], self.context)

    def flatten_up_to(self, tree: Any) -> list:
        """The parts of `tree` that lie where this shape has leaves. Dictionaries are matched by key."""
        if self.is_leaf():
            return [tree]
        kind, mappings = tree_node_type(tree), (dict, collections.OrderedDict, collections.defaultdict)
        if kind in mappings and self.type in mappings:
            keys = self.context[1] if self.type is collections.defaultdict else self.context
            fits, parts = set(keys) == set(tree), [tree.get(key) for key in keys]
        elif fits := kind is self.type:
            parts, context = TREE_NODES[kind].flatten_fn(tree)
            fits = len(parts) == self.num_children and (kind is collections.deque or context == self.context)
        if not fits:
            raise ValueError(f"this {type(tree).__name__} does not have the shape {self}")
        return [leaf for child, part in zip(self.children_specs, parts) for leaf in child.flatten_up_to(part)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TreeSpec) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))

    def __repr__(self) -> str:
        return "*" if self.is_leaf() else f"TreeSpec({self.type.__name__}, {self.context}, {self.children_specs})"


class LeafSpec(TreeSpec):
    def __init__(self) -> None:
        super().__init__(None, None, [])


def tree_flatten(tree: Any, is_leaf: Callable | None = None) -> tuple[list, TreeSpec]:
    if tree_is_leaf(tree, is_leaf):
        return [tree], LeafSpec()
    kind = tree_node_type(tree)
    children, context = TREE_NODES[kind].flatten_fn(tree)
    parts = [tree_flatten(child, is_leaf) for child in children]
    return [leaf for leaves, _ in parts for leaf in leaves], TreeSpec(kind, context, [spec for _, spec in parts])


def tree_unflatten(leaves: Iterable, treespec: TreeSpec) -> Any:
    return treespec.unflatten(leaves)


def tree_leaves(tree: Any, is_leaf: Callable | None = None) -> list:
    return tree_flatten(tree, is_leaf)[0]


def tree_structure(tree: Any, is_leaf: Callable | None = None) -> TreeSpec:
    return tree_flatten(tree, is_leaf)[1]


def tree_map(func: Callable, tree: Any, *rests: Any, is_leaf: Callable | None = None) -> Any:
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten([func(*row) for row in zip(leaves, *map(spec.flatten_up_to, rests))])


def tree_map_only(kinds: Any, /, func: Callable, tree: Any, is_leaf: Callable | None = None) -> Any:
    """`kinds` is what `isinstance` takes, or a predicate."""
    is_predicate = callable(kinds) and not isinstance(kinds, type)

    def mapped(leaf: Any) -> Any:
        return func(leaf) if (kinds(leaf) if is_predicate else isinstance(leaf, kinds)) else leaf

    return tree_map(mapped, tree, is_leaf=is_leaf)
