"""A module as a header for a model file."""

import functools
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from .._library import FilePath
from . import _check
from ._capture import export
from ._eager import run_eagerly
from ._errors import ConversionError
from ._files import check_folders, replace_file, weights_beside, write_weights
from ._flat import Flat
from ._graph import Function
from ._interpreter import lower
from ._modes import merge
from ._ports import Extent, Port, extents_of, make_ports
from ._printer import result_type
from ._program import Program
from ._source import write_source
from ._spelling import WIDTH, identifier
from ._variables import Variables

ANY_ROWS = 1 << 16  # with no stated limit, conditions on the batch must hold up to here


@torch.inference_mode(False)
@torch.enable_grad()
def convert(
    module: torch.nn.Module,
    inputs: Any,
    header: FilePath,
    weights: FilePath | None = None,
    *,
    max_rows: int | None = None,
    dynamic: bool = True,
    dynamic_shapes: Any = None,
    check: bool = True,
) -> None:
    """Writes the module as a C function that has the header's name, and its state_dict as a safetensors file."""
    flat = Flat(module, inputs)
    ports = make_ports(flat.call.examples, dynamic, max_rows, dynamic_shapes, ANY_ROWS)
    variables = Variables(flat.state())
    programs = [export(flat, ports, training) for training in (True, False)]
    originals = [functools.partial(run_eagerly, flat, training) for training in (True, False)]
    write_conversion(programs, originals if check else (), variables, Path(header), weights)


def subject_of(function: Function, program: Program, original: Any, training: bool | None = None) -> _check.Subject:
    ports = program.ports
    arguments = [*(port.name for port in ports), *[str(training).lower()] * function.takes_training]
    call = f"{function.name}({', '.join(arguments)})"
    floats = [port.name for port in ports if port.example.is_floating_point() and training]
    return _check.Subject(ports, [*function.results], call, result_type(function), original, floats, program.doubts)


def heading(program: Program, name: str, weights: Path, notes: Sequence[str]) -> str:
    def shape(port: Port) -> str:
        sizes = ", ".join(size.name if isinstance(size, Extent) else str(size) for size in port.shape)
        return f"{port.name} is {str(port.example.dtype).removeprefix('torch.')} [{sizes}]."

    limited = [extent for extent in extents_of(program.ports) if extent.most != ANY_ROWS]
    sentences = [
        f"{program.name}, converted from PyTorch as the function {name}, at the end.",
        f"Load {weights.name} for its weights.",
        *map(shape, program.ports),
        *(f"{extent.name} is from {extent.least} to {extent.most}." for extent in limited),
        *notes,
    ]
    text = " ".join(sentences).replace("\\", "/")  # a backslash could continue the comment
    return textwrap.fill(text, WIDTH, initial_indent="// ", subsequent_indent="// ")


def write_conversion(
    programs: Sequence[Program],
    originals: Sequence[Any],
    variables: Variables,
    header: Path,
    weights: FilePath | None,
    notes: Sequence[str] = (),
) -> None:
    """The programs, and the originals that they are checked against, are for training and for evaluation."""
    weights = weights_beside(header) if weights is None else Path(weights)
    if header.suffix != ".h":
        raise ConversionError(f"the header is {header}, and must end in .h")
    check_folders(header, weights)
    function, ports = merge(*lower(programs, variables)), programs[0].ports
    function.name = name = identifier(header.stem, "net")
    source = write_source([function], variables, name, ports)
    if originals:
        training, evaluation = map(subject_of, [function] * 2, programs, originals, (True, False))
        _check.check(programs[0].name, source, variables, evaluation, training)
    guard = f"{name.upper()}_FROM_PYTORCH_H"
    text = f"{heading(programs[0], name, weights, notes)}\n#ifndef {guard}\n#define {guard}\n\n{source}\n#endif\n"
    write_weights(weights, variables.values())
    replace_file(header, lambda temporary: temporary.write_text(text))
