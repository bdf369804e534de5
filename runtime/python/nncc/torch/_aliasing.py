"""PyTorch's views share memory, and the model language's tensors are values. A write to a view is thus carried back to
the tensor that owns the memory, and other views of that are taken again when they are next read."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._constants import Recipe
from ._graph import Node
from ._variables import Variable

KEEP_ORDER = """alias contiguous detach dropout expand expand_as flatten ravel reshape reshape_as squeeze to type_as
unflatten unsqueeze view view_as _unsafe_view"""


@dataclass(frozen=True)
class Value:
    node: Node
    recipe: Recipe | None = None
    needs_detach: bool = False  # it was made under no_grad, from something that has a gradient
    folded: bool = False  # the node is a table, in place of the calls that computed it


@dataclass(frozen=True)
class View:
    parent: "Cell"
    operator: Any
    args: tuple[Any, ...]  # after the parent
    kwargs: dict[str, Any]
    output: int

    def of(self, tensor: torch.Tensor) -> torch.Tensor:
        return pytree.tree_leaves(self.operator(tensor, *self.args, **self.kwargs))[self.output]

    def written(self, part: torch.Tensor) -> torch.Tensor:
        """The parent, with this view of it replaced."""
        whole, name = self.parent.tensor, self.operator.overloadpacket.__name__
        if name in KEEP_ORDER.split():
            return part.reshape(whole.shape)
        if name in ("transpose", "t"):
            return self.of(part)
        if name == "permute":
            return part.permute(sorted(range(part.dim()), key=lambda dim: self.args[0][dim] % part.dim()))
        if name in ("slice", "select"):
            return getattr(torch, f"{name}_scatter")(whole, part, *self.args, **self.kwargs)
        places = self.of(torch.arange(whole.numel()).reshape(whole.shape))
        return whole.flatten().index_copy(0, places.flatten(), part.flatten()).reshape(whole.shape)


@dataclass(eq=False)
class Cell:
    """What one of PyTorch's tensors holds now."""

    tensor: torch.Tensor
    value: Value | None = None  # None if it is made anew for each use, as a variable's is
    variable: Variable | None = None
    constant: tuple[str, torch.Tensor] | None = None  # a tensor of the module that is not in its state_dict
    view: View | None = None
    version: int = 0  # how often the owner had been written when the value was made

    @property
    def owner(self) -> "Cell":
        return self.view.parent.owner if self.view else self


def shares_memory(a: Any, b: Any) -> bool:
    both = isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor)
    return both and a.untyped_storage()._cdata == b.untyped_storage()._cdata
