"""A network's inputs: their names, their examples, and the sizes that vary."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._errors import ConversionError
from ._graph import MAX_RANK, TYPES
from ._spelling import identifier, string, unused

UNBOUNDED = 4096  # how far a size with no stated limit is tried


@dataclass(frozen=True)
class Extent:
    """A size that each call gives."""

    name: str
    example: int
    most: int
    least: int = 1

    def declaration(self, most: int) -> str:
        call = f"nn_batch({most})" if self.name == "rows" else f"nn_dynamic({string(self.name)}, {most})"
        return f"nn_dim {self.name} = {call};"


@dataclass(frozen=True)
class Port:
    name: str
    example: torch.Tensor
    shape: tuple[int | Extent, ...]

    def declaration(self, fixed: bool = False) -> str:
        sizes = (
            self.example.shape if fixed else [size.name if isinstance(size, Extent) else size for size in self.shape]
        )
        arguments = [string(self.name), TYPES[self.example.dtype], *map(str, sizes)]
        return f"nn_tensor {self.name} = nn_input({', '.join(arguments)});"

    def at(self, sizes: Mapping[Extent, int]) -> torch.Tensor:
        """A copy of the example, cut or repeated to these sizes."""
        tensor = self.example.detach()
        for dim, size in enumerate(self.shape):
            if isinstance(size, Extent) and size in sizes:
                tensor = tensor.index_select(dim, torch.arange(sizes[size], device=tensor.device) % size.example)
        return tensor.clone()


def extents_of(ports: Sequence[Port]) -> list[Extent]:
    return list(dict.fromkeys(size for port in ports for size in port.shape if isinstance(size, Extent)))


def describe(sizes: Mapping[Extent, int]) -> str:
    return " and ".join(f"{extent.name} is {size}" for extent, size in sizes.items())


def tensors_by_name(tree: Any, root: str = "") -> list[tuple[str, torch.Tensor]]:
    """The tensors of nested tuples, lists and dicts, each with a name made from its path."""

    def step(entry: Any) -> str:
        return str(entry.idx) if hasattr(entry, "idx") else f"_{entry.key if hasattr(entry, 'key') else entry.name}"

    named = [("".join(map(step, path)), leaf) for path, leaf in pytree.tree_flatten_with_path(tree)[0]]
    return [(root * (name[:1] != "_") + name, leaf) for name, leaf in named if isinstance(leaf, torch.Tensor)]


def distinct_names(names: Sequence[str], otherwise: str, taken: Sequence[str] = ()) -> list[str]:
    result = list(taken)
    for name in names:
        result.append(unused(identifier(name, otherwise), result))
    return result[len(taken) :]


def argument_names(module: torch.nn.Module, count: int) -> list[str]:
    parameters = inspect.signature(module.forward).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *["x"] * count][:count]


def marked_dims(dynamic_shapes: Any, names: Sequence[str]) -> list[Mapping[int, Any]]:
    """For each input, its dimensions that are marked, from either of torch.export's forms."""
    if isinstance(dynamic_shapes, Mapping):
        if unknown := dynamic_shapes.keys() - set(names):
            raise ConversionError(f"dynamic_shapes names {sorted(unknown)}, but the inputs are {', '.join(names)}")
        dynamic_shapes = [dynamic_shapes.get(name) for name in names]
    if len(dynamic_shapes) > len(names):
        raise ConversionError(f"dynamic_shapes has {len(dynamic_shapes)} entries, for {len(names)} tensors")
    entries = [*dynamic_shapes, *[None] * (len(names) - len(dynamic_shapes))]
    return [entry if isinstance(entry, Mapping) else dict(enumerate(entry or ())) for entry in entries]


def marked_extent(mark: Any, example: int, where: str) -> Extent:
    if not hasattr(mark, "__name__") or hasattr(mark, "root") or not isinstance(mark.max, int):
        raise ConversionError(f'{where} needs a name and a limit of its own, as in Dim("length", max=128)')
    if not max(mark.min, 2) <= example <= mark.max:
        raise ConversionError(f"{where} is {example} in the example, and must be from {max(mark.min, 2)} to {mark.max}")
    return Extent(identifier(mark.__name__, "size"), example, mark.max, max(mark.min, 1))


def batch_extent(tensors: Mapping[str, torch.Tensor], max_rows: int | None) -> Extent:
    counts = {name: len(tensor) if tensor.dim() else None for name, tensor in tensors.items()}
    rows = next(iter(counts.values()))
    if rows is None or set(counts.values()) != {rows}:
        found = ", ".join(f"{name} has {'no dimensions' if n is None else n}" for name, n in counts.items())
        raise ConversionError(f"dimension 0 of every example is the batch, but {found}; or give dynamic=False")
    if max_rows is not None and max_rows < 1:
        raise ConversionError(f"max_rows is {max_rows}, and must be at least 1")
    return Extent("rows", max(rows, 2), max_rows or rows)


def check_example(name: str, tensor: torch.Tensor) -> None:
    if tensor.dtype not in TYPES or not tensor.numel() or tensor.dim() > MAX_RANK:
        kinds = "float32, int32, int64, uint8 or bool"
        raise ConversionError(f"{name} is {tensor.dtype}{list(tensor.shape)}; it must be {kinds}, and not empty")


def make_ports(
    examples: Sequence[tuple[str, torch.Tensor]],
    dynamic: bool,
    max_rows: int | None,
    dynamic_shapes: Any,
    default_rows: int | None = None,
) -> list[Port]:
    tensors = dict(zip(distinct_names([name for name, _ in examples], "x"), (t for _, t in examples), strict=True))
    for name, tensor in tensors.items():
        check_example(name, tensor)
    if max_rows is not None and not dynamic:
        raise ConversionError("max_rows has no meaning with dynamic=False")
    marked = marked_dims(dynamic_shapes or (), [*tensors])
    limits = [max_rows, *(getattr(marks.get(0), "max", None) for marks in marked), default_rows]
    rows = batch_extent(tensors, next((n for n in limits if isinstance(n, int)), None)) if dynamic and tensors else None
    ports = []
    for (name, given), marks in zip(tensors.items(), marked, strict=True):
        # torch.export would take one row for a fixed size.
        example = torch.cat([given, given]) if rows and len(given) == 1 else given
        shape: list[int | Extent] = [rows, *example.shape[1:]] if rows else [*example.shape]
        for dim, mark in marks.items():
            if not -len(shape) <= dim < len(shape):
                raise ConversionError(f"dynamic_shapes marks dimension {dim} of {name}, which has {len(shape)}")
            if mark is not None and not isinstance(mark, int) and shape[dim] != rows:
                shape[dim] = marked_extent(mark, example.shape[dim], f"dimension {dim} of {name}")
        ports.append(Port(name, example.detach().contiguous(), tuple(shape)))
    names = [*(extent.name for extent in extents_of(ports)), *tensors]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ConversionError(f"{min(repeated)} names two different sizes, or a size and an input")
    return ports
