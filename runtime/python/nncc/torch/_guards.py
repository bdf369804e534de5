"""A branch on a size is traced one way only, so it must go that way at every size that a call may have."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch.fx.experimental import symbolic_shapes
from torch.utils import _pytree as pytree

from ._errors import ConversionError
from ._ports import UNBOUNDED, Extent, Port, describe

Sizes = Mapping[Extent, int]
Conditions = Mapping[str, Callable[[Sizes], Any]]
FAILS_RARELY = re.compile(r"(?!.*(%|Mod))(.* != .*|Ne\(.*)")


def trial_sizes(extents: Sequence[Extent]) -> Iterator[dict[Extent, int]]:
    """Sizes at which a condition on sizes is tried. PyTorch traces as if none could be 1."""
    examples = {extent: extent.example for extent in extents}
    ranges = [range(max(extent.least, 2), max(extent.most, extent.example) + 1) for extent in extents]
    for extent, sizes in zip(extents, ranges, strict=True):
        yield from (examples | {extent: size} for size in [*sizes[:UNBOUNDED], sizes[-1]])
    for corner in itertools.product(*((sizes[0], sizes[-1]) for sizes in ranges)):
        yield dict(zip(extents, corner, strict=True))


def doubtful_sizes(name: str, conditions: Conditions, extents: Sequence[Extent]) -> list[Sizes]:
    """PyTorch often asks if a size is 1 or equals another, mostly to no effect. The check tries where it does."""
    doubts: dict[object, Sizes] = {}
    for sizes in trial_sizes(extents) if conditions else ():
        changed = {extent: size for extent, size in sizes.items() if size != extent.example}
        for text in (text for text, holds in conditions.items() if not holds(sizes)):
            if not FAILS_RARELY.fullmatch(text) and 2 not in changed.values():  # x[:, 1:] then has a size of 1
                raise ConversionError(
                    f"{name} was traced on the condition {text}, which fails when {describe(sizes)}; remove that "
                    "dependence on a size, narrow the size's min and max, or fix it (for the batch, with dynamic=False)"
                )
            if len(changed) == 1:
                doubts[text, *changed, 2 in changed.values()] = changed
    return [*doubts.values()]


def conditions_of(exported: Any, ports: Sequence[Port]) -> Conditions:
    placeholders = [node for node in exported.graph.nodes if node.name in exported.graph_signature.user_inputs]
    traced = [node.meta["val"] for node in placeholders if isinstance(node.meta.get("val"), torch.Tensor)]
    conditions = [
        f"{port.name}.size()[{dim}] == {tensor.shape[dim]}"
        for port, tensor in zip(ports, traced, strict=True)
        for dim, size in enumerate(port.shape)
        if isinstance(size, Extent) and not symbolic_shapes.free_symbols(tensor.shape[dim])
    ]
    paths = pytree.tree_flatten_with_path(traced_arguments(exported))[0]
    texts = [f"L{pytree.keystr(path)}" for path, leaf in paths if isinstance(leaf, torch.Tensor)]
    for guard in exported._guards_code:
        condition = guard
        for text, port in zip(texts, ports, strict=True):
            condition = condition.replace(text, port.name)
        conditions += [condition] * (".size()" in condition and "L[" not in condition)

    def holds(code: Any, sizes: Sizes) -> Any:
        shapes = {port.name: [sizes[s] if isinstance(s, Extent) else s for s in port.shape] for port in ports}
        names = {port: SimpleNamespace(size=shape.copy) for port, shape in shapes.items()}
        return eval(code, dict(symbolic_shapes.SYMPY_INTERP), names)

    return {text: functools.partial(holds, compile(text, "<guard>", "eval")) for text in conditions}


def traced_arguments(exported: Any) -> dict[str, Any]:
    """The example, by the names that the export's guards use."""
    positional, named = exported.example_inputs
    names = [name for name in exported.module_call_graph[0].signature.forward_arg_names or () if name not in named]
    if names and all(name == f"{names[0][:-2]}_{k}" for k, name in enumerate(names)):  # *args
        return {names[0][:-2]: positional, **named}
    return {**dict(zip(names, positional, strict=False)), **named}
