"""Tensors that depend on sizes at most. A recipe lets PyTorch compute one, if a rule needs to know its values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from ._graph import TYPES, Node, Table, Word

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclass(eq=False)
class Recipe:
    operator: Any
    arguments: Any  # positional and named, with a Recipe for each tensor
    output: int = 0
    symbols: frozenset[Any] = frozenset()

    @staticmethod
    def known(tensor: torch.Tensor) -> "Recipe":
        return Recipe(lambda: tensor.detach().cpu(), ((), {}))

    def operands(self) -> list["Recipe"]:
        return [leaf for leaf in pytree.tree_leaves(self.arguments) if isinstance(leaf, Recipe)]

    def evaluate(self, sizes: Mapping[Any, int]) -> Any:
        values: dict[Recipe, Any] = {}

        def value_of(leaf: Any) -> Any:
            if isinstance(leaf, SYMBOLIC):
                return leaf.node.pytype(leaf.node.expr.xreplace(sizes))
            return values[leaf] if isinstance(leaf, Recipe) else leaf

        pending = [self]
        with _disable_current_modes():
            while pending:
                if missing := [operand for operand in pending[-1].operands() if operand not in values]:
                    pending += missing
                elif (recipe := pending.pop()) not in values:
                    args, kwargs = pytree.tree_map(value_of, recipe.arguments)
                    values[recipe] = pytree.tree_leaves(recipe.operator(*args, **kwargs))[recipe.output]
        return values[self]


def symbols_in(arguments: Any) -> frozenset[Any]:
    leaves = pytree.tree_leaves(arguments)
    found = [leaf.node.expr.free_symbols for leaf in leaves if isinstance(leaf, SYMBOLIC)]
    return frozenset().union(*found, *(leaf.symbols for leaf in leaves if isinstance(leaf, Recipe)))


class Tables:
    """Spells constants, and keeps one table for all that have the same values."""

    def __init__(self) -> None:
        self._tables: dict[tuple[object, bytes], Table] = {}

    def spell(self, tensor: torch.Tensor, name: str) -> list[Node]:
        """The last node has the value."""
        with _disable_current_modes():
            values, shape = tensor.detach().cpu().flatten(), [*tensor.shape]
            values = values.float() if values.is_floating_point() else values
            first, word = values[0].item(), Word(TYPES[values.dtype])
            if bool((values == first).all()) and (values.is_floating_point() or abs(first) <= 2**24):
                nodes, made = [filled(first, shape)], torch.float32
            elif torch.equal(values.double(), torch.arange(len(values), dtype=torch.float64)):
                nodes, made = [Node("nn_arange", [len(values)])], torch.int32
                nodes += [Node("nn_reshape", [nodes[0], *shape])] * (len(shape) != 1)
            else:
                table = self._tables.setdefault((values.dtype, values.numpy().tobytes()), Table(name, values))
                return [Node("nn_constant", [table, word, *shape])]
        return nodes + [Node("nn_cast", [nodes[-1], word])] * (made != values.dtype)


def filled(value: float, shape: list[Any]) -> Node:
    if str(float(value)) in ("0.0", "1.0"):
        return Node("nn_ones" if value else "nn_zeros", shape)
    return Node("nn_full", [value, *shape])
