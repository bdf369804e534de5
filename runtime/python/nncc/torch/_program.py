"""An exported graph, with what the converter must know about its placeholders, its results and its source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch.export.graph_signature import InputKind, OutputKind

from ._graph import ModuleCall, Site
from ._guards import Sizes, conditions_of, doubtful_sizes
from ._ports import Port, extents_of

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
    doubts: list[Sizes]  # at which the trace may not hold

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
        doubts = doubtful_sizes(name, conditions_of(exported, ports), extents_of(ports))
        results = dict(zip(output_names, places, strict=True))
        return cls(
            name,
            exported.graph_module,
            ports,
            [*map(source, inputs)],
            names,
            results,
            updates,
            root,
            [*problems],
            doubts,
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
