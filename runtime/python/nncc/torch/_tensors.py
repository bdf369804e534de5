"""Keeps track of the node that each fake tensor stands for, through views, writes and no_grad."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from ._aliasing import Cell, Value
from ._constants import SYMBOLIC, Recipe, Tables
from ._errors import Unsupported
from ._graph import MAX_RANK, TYPES, Key, Node, Site
from ._variables import Variables

MOST_FOLDED = 1 << 18  # elements of a constant that is written out although calls could compute it


def formula(size: Any) -> Any:
    """A number, unless the size varies."""
    if not isinstance(size, SYMBOLIC):
        return size
    return size.node.expr if size.node.expr.free_symbols else size.node.pytype(size.node.expr)


def shape_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tuple(map(formula, tensor.shape))


def unfit(tensor: torch.Tensor) -> str:
    """Why the model language has no such tensor."""
    if tensor.dtype not in TYPES or tensor.layout != torch.strided:
        return f"it works on {tensor.dtype if tensor.layout == torch.strided else tensor.layout}"
    if 0 in shape_of(tensor):
        return "it works on an empty tensor"
    return f"it has more than {MAX_RANK} dimensions" * (tensor.dim() > MAX_RANK)


class Tensors:
    def __init__(self, variables: Variables, tables: Tables) -> None:
        self.variables = variables
        self.nodes: list[Node] = []
        self.site = Site()
        self.grad_enabled = True
        self._tables = tables
        self._cells: dict[int, Cell] = {}

    def add(self, node: Node) -> Node:
        operands = list(node.operands())
        node.site = self.site
        node.tainted = bool(node.problem) or any(operand.tainted for operand in operands)
        node.differentiable = node.function != "nn_detach" and any(operand.differentiable for operand in operands)
        self.nodes.append(node)
        return node

    def add_all(self, nodes: Sequence[Node], like: torch.Tensor) -> Node:
        nodes[-1].shape, nodes[-1].dtype = shape_of(like), like.dtype
        return [*map(self.add, nodes)][-1]

    def cell(self, tensor: torch.Tensor) -> Cell:
        if id(tensor) not in self._cells:  # a decomposition made it with torch.tensor
            self.bind(Cell(tensor, constant=("table", getattr(tensor, "constant", tensor))))
        return self._cells[id(tensor)]

    def bind(self, cell: Cell) -> torch.Tensor:
        cell.version = cell.owner.version
        self._cells[id(cell.tensor)] = cell
        return cell.tensor

    def constant(self, values: torch.Tensor, name: str = "table") -> Value:
        """A float64 constant is rounded only here, so what is computed from its recipe is exact."""
        problem = "" if values.is_floating_point() and values.numel() else unfit(values)
        nodes = [Node("", problem=problem)] if problem else self._tables.spell(values, name)
        return Value(self.add_all(nodes, values), Recipe.known(values))

    def value(self, tensor: torch.Tensor) -> Value:
        cell = self.cell(tensor)
        if cell.view and cell.version != cell.owner.version:
            again = self.value(cell.view.of(cell.view.parent.tensor))
            cell.value, cell.version = again, cell.owner.version
        if cell.value:
            return cell.value
        if cell.constant:
            return self.constant(cell.constant[1], cell.constant[0])
        assert cell.variable
        node = self.add_all(cell.variable.definition(), tensor)
        node.differentiable = cell.variable.is_parameter
        return Value(node)

    def recipe(self, tensor: torch.Tensor) -> Recipe | None:
        return None if self.cell(tensor).variable and not self.cell(tensor).value else self.value(tensor).recipe

    def node(self, tensor: torch.Tensor) -> Node:
        value = self.value(tensor)
        if value.needs_detach and self.grad_enabled:
            value = self.cell(tensor).value = Value(self.add_all([Node("nn_detach", [value.node])], tensor))
        return value.node

    def result(self, node: Node) -> Value:
        return Value(node, needs_detach=node.differentiable and not self.grad_enabled)

    def remember(self, tensor: torch.Tensor, recipe: Recipe, fold: bool) -> None:
        """Notes how a constant is made. Its values replace calls that cannot be converted, or if `fold` says so."""
        cell, value = self.cell(tensor), self.value(tensor)
        fold = not recipe.symbols and (value.node.tainted or (fold and tensor.numel() <= MOST_FOLDED))
        if fold:
            value = self.constant(recipe.evaluate({}), self.site.target or "table")
        cell.value = dataclasses.replace(value, recipe=recipe, folded=fold)

    def write(self, tensor: torch.Tensor, new: torch.Tensor) -> None:
        cell, value = self.cell(tensor), self.value(new)
        if cell.view:
            whole = cell.view.written(new)
            if recipe := self.recipe(whole):
                self.remember(whole, recipe, fold=True)
            self.write(cell.view.parent.tensor, whole)
            cell.value, cell.version = value, cell.owner.version
            return
        if cell.constant:
            raise Unsupported(
                f"it changes {cell.constant[0]}, which is not in the state_dict; make it a persistent buffer"
            )
        cell.value, cell.version = value, cell.version + 1
        if variable := cell.variable:
            variable.is_assigned = True
            self.add(Node("nn_assign", [Key(variable.key), value.node], type="void", assigns=frozenset([variable.key])))
            if variable.is_parameter or value.needs_detach or not value.node.differentiable:
                cell.value = None
