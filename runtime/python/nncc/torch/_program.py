"""An exported graph, with what the converter must know about its placeholders, its results and its source."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from ._errors import ConversionError
from ._graph import ModuleCall, Site
from ._ports import Extent, Port, describe, extents_of, trial_sizes

FRAME = re.compile(r'File "(.*)", line (\d+), in .*\n\s*(.*)')
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:: [^=]+)?\s*[-+*/]?=[^=]")
TORCH_FOLDER = Path(torch.__file__).parent


@dataclass
class Program:
    name: str
    module: torch.fx.GraphModule
    ports: Sequence[Port]
    sources: list[Any]  # for each placeholder: a Port, the module's own tensor, or a constant
    source_names: list[str]
    outputs: dict[str, int]  # the place of each among the graph's results
    updates: dict[int, int]  # the placeholders that get new values, and the places of those
    root: str  # the path of the user's module
    problems: list[str]

    @classmethod
    def of(
        cls,
        exported: Any,
        name: str,
        ports: Sequence[Port],
        output_names: Sequence[str],
        root: str = "",
        problems: Sequence[str] = (),
    ) -> Self:
        inputs, outputs = exported.graph_signature.input_specs, exported.graph_signature.output_specs
        own, given = {**exported.constants, **exported.state_dict}, iter(ports)

        def source(spec: Any) -> Any:
            if spec.kind != InputKind.USER_INPUT:
                return own.get(spec.target)
            return spec.arg.value if hasattr(spec.arg, "value") else next(given)

        targets = [spec.target or "" for spec in inputs]
        places = [k for k, s in enumerate(outputs) if s.kind == OutputKind.USER_OUTPUT and not hasattr(s.arg, "value")]
        changes = (OutputKind.BUFFER_MUTATION, OutputKind.PARAMETER_MUTATION)
        updates = {targets.index(spec.target): k for k, spec in enumerate(outputs) if spec.kind in changes}
        names = [target.removeprefix(f"{root}.") for target in targets]
        results = dict(zip(output_names, places, strict=True))
        return cls(
            name, exported.graph_module, ports, [*map(source, inputs)], names, results, updates, root, [*problems]
        )

    def site(self, node: torch.fx.Node) -> Site:
        calls = [
            ModuleCall(identity, path.removeprefix(f"{self.root}."), str(kind).rpartition(".")[2])
            for identity, (path, kind) in (node.meta.get("nn_module_stack") or {}).items()
            if path not in ("", self.root)
        ]
        frames = [frame for frame in FRAME.findall(node.meta.get("stack_trace") or "") if is_users(frame[0])]
        assignment = ASSIGNMENT.match(frames[-1][2]) if frames else None
        operator = str(getattr(node.target, "overloadpacket", node.target))
        return Site(
            tuple(calls), ":".join(frames[-1][:2]) if frames else "", operator, assignment[1] if assignment else ""
        )


def is_users(file: str) -> bool:
    return not Path(file).is_relative_to(TORCH_FOLDER) and Path(file).parent != Path(__file__).parent


def size_error(name: str, condition: str, sizes: Mapping[Extent, int]) -> ConversionError:
    return ConversionError(
        f"{name} was traced on the condition {condition}, which fails when {describe(sizes)}; "
        "remove that dependence on a size, lower the size's limit, or fix the size (for the batch, with dynamic=False)"
    )


def check_size_conditions(exported: Any, ports: Sequence[Port], name: str) -> None:
    """A branch on a size is traced one way only, so it must go that way at every size that a call may have."""
    placeholders = [node for node in exported.graph.nodes if node.name in exported.graph_signature.user_inputs]
    traced = [node.meta["val"] for node in placeholders if isinstance(node.meta.get("val"), torch.Tensor)]
    conditions = [
        f"{port.name}.size()[{dim}] == {tensor.shape[dim]}"
        for port, tensor in zip(ports, traced, strict=True)
        for dim, size in enumerate(port.shape)
        if isinstance(size, Extent) and not torch.fx.experimental.symbolic_shapes.free_symbols(tensor.shape[dim])
    ]
    paths = pytree.tree_flatten_with_path(traced_arguments(exported))[0]
    texts = [f"L{pytree.keystr(path)}" for path, leaf in paths if isinstance(leaf, torch.Tensor)]
    for guard in exported._guards_code:
        condition = guard
        for text, port in zip(texts, ports, strict=True):
            condition = condition.replace(text, port.name)
        conditions += [condition] * (".size()" in condition and "L[" not in condition)
    compiled = [(condition, compile(condition, "<guard>", "eval")) for condition in conditions]
    for sizes in trial_sizes(extents_of(ports)) if conditions else ():
        shapes = {port.name: [sizes[s] if isinstance(s, Extent) else s for s in port.shape] for port in ports}
        names = {port: SimpleNamespace(size=shape.copy) for port, shape in shapes.items()}
        for condition, code in compiled:
            if not eval(code, dict(torch.fx.experimental.symbolic_shapes.SYMPY_INTERP), names):
                raise size_error(name, condition, sizes)


def traced_arguments(exported: Any) -> dict[str, Any]:
    """The example, by the names that the export's guards use."""
    positional, named = exported.example_inputs
    names = [name for name in exported.module_call_graph[0].signature.forward_arg_names or () if name not in named]
    if names and all(name == f"{names[0][:-2]}_{k}" for k, name in enumerate(names)):  # *args
        return {names[0][:-2]: positional, **named}
    return {**dict(zip(names, positional, strict=False)), **named}
