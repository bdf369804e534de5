"""A saved export as a header. The file has one mode, so the other is made by switching its layers."""

import copy
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._convert import ANY_ROWS, write_conversion
from ._errors import ConversionError
from ._ports import UNBOUNDED, Extent, Port, check_example, distinct_names, tensors_by_name
from ._program import Program
from ._variables import Variables

aten = torch.ops.aten

# The place of the argument that says whether a layer trains.
SWITCHES = {
    aten.dropout: 2,
    aten.dropout_: 2,
    aten.feature_dropout: 2,
    aten.feature_dropout_: 2,
    aten.alpha_dropout: 2,
    aten.feature_alpha_dropout: 2,
    aten.batch_norm: 5,
    aten.instance_norm: 5,
    aten.lstm: 6,
    aten.gru: 6,
    aten.rnn_tanh: 6,
    aten.rnn_relu: 6,
}
NORMS = (aten.batch_norm, aten.instance_norm)
COUNTER = "num_batches_tracked"


def packet_of(node: torch.fx.Node) -> Any:
    return getattr(node.target, "overloadpacket", None)


def all_nodes(module: torch.fx.GraphModule) -> Iterator[torch.fx.Node]:
    return (node for part in module.modules() for node in list(part.graph.nodes))


def has_switch(node: torch.fx.Node) -> bool:
    """A norm without running statistics does the same in both modes."""
    return packet_of(node) in SWITCHES and not (packet_of(node) in NORMS and node.args[3] is None)


def has_attention_dropout(node: torch.fx.Node) -> bool:
    return packet_of(node) is aten.scaled_dot_product_attention and len(node.args) > 4 and node.args[4] > 0


def trains(node: torch.fx.Node) -> bool:
    return bool(node.args[SWITCHES[packet_of(node)]]) if has_switch(node) else has_attention_dropout(node)


def switched(program: Program, training: bool) -> Program:
    module = copy.deepcopy(program.module)
    placeholders = dict(zip(program.source_names, module.graph.find_nodes(op="placeholder"), strict=True))
    names = {node: name for name, node in placeholders.items()}
    for node in all_nodes(module):
        if has_switch(node):
            node.update_arg(SWITCHES[packet_of(node)], training)
        if has_attention_dropout(node) and not training:
            node.update_arg(4, 0.0)
        if packet_of(node) is aten.add_ and names.get(node.args[0], "").endswith(COUNTER) and not training:
            node.replace_all_uses_with(node.args[0])
            node.graph.erase_node(node)
        if packet_of(node) is aten.batch_norm and training:
            counter = placeholders.get(names.get(node.args[3], "").removesuffix("running_mean") + COUNTER)
            if counter is not None:
                with node.graph.inserting_before(node):
                    node.graph.call_function(aten.add_.Tensor, (counter, 1)).meta = dict(node.meta)
    for part in module.modules():
        part.recompile()
    return dataclasses.replace(program, module=module)


def notes_on(program: Program, was_training: bool) -> Iterator[str]:
    """What does not follow `training`, although it may have in PyTorch."""
    if not was_training:
        yield "It was exported in evaluation mode, so it lacks attention's dropout and any other branch for training."
    others = [node for node in all_nodes(program.module) if packet_of(node) not in (None, *SWITCHES)]
    fixed = {
        packet_of(node).__name__
        for node in others
        if "batch_norm" in packet_of(node).__name__
        or (torch.Tag.nondeterministic_seeded in node.target.tags and "attention" not in packet_of(node).__name__)
    }
    if fixed:
        yield f"These act as they were exported, in both modes: {', '.join(sorted(fixed))}."


def ports_of(exported: Any) -> list[Port]:
    if exported.example_inputs is None:
        raise ConversionError("the export was saved without its example inputs")
    examples = [leaf for leaf in pytree.tree_leaves(exported.example_inputs) if isinstance(leaf, torch.Tensor)]
    nodes = [node for node in exported.graph.nodes if node.name in exported.graph_signature.user_inputs]
    nodes = [node for node in nodes if isinstance(node.meta.get("val"), torch.Tensor)]
    names = distinct_names([node.name for node in nodes], "x")
    extents: dict[Any, Extent] = {}

    def size_of(traced: Any, example: int, dim: int) -> int | Extent:
        if isinstance(traced, int) or traced.node.expr.is_number:
            return example
        if not (symbol := traced.node.expr).is_Symbol:
            raise ConversionError(f"an input has the size {symbol}; give it a Dim of its own")
        if symbol not in extents:
            bounds, taken = exported.range_constraints[symbol], [*names, *(e.name for e in extents.values())]
            name = "rows" if dim == 0 and "rows" not in taken else distinct_names(["length"], "size", taken)[0]
            most = (
                int(bounds.upper) if bounds.upper < 2**31 else ANY_ROWS if name == "rows" else max(UNBOUNDED, example)
            )
            extents[symbol] = Extent(name, example, most, int(bounds.lower) if bounds.lower > 2 else 1)
        return extents[symbol]

    ports = []
    for name, node, example in zip(names, nodes, examples, strict=True):
        check_example(name, example)
        shape = tuple(map(size_of, node.meta["val"].shape, example.shape, range(example.dim())))
        ports.append(Port(name, example.detach().contiguous(), shape))
    return ports


def run(program: Program, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    given = iter(inputs)
    results = program.module(*(next(given) if isinstance(source, Port) else source for source in program.sources))
    for placeholder, place in program.updates.items():
        program.sources[placeholder].data = results[place].detach()
    return [results[place] for place in program.outputs.values()]


def output_names(exported: Any) -> list[str]:
    specs = [spec for spec in exported.graph_signature.output_specs if spec.kind.name == "USER_OUTPUT"]
    leaves = [None if hasattr(spec.arg, "value") else torch.empty(0) for spec in specs]
    named = tensors_by_name(pytree.tree_unflatten(leaves, exported.call_spec.out_spec), "output")
    return distinct_names([name for name, _ in named], "output")


def convert_saved(path: Path, header: Path, weights: Path | None, check: bool) -> list[str]:
    """Gives the remarks that the header's first comment also has."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    try:
        exported = torch.export.load(path)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise ConversionError(f"{path} cannot be read as a file from torch.export.save", [cause]) from error
    ports = ports_of(exported)
    program = Program.of(exported, path.name, ports, output_names(exported))
    was_training, has_modes = (any(map(test, all_nodes(program.module))) for test in (trains, has_switch))
    programs = [program if mode == was_training else switched(program, mode) for mode in (True, False)]
    originals = [functools.partial(run, one) for one in programs] if check else []
    notes = [*notes_on(program, was_training or not has_modes)]
    write_conversion(programs, originals, Variables(exported.state_dict), header, weights, notes)
    return notes
