"""Spells each size that varies as a dimension of a tensor nearby, so that a helper needs no argument for it."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ._errors import ConversionError
from ._graph import Argument, Function, ModuleCall, Node, Site, Size
from ._ports import Extent, Port

ARITHMETIC = {
    "Add": "nn_add",
    "Mul": "nn_mul",
    "FloorDiv": "nn_floor_divide",
    "CleanDiv": "nn_floor_divide",
    "Mod": "nn_remainder",
    "PythonMod": "nn_remainder",
    "IntTrueDiv": "nn_div",
    "FloatTrueDiv": "nn_div",
    "Pow": "nn_pow",
    "PowByNatural": "nn_pow",
    "FloatPow": "nn_pow",
    "Max": "nn_maximum",
    "Min": "nn_minimum",
    "OpaqueUnaryFn_sqrt": "nn_sqrt",
    "OpaqueUnaryFn_log": "nn_log",
    "FloorToInt": "nn_floor",
    "CeilToInt": "nn_ceil",
    "TruncToInt": "nn_trunc",
}
ON_DIMS = {"Add": "nn_dim_add", "Mul": "nn_dim_mul"}


class Speller:
    def __init__(self, function: Function) -> None:
        self.nodes: list[Node] = []
        self._dims: dict[object, Node] = {}
        # For each call of a module, the first tensor that it saw with each size.
        self._holders: dict[object, dict[Any, tuple[Node, int]]] = defaultdict(dict)
        for parameter in function.parameters:
            self._note(parameter, Site())
        places = {node: place for place, node in enumerate(function.nodes)}
        starts: dict[object, int] = {}
        for place, node in enumerate(function.nodes):  # a module's own inputs come first
            for calls in (node.site.calls[: depth + 1] for depth in range(len(node.site.calls))):
                start = starts.setdefault(calls, place)
                for operand in (operand for operand in node.operands() if places.get(operand, -1) < start):
                    self._hold(operand, calls)

    def _hold(self, tensor: Node, calls: tuple[ModuleCall, ...]) -> None:
        for dim, size in enumerate(tensor.shape or ()):
            if not isinstance(size, int):
                self._holders[calls, tensor.mode].setdefault(size, (tensor, dim))

    def _note(self, tensor: Node, site: Site) -> None:
        for depth in range(len(site.calls) + 1):
            self._hold(tensor, site.calls[:depth])

    def add(self, node: Node) -> None:
        for operand in node.operands():
            self._note(operand, node.site)
        node.rewrite(lambda leaf: self._spell(leaf.formula, node) if isinstance(leaf, Size) else leaf)
        self._note(node, node.site)
        self.nodes.append(node)

    def _made(self, user: Node, function: str, *arguments: Argument) -> Node:
        identity = function, arguments, user.site.calls, user.mode
        if identity not in self._dims:
            is_dim, site = function.startswith("nn_dim_"), Site(user.site.calls, target="size")
            c_type = "nn_dim" if is_dim else "nn_tensor"
            self._dims[identity] = Node(function, [*arguments], type=c_type, site=site, mode=user.mode)
            self.nodes.append(self._dims[identity])
        return self._dims[identity]

    def _spell(self, formula: Any, user: Node) -> Argument:
        if formula.is_number:
            return int(formula) if formula.is_Integer else float(formula)
        for depth in reversed(range(len(user.site.calls) + 1)):
            holders = self._holders[user.site.calls[:depth], user.mode] | self._holders[user.site.calls[:depth], None]
            if formula in holders:
                return self._made(user, "nn_dim_of", *holders[formula])
            if type(formula).__name__ == "Mul" and all(part.is_Integer or part in holders for part in formula.args):
                break  # a tensor from further out would become an argument of the helper
        kind, operands = type(formula).__name__, [self._spell(operand, user) for operand in formula.args]
        if kind in ON_DIMS:
            operands.sort(key=lambda operand: not isinstance(operand, Node))
        if kind in ON_DIMS and all(isinstance(a, int) or getattr(a, "type", "") == "nn_dim" for a in operands):
            return functools.reduce(functools.partial(self._made, user, ON_DIMS[kind]), operands)
        if kind == "ToFloat":
            return self._made(user, "nn_mul", operands[0], 1.0)
        if kind not in ARITHMETIC:
            raise ConversionError(f"{user.site}: it computes with a size that varies, by {kind}")
        if len(operands) == 1:
            return self._made(user, ARITHMETIC[kind], *operands)
        return functools.reduce(functools.partial(self._made, user, ARITHMETIC[kind]), operands)


def lower_bounds(function: Function, ports: Sequence[Port]) -> list[Node]:
    """No size may be 0, so a subtraction makes the artifact refuse sizes below the least that was traced for."""
    bounds = {
        size: Node("nn_dim_of", [parameter, dim], type="nn_dim")
        for parameter, port in zip(function.parameters, ports, strict=False)
        for dim, size in enumerate(port.shape)
        if isinstance(size, Extent) and size.least > 1
    }
    return [
        node for size, dim in bounds.items() for node in (dim, Node("nn_dim_add", [dim, 1 - size.least], type="void"))
    ]


def spell_sizes(function: Function) -> None:
    speller = Speller(function)
    for node in function.nodes:
        speller.add(node)
    function.nodes = speller.nodes
