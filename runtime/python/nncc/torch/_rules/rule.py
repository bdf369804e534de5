"""What a rule is given, and what it may answer.

A rule takes an Operation and then the operator's arguments. For each result it answers with a Call, or with a tensor
that it composed from other operators, or with None if only a use of that result is to be refused.
NotImplemented leaves the operator to PyTorch's decomposition."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor

from .._graph import Dims, Key, Node
from .._tensors import Tensors, formula
from .._variables import Variable

Answer = Any
Rule = TypeVar("Rule", bound=Callable[..., Answer])
RULES: dict[Any, Callable[..., Answer]] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    """Registers a rule for operators such as `add`, overloads such as `max.dim`, or primitives: `prims::iota`."""

    def register(function: Rule) -> Rule:
        for name in names.split():
            namespace, _, name = name.rpartition("::")  # noqa: PLW2901
            packet, _, overload = name.partition(".")
            operator = getattr(getattr(torch.ops, namespace or "aten"), packet)
            RULES[getattr(operator, overload) if overload else operator] = function
        return function

    return register


class Call:
    """A call of the model language. An option that is None is left out."""

    def __init__(self, function: str, /, *arguments: Any, **options: Any) -> None:
        self.function, self.arguments, self.options = function, arguments, options
        self.type = "nn_tensor"
        self.gives: torch.dtype | None = None
        self.shape: tuple[Any, ...] | None = None
        self.variables: Sequence[Variable] = ()
        self.assigns: Sequence[Variable] = ()

    def giving(self, dtype: torch.dtype) -> "Call":
        """Says what the call's type is, where PyTorch's may differ."""
        self.gives = dtype
        return self

    def members(self, c_type: str, *names: str) -> list["Call"]:
        self.type = c_type
        return [
            Call(f".{name}", self).giving(torch.int32) if name == "indices" else Call(f".{name}", self)
            for name in names
        ]


@dataclass(frozen=True)
class Option:
    value: Any
    default: Any


@dataclass(frozen=True, eq=False)
class Index:
    """A tensor that is used as an index, and so need not be widened to PyTorch's int64 first."""

    SOURCES: ClassVar = ("nn_arange", "nn_argmax", "nn_argmin", "nn_argsort", "nn_categorical", ".indices")
    tensor: Tensor


@dataclass(frozen=True)
class Operation:
    operator: Any
    out: Any  # the results that PyTorch gives, without their values
    tensors: Tensors
    trials: Callable[[frozenset[Any]], list[dict[Any, int]]]

    @property
    def name(self) -> str:
        return str(self.operator.overloadpacket.__name__)

    @property
    def stream(self) -> Key:
        """Each module draws from a random stream of its own."""
        calls = self.tensors.site.calls
        return Key(calls[-1].path if calls else "random")

    def producer(self, tensor: Tensor) -> Node:
        return self.tensors.node(tensor)

    def always(self, tensor: Tensor, holds: Callable[[Tensor], Any]) -> bool:
        """Whether the tensor is a constant, whose values pass this test at the sizes that are tried."""
        recipe = self.tensors.recipe(tensor)
        with torch.utils._python_dispatch._disable_current_modes():
            return recipe is not None and all(bool(holds(recipe.evaluate(at))) for at in self.trials(recipe.symbols))

    def variable(self, tensor: Tensor) -> Variable | None:
        """The variable whose present value this is, also after `.contiguous()` and the like."""
        cell = self.tensors.cell(tensor)
        value, owner = cell.value, cell.owner
        is_whole = value is None or (value.node.function in ("nn_param", "nn_state") and not value.needs_detach)
        return owner.variable if is_whole and owner.value is None else None

    def layer(self, function: str, members: dict[str, Tensor | None], *arguments: Any, **options: Any) -> Call | None:
        """The call of a named layer, if these tensors are the variables that it would define."""
        variables = {name: self.variable(tensor) for name, tensor in members.items() if tensor is not None}
        found = [variable for variable in variables.values() if variable]
        prefix = found[0].key.rpartition(".")[0] if found else ""
        wanted = [(f"{prefix}.{name}", not name.startswith("running_")) for name in variables]
        if not prefix or [(variable.key, variable.is_parameter) for variable in found] != wanted:
            return None
        if found[0].tied_keys and self.stream.text not in (prefix, prefix.rpartition(".")[0]):
            return None  # the layer would have the name of another module
        call = Call(function, Key(prefix), *arguments, **options)
        call.variables = found
        return call


def numbers(values: Any) -> Any:
    """One number if it serves for every dimension."""
    values = [values] if isinstance(values, int) else [*map(formula, values)]
    return values[0] if len(set(values)) == 1 else Dims(tuple(values))


def is_fixed(*sizes: Any) -> bool:
    return all(isinstance(formula(size), int) for size in sizes)


def is_one(size: Any) -> bool:
    return bool(formula(size) == 1)


def cast(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    return x if dtype in (None, x.dtype) else x.to(dtype)
