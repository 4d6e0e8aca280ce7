"""Apply the pairs of a mapping file."""

from __future__ import annotations

from typing import Any

from . import cells as view
from .links import Link
from .pairing import Pairing


class BadMapping(Exception):
    """The mapping file does not fit the programs."""


class Mapping:
    def __init__(self, pairing: Pairing, pairs: dict[str, list[str]]) -> None:
        self._pairing = pairing
        #: The pairs whose cells the port has not made yet.
        self.waiting = dict(pairs)

    def apply(self) -> None:
        pairing = self._pairing
        if not self.waiting:
            return
        layers = {f"{layer['label']}.{layer['path']}".rstrip("."): n for n, layer in enumerate(pairing.layers)}
        owned = [(n, tensor) for n, tensor in enumerate(pairing.tensors) if tensor["layer"] is not None]
        tensors = {f"{pairing.layers[tensor['layer']]['label']}.{tensor['name']}": n for n, tensor in owned}
        cells = {pairing.cells.name(cell): cell for cell in pairing.known}
        for theirs, ours in list(self.waiting.items()):
            layer, tensor = _named(layers, theirs), _named(tensors, theirs)
            if layer is None and tensor is None:
                raise BadMapping(f"the mapping names {theirs}, which the original does not have")
            found = [_named(pairing.named_tensors() if layer is None else cells, name) for name in ours]
            if any(member is None for member in found):
                continue
            if layer is None:
                self._tie(theirs, tensor, found)
            elif len(found) == 1:
                pairing.pair(layer, found[0])
            else:
                for name, number in pairing.layers[layer]["tensors"].items():
                    self._tie(theirs, number, [view.own_tensors(cell).get(name) for cell in found])
            del self.waiting[theirs]

    def _tie(self, name: str, number: int, parts: list[Any]) -> None:
        if any(part is None for part in parts) or not Link(self._pairing.tensors[number]["shape"], parts).is_possible:
            raise BadMapping(f"the mapping pairs {name} with {', '.join(self.waiting[name])}, but their sizes differ")
        self._pairing.tie(number, parts)
        self._pairing.mapped.add(number)


def _named(things: dict[str, Any], name: str) -> Any:
    """The thing with this path, which may leave out the variable in front."""
    found = [path for path in things if path == name] or [path for path in things if path.partition(".")[2] == name]
    found = found or [path for path in things if path.endswith("." + name)]
    if len(found) > 1:
        raise BadMapping(f"the mapping's name {name} may mean {found[0]} or {found[1]}")
    return things[found[0]] if found else None
